"""What a pipeline's imputer and scalers do to each column.

They treat every column by itself, so one fit to a split's training rows serves all subsets.
"""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse
from sklearn.base import clone
from sklearn.impute import SimpleImputer

from deapfs._core.table import as_pandas, is_frame, take
from deapfs._core.target import Target
from deapfs._core.task import Task
from deapfs._core.types import Masks, Vector
from deapfs._core.view import SCALERS
from deapfs._scoring.predictions import Unsupported

ROUNDOFF, FLOAT32_ROUNDOFF = 2.0**-53, 2.0**-24
BLOCK_CELLS = 1 << 22
_LARGEST_VALUE = 1e100


class Scaling(NamedTuple):
    """For each column, x becomes ``(x - shift) * scale``, or `fill` if it is missing."""

    shift: Vector
    scale: Vector
    fill: Vector
    level: Vector
    """The size of the numbers that cancel on the way, which sets the rounding error of a cell.
    It is infinite where the real transformers may do something else."""


class Preprocessing:
    """Raises `Unsupported` unless the task's model gets dense, finite, rescaled columns."""

    def __init__(self, task: Task, fewest_columns: int = 1) -> None:
        self.steps, self.values = task.view.steps, task.table.values
        if not all(map(is_by_column, self.steps)):
            raise Unsupported("the pipeline does more than impute and scale")
        if sparse.issparse(self.values):
            raise Unsupported("the data are sparse")
        kinds = _kinds_of_columns(task.X)
        are_numbers = all(_takes(self.steps, kind) for kind in set(kinds))
        if task.table.nominal.any() or not are_numbers:
            raise Unsupported("some columns are not plain numbers")
        self.has_gaps = bool(np.isnan(self.values.sum()))
        if self.has_gaps and SimpleImputer not in map(type, self.steps):
            raise Unsupported("the data have missing values")
        ends = np.fmin.reduce(self.values, axis=None), np.fmax.reduce(self.values, axis=None)
        if not max(map(abs, ends)) < _LARGEST_VALUE:
            raise Unsupported("the values are too large")
        *self.step_weights, self.weights = _sample_weights(task)
        _try_on_noise(task, fewest_columns)
        is_float32 = {kind: "float32" in str(kind).lower() for kind in set(kinds)}
        self.is_float32 = np.array([is_float32[kind] for kind in kinds])
        self.is_float64 = np.array([kind == np.float64 for kind in kinds])
        self.has_float32 = bool(self.is_float32.any())
        self.is_all_float32 = self.has_float32 and not self.is_float64.any()

    def roundoffs(self, masks: Masks) -> Vector:
        """Return the precision in which scikit-learn may compute with each subset."""
        if not self.has_float32:
            return np.full(len(masks), ROUNDOFF)
        is_coarse = (masks & self.is_float32).any(axis=1) & ~(masks & self.is_float64).any(axis=1)
        return np.where(is_coarse, FLOAT32_ROUNDOFF, ROUNDOFF)

    def fit(self, train: NDArray[np.intp], describe: Callable[..., Any]) -> tuple[Scaling, Any]:
        """Fit to these rows. Return the scaling, and the statistics that `describe` finds.

        It gets a block of scaled rows, which it may overwrite, and their `Scaling.level`. It
        returns arrays whose last axis is the block's columns.
        """
        scalings, statistics = [], []
        for columns in blocks(self.values.shape[1], len(train)):
            block = self.values[train, columns]
            is_empty = np.isnan(block).all(axis=0) if self.has_gaps else []
            block[:, is_empty] = 0
            scaling = self._fit_block(block, train)
            is_unsure = self._correct_levels(block, self.is_float32[columns], scaling)
            scaling.level[is_unsure] = scaling.level[is_empty] = np.inf
            scalings.append(scaling)
            statistics.append(describe(self._apply(scaling, block), scaling.level))
        joined = [np.concatenate(each, axis=-1) for each in zip(*statistics, strict=True)]
        return Scaling(*np.concatenate(scalings, axis=1)), joined

    def scaled(self, scaling: Scaling, rows: NDArray[np.intp], columns: Any) -> Vector:
        """Return a new array of some rows and columns, as the model would get them."""
        where = (rows, columns) if isinstance(columns, slice) else np.ix_(rows, columns)
        return self._apply(Scaling(*(each[columns] for each in scaling)), self.values[where])

    def _apply(self, scaling: Scaling, block: Vector) -> Vector:
        if self.steps:
            block -= scaling.shift
            block *= scaling.scale
        if self.has_gaps:
            np.copyto(block, scaling.fill, where=np.isnan(block))
        return block

    def _fit_block(self, raw: Vector, train: NDArray[np.intp]) -> Scaling:
        shift, level, fill = np.zeros((3, raw.shape[1]))
        scale, is_filled, block = np.ones(raw.shape[1]), not self.has_gaps, raw
        for step, weights in zip(self.steps, self.step_weights, strict=True):
            if type(step) is SimpleImputer and is_filled:
                continue
            keywords = {} if weights is None else {"sample_weight": weights[train]}
            fitted = clone(step).set_params(copy=True).fit(block, **keywords)
            if type(step) is SimpleImputer:
                fill, is_filled = fitted.statistics_.astype(np.float64), True
            else:
                by, factor = SCALERS[type(step)](fitted)
                shift, scale = shift + by / scale, scale * factor
                fill, level = (fill - by) * factor, (level + abs(by)) * factor
            if step is not self.steps[-1]:
                block = np.asarray(fitted.transform(block))
        return Scaling(shift, scale, fill, level)

    def _correct_levels(self, raw: Vector, is_float32: Any, scaling: Scaling) -> Any:
        """Set the level to 0 for the constants whose sums are exact.

        Return the columns whose treatment by scikit-learn is a matter of rounding.
        """
        low, high = np.fmin.reduce(raw), np.fmax.reduce(raw)
        span, size = high - low, np.maximum(abs(low), abs(high))
        is_exact = (span == 0) & (size % 1 == 0) & (size * len(raw) < 2**24)
        if all(weights is None for weights in self.step_weights):
            scaling.level[is_exact & ((low - scaling.shift) * scaling.scale % 1 == 0)] = 0
        squares_vanish = (span > 0) & (span < np.where(is_float32, 1e-12, 1e-100))
        is_unsure = squares_vanish | (is_float32 & (size > 1e12))
        if self.steps:  # A scaler leaves alone a column that it takes for a constant.
            varies = span > 0
            if self.has_gaps:
                varies |= np.isnan(raw).any(axis=0) & ~is_exact
            is_unsure |= varies & (span < 10 * len(raw) ** 1.5 * ROUNDOFF * size)
            is_unsure |= is_float32 & (scaling.scale > 1e5)
        return is_unsure


def is_by_column(step: Any) -> bool:
    """Tell whether a transformer only fills gaps, or shifts and scales each column."""
    if type(step) is SimpleImputer:
        is_plain = isinstance(step.strategy, str) and not step.add_indicator
        return is_plain and isinstance(step.missing_values, float) and np.isnan(step.missing_values)
    return type(step) in SCALERS and not getattr(step, "clip", False)


def _kinds_of_columns(X: Any) -> list[Any]:
    if not is_frame(X):
        return [X.dtype] * X.shape[1]
    return list((X if isinstance(X, pd.DataFrame) else as_pandas(take(X, [0]))).dtypes)


def _takes(steps: Any, kind: Any) -> bool:
    strategies = {step.strategy for step in steps if type(step) is SimpleImputer}
    allowed = (
        "f" if "constant" in strategies else "fiu" if "most_frequent" in strategies else "fiub"
    )
    return kind.kind in allowed and (kind.kind != "f" or kind.itemsize in (4, 8))


def _try_on_noise(task: Task, n_columns: int) -> None:
    view, noise = task.view, np.random.default_rng(0).normal(size=(task.X.shape[0], n_columns))
    weights = [{} if each is None else {"sample_weight": each} for each in _sample_weights(task)]
    try:
        for step, keywords in zip(view.steps, weights, strict=False):
            noise = clone(step).fit(noise, **keywords).transform(noise)
        clone(view.model).fit(noise, task.target.given, **weights[-1])
    except Exception:
        raise Unsupported("the estimator does not accept the target or its parameters") from None


def _sample_weights(task: Task) -> list[Vector | None]:
    """Return the weights, or None, of each transformer and then of the model."""
    params, keys = task.fit_params, task.view.weight_keys(task.fit_params)
    weights = [None if key is None else np.asarray(params[key], np.float64) for key in keys]
    has_others = any(value is not None and key not in keys for key, value in params.items())
    given = [each for each in weights if each is not None]
    if has_others or any(each.shape != task.X.shape[:1] or (each < 0).any() for each in given):
        raise Unsupported("there are fit parameters other than a weight for each row")
    return weights


def blocks(length: int, cells_each: int) -> Iterator[slice]:
    step = max(1, BLOCK_CELLS // cells_each)
    return (slice(start, start + step) for start in range(0, length, step))


def classes_in(target: Target, train: Any) -> NDArray[np.intp]:
    if not (target.is_single or all(each.tolist() == [0, 1] for each in target.classes)):
        raise Unsupported("the targets are not labels of 0 and 1")
    seen = np.flatnonzero(np.bincount(target.coded[train].ravel()))
    if len(seen) < 2:
        raise Unsupported("the training rows of a split are of one class")
    return seen


def centre_columns(block: Vector, weights: Vector, is_centred: bool = True) -> tuple[Any, Any]:
    """Take each column's mean from it, in place. Return the means and the standard deviations."""
    centre = np.zeros(block.shape[1])
    if is_centred:
        first = block[0].copy()  # Measured from one of its own cells, a constant is exactly 0.
        block -= first
        rest = weights @ block / weights.sum()
        block -= rest
        centre = first + rest
    return centre, np.sqrt(np.einsum("i,ij,ij->j", weights, block, block) / weights.sum())
