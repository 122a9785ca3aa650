"""Mutual information between each feature, discretised, and the class."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import xlogy
from scipy.stats import entropy

from deapfs._core.compile import compiled_if_possible, part
from deapfs._core.inputs import dense_blocks, read_inputs
from deapfs._core.target import columns_of

_MOST_TARGET_BINS = 5


def mutual_information(
    X: Any, y: Any, *, nominal: Any = None, continuous: bool | None = None
) -> NDArray[np.float64]:
    """Return ``H(class) - H(class | bin of feature d)`` in bits, as ISBPSO weighs features.

    Bins come from the MDL rule of Fayyad and Irani (1993), with the number of candidate cuts in
    place of n - 1, as in Weka; a feature with no accepted cut has weight 0. If that makes all
    weights equal, ``floor(sqrt(n))`` equal-frequency bins are used. Nominal values are their
    own bins. A class's rows that lack the feature are spread over the bins by the bins' sizes. A
    continuous target is cut into at most five classes of equal size. Several targets give the mean.

    Parameters
    ----------
    X, y : arrays
        The features, and one target or several.
    nominal, continuous
        Facts that the search supplies: see `deapfs.weights`.

    Examples
    --------
    >>> mutual_information([[0, 5], [1, 5], [2, 5], [8, 5], [9, 5], [10, 5]], list("aaabbb"))
    array([1., 0.])
    """
    return _information(X, y, nominal, continuous, symmetric=False)


def symmetric_uncertainty(
    X: Any, y: Any, *, nominal: Any = None, continuous: bool | None = None
) -> NDArray[np.float64]:
    """Return ``2 * I / (H(class) + H(bin of feature d))``, as VLPSO weighs features.

    I and the bins are those of `mutual_information`. The result lies in [0, 1], and does not
    favour features with many bins.

    Parameters
    ----------
    X, y : arrays
        The features, and one target or several.
    nominal, continuous
        Facts that the search supplies: see `deapfs.weights`.

    Examples
    --------
    >>> symmetric_uncertainty([[0, 0], [0, 1], [1, 2], [1, 3]], list("aabb"), nominal=[True, True])
    array([1.        , 0.66666667])
    """
    return _information(X, y, nominal, continuous, symmetric=True)


vars(mutual_information).update(multi_output=True)
vars(symmetric_uncertainty).update(multi_output=True)


def _information(X: Any, y: Any, nominal: Any, continuous: bool | None, symmetric: bool) -> Any:
    table, target, continuous = read_inputs(X, y, nominal, continuous)
    targets = as_classes(target, continuous)
    counts = np.arange(len(target) + 1.0)
    n_log_n = xlogy(counts, counts) / np.log(2)
    gains = np.empty((len(targets), len(table.nominal)))
    flags, n_classes = np.empty((2, len(target) + 1), bool), max(map(np.max, targets)) + 1
    scratch = np.empty_like(targets[0]), flags[0], flags[1], np.empty((3, n_classes), np.intp)
    for by_mdl in (True, False):
        for where, block in dense_blocks(table.values):
            columns = np.array(block.T, order="C")
            order, kinds = columns.argsort(axis=1), table.nominal[where].copy()
            found = np.empty((2, len(columns)))
            for labels, gain in zip(targets, gains, strict=True):
                _gains(columns, order, labels, kinds, by_mdl, n_log_n, scratch, found)
                entropies = found[1] + entropy(np.bincount(labels), base=2)
                gain[where] = 2 * found[0] / entropies.clip(1e-12) if symmetric else found[0]
        if np.ptp(weights := gains.mean(axis=0)) > 1e-12:
            break
    return weights.round(12).clip(0) + 0.0


def as_classes(target: Any, continuous: bool) -> list[NDArray[np.intp]]:
    return [_binned(each) if continuous else each.copy() for each in columns_of(target)]


def _binned(values: NDArray[np.float64]) -> NDArray[np.intp]:
    n_bins = int(np.clip(np.sqrt(len(values) / 8), 2, _MOST_TARGET_BINS))
    return np.sort(values).searchsorted(values) * n_bins // len(values)


@part
def _mark_mdl_cuts(
    label: Any, is_boundary: Any, n: int, n_log_n: Any, ends: Any, counts: Any
) -> None:
    """Set `ends` where a bin of the sorted rows ends, by splitting the first unfinished bin."""
    total, left, start = counts[0], counts[1], 0
    while start < n:
        stop = start + 1
        while not ends[stop]:
            stop += 1
        size = stop - start
        for c in range(len(total)):
            total[c] = left[c] = 0
        for i in range(start, stop):
            total[label[i]] += 1
        right_sum = left_sum = 0.0
        for c in range(len(total)):
            right_sum += n_log_n[total[c]]
        whole = n_log_n[size] - right_sum  # Entropies here are multiplied by their rows.

        cut, n_candidates, best_left, best_right = 0, 0, np.inf, np.inf
        for i in range(start + 1, stop):
            before, after = left[label[i - 1]], total[label[i - 1]] - left[label[i - 1]]
            left_sum += n_log_n[before + 1] - n_log_n[before]
            right_sum += n_log_n[after - 1] - n_log_n[after]
            left[label[i - 1]] += 1
            if is_boundary[i]:
                n_candidates += 1
                low, high = n_log_n[i - start] - left_sum, n_log_n[stop - i] - right_sum
                if low + high < best_left + best_right - 1e-9:
                    cut, best_left, best_right = i, low, high

        gain = whole - best_left - best_right
        if gain > 1e-9:
            for i in range(cut, stop - 1):
                left[label[i]] -= 1
            k = k_left = k_right = 0
            for c in range(len(total)):
                k += total[c] > 0
                k_left += left[c] > 0
                k_right += total[c] > left[c]
            description = np.log2(n_candidates) + k * np.log2(3.0) + np.log2(1 - 2 * 3.0**-k)
            description -= k * whole / size
            description += k_left * best_left / (cut - start) + k_right * best_right / (stop - cut)
            if gain > description:
                ends[cut] = True
                continue
        start = stop


@part
def _gain(label: Any, n: int, ends: Any, counts: Any) -> tuple[float, float]:
    """Return the information in the first n rows' bins, and their entropy. Other rows lack them."""
    in_bin, missing, total = counts[0], counts[1], counts[2]
    for c in range(len(total)):
        in_bin[c] = missing[c] = total[c] = 0
    for i in range(len(label)):
        total[label[i]] += 1
        missing[label[i]] += i >= n
    gain, spread, start = 0.0, 0.0, 0
    for i in range(n):
        in_bin[label[i]] += 1
        if ends[i + 1]:
            share = (i + 1 - start) / n
            spread -= share * np.log2(share)
            for c in range(len(total)):
                cell = in_bin[c] + share * missing[c]
                if cell > 0:
                    gain += cell * np.log2(cell / (share * total[c]))
                in_bin[c] = 0
            start = i + 1
    return gain / len(label), spread


@compiled_if_possible
def _gains(
    columns: Any,
    order: Any,
    target: Any,
    nominal: Any,
    by_mdl: bool,
    n_log_n: Any,
    scratch: Any,
    out: Any,
) -> None:
    label, is_boundary, ends, counts = scratch
    for j in range(len(columns)):
        n = 0
        for i in range(len(target)):
            value = columns[j, order[j, i]]
            n += value == value  # NaN sorts last.
            label[i] = target[order[j, i]]
            is_boundary[i] = i > 0 and value > columns[j, order[j, i - 1]]
            ends[i] = is_boundary[i] and nominal[j]
        ends[n] = True
        if by_mdl and not nominal[j]:
            _mark_mdl_cuts(label, is_boundary, n, n_log_n, ends, counts)
        elif not nominal[j]:
            n_bins, start = int(np.sqrt(n)), 0
            for i in range(1, n):
                if is_boundary[i] and n_bins > 1 and (i - start) * n_bins >= n - start:
                    ends[i], start, n_bins = True, i, n_bins - 1
        out[0, j], out[1, j] = _gain(label, n, ends, counts)
