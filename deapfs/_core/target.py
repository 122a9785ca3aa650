"""The target: the user's own `y` for estimators and scorers, and numbers for all else."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pandas.api import types as dtypes
from scipy import sparse
from sklearn.utils import column_or_1d

from deapfs._core.table import as_pandas, is_frame

Labels = NDArray[Any]

_MOST_PLAIN_CLASSES = 20


@dataclass(frozen=True)
class Target:
    given: Any
    """What estimators and scorers get: a series stays a series."""
    labels: Any
    """The same as a plain array, with a column for each of several targets; or None."""
    classes: tuple[Labels, ...] = ()
    """The sorted classes of each target. Other kinds of target have none."""
    coded: Any = None
    """Class numbers or values, shaped like `labels`; None if nothing can stand for the target."""

    @property
    def n_classes(self) -> int:
        """The most classes that one target has, or 0."""
        return max(map(len, self.classes), default=0)

    @property
    def is_plain(self) -> bool:
        """Whether it is made of classes or values, as opposed to records or nothing."""
        return is_plain(self.labels)

    @property
    def is_single(self) -> bool:
        return self.is_plain and self.labels.ndim == 1

    @property
    def kind(self) -> str:
        """The name of the task, as ``task_`` gives it."""
        if self.is_plain:
            return "classification" if self.classes else "regression"
        if self.labels is None:
            return "unsupervised"
        return "structured" if self.coded is None else "survival"

    def __str__(self) -> str:
        if self.is_plain and not self.is_single:
            return f"{self.kind}, {self.labels.shape[1]} targets"
        return f"{self.kind}, {self.n_classes} classes" if self.classes else self.kind


def is_plain(labels: Labels | None) -> bool:
    return labels is not None and labels.dtype.names is None


def read_target(y: Any, n_rows: int) -> Labels:
    """Return y as an array, refusing a missing label or a length other than X's."""
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    is_text_list = isinstance(y, list | tuple) and np.asarray(y).dtype.kind == "U"
    y = y.toarray() if sparse.issparse(y) else y
    labels = np.asarray(y, dtype=object if is_text_list else None)
    if labels.ndim == 2 and labels.shape[1] == 1:
        labels = column_or_1d(labels, warn=True)
    if labels.ndim not in (1, 2) or 0 in labels.shape[1:]:
        raise ValueError(f"y should be a 1d array or a 2d one, but its shape is {labels.shape}.")
    if len(labels) != n_rows:
        raise ValueError(f"X and y have inconsistent lengths: {n_rows} rows and {len(labels)}.")
    if not is_plain(labels):
        for field in labels.dtype.names or ():
            _read_column(labels[field])
        return labels
    if labels.ndim == 1:
        return _read_column(labels)
    columns = list(map(_read_column, labels.T))
    are_numbers = all(column.dtype.kind in "biuf" for column in columns)
    return np.column_stack(columns if are_numbers else [each.astype(object) for each in columns])


def _read_column(labels: Labels) -> Labels:
    missing = np.flatnonzero(pd.isna(labels))
    if len(missing):
        raise ValueError(
            f"y has a missing label (NaN) in row {missing[0]}, and {len(missing)} in all. "
            "Drop those rows or label them."
        )
    if labels.dtype == object:
        labels = pd.Series(labels, dtype=object).infer_objects().to_numpy()
        kind = dtypes.infer_dtype(labels)
        if kind.startswith("mixed"):
            raise ValueError("y mixes text and numbers. Give every label the same type.")
        if labels.dtype == object and kind in ("interval", "period", "date", "time"):
            labels = labels.astype(str).astype(object)  # scikit-learn knows no such classes.
    if labels.dtype.kind == "c":
        raise ValueError("Complex data not supported: y.")
    if labels.dtype.kind == "f" and np.isinf(labels).any():
        raise ValueError(f"y has an infinite value in row {np.isinf(labels).argmax()}.")
    return labels


def as_given(y: Any, labels: Labels | None) -> Any:
    """Return y itself, unless reading it changed what an estimator would make of it."""
    if labels is None or sparse.issparse(y):
        return y if labels is None else y.tocsr()
    if not (is_frame(y) or hasattr(y, "to_frame")):
        return labels
    raw = np.asarray(y)
    if (raw.shape, raw.dtype) == (labels.shape, labels.dtype) and (raw == labels).all():
        return y
    index = getattr(y, "index", None)
    if labels.ndim == 1:
        return pd.Series(labels, index, name=y.columns[0] if is_frame(y) else y.name)
    return pd.DataFrame(labels, index, list(y.columns))


def is_continuous(y: Any) -> bool:
    """Tell whether some target is plainly a quantity."""
    return "values" in guessed_kinds(y)


def guessed_kinds(y: Any) -> list[str]:
    """Take each target for "classes" or "values". An "unclear" one could well be either."""
    if np.ndim(y) == 2:
        table = as_pandas(y.toarray() if sparse.issparse(y) else y)
        return [kind for _, column in table.items() for kind in guessed_kinds(column)]
    labels = np.asarray(y)
    if labels.dtype == object:
        labels = pd.Series(labels, dtype=object).infer_objects().to_numpy()
    if isinstance(getattr(y, "dtype", None), pd.CategoricalDtype) or labels.dtype.kind not in "iuf":
        return ["classes"]
    values, counts = np.unique(labels, return_counts=True)
    if (labels % 1 > 0).any() or len(values) > max(_MOST_PLAIN_CLASSES, len(labels) / 10):
        return ["values"]
    return ["classes" if len(values) <= _MOST_PLAIN_CLASSES else _by_histogram(values, counts)]


def _by_histogram(values: Labels, counts: NDArray[np.intp]) -> str:
    """A quantity's counts fall smoothly to a thin tail. Codes are numbered without gaps."""
    are_codes = values[0] in (0, 1) and (np.diff(values) == 1).all()
    # For counts in no order, a step's square is twice their variance on average.
    is_smooth = np.mean(np.diff(counts) ** 2) < counts.var()
    if not (is_smooth and 10 * min(counts[0], counts[-1]) <= counts.max()):
        return "classes" if are_codes else "unclear"
    could_be_by_frequency = are_codes and counts.argmax() == 0
    return "unclear" if could_be_by_frequency else "values"


def code_target(given: Any, labels: Any, as_classes: bool) -> Target:
    """Code the result of `read_target`, or None, as classes or as values."""
    if not is_plain(labels):
        return Target(given, labels, coded=None if labels is None else _excess_deaths(labels))
    if not as_classes:
        return Target(given, labels, coded=labels.astype(np.float64))
    found = [np.unique(column, return_inverse=True) for column in columns_of(labels)]
    coded = np.column_stack([numbers for _, numbers in found]).reshape(labels.shape)
    return Target(given, labels, tuple(classes for classes, _ in found), coded)


def columns_of(target: Labels) -> Labels:
    """Return one row for each target, whether there is one or several."""
    return target.reshape(len(target), -1).T


def standardised(values: NDArray[np.float64]) -> NDArray[np.float64]:
    """Give each target a mean of 0 and, unless it is constant, a variance of 1."""
    spread = values.std(axis=0)
    return (values - values.mean(axis=0)) / np.where(spread, spread, 1)


def indicators(coded: Labels, continuous: bool) -> NDArray[np.float64]:
    """Return a column of zeros and ones for each class, or the standardised values."""
    columns = columns_of(coded)
    if continuous:
        return standardised(columns.T)
    return np.hstack([np.eye(column.max() + 1)[column] for column in columns])


def _excess_deaths(records: Labels) -> NDArray[np.float64] | None:
    """Return the martingale residuals of (event, time) records: event less cumulative hazard."""
    fields = [records[name] for name in records.dtype.names or ()]
    if len(fields) != 2 or fields[0].dtype != bool or fields[1].dtype.kind not in "iuf":
        return None
    event, moment = fields[0], np.unique(fields[1], return_inverse=True)[1]
    at_risk = np.bincount(moment)[::-1].cumsum()[::-1]
    return event - (np.bincount(moment, event) / at_risk).cumsum()[moment]
