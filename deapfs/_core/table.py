"""Users' data as numbers: whatever X and y came as, read once and checked."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pandas.api import types as dtypes
from scipy import sparse
from sklearn.utils import check_array, column_or_1d

_NUMBER_KINDS = {"floating", "integer", "mixed-integer-float", "decimal", "boolean", "empty"}


@dataclass(frozen=True)
class Table:
    """Features as float64, dense or CSC. A nominal column holds codes, and NaN is missing."""

    values: Any
    nominal: NDArray[np.bool_]


def is_frame(X: Any) -> bool:
    return hasattr(X, "columns") and hasattr(X, "dtypes")


def as_rows_and_columns(X: Any) -> Any:
    """Return X as something with a shape: a frame stays itself, and nothing is converted."""
    if is_frame(X):
        if 0 in X.shape:
            raise ValueError(f"X is empty: it has {X.shape[0]} rows and {X.shape[1]} columns.")
        return X
    if isinstance(X, list | tuple) and np.asarray(X).dtype.kind == "U":
        X = np.array(X, dtype=object)  # NumPy would turn the numbers of a mixed list into text.
    return check_array(X, dtype=None, accept_sparse=["csr", "csc"], ensure_all_finite=False)


def column_name(X: Any, index: Any) -> Any:
    return list(X.columns)[index] if is_frame(X) else int(index)


def as_pandas(X: Any) -> pd.DataFrame:
    if isinstance(X, pd.DataFrame):
        return X
    if is_frame(X):
        return pd.DataFrame({name: X[name].to_numpy() for name in X.columns})
    return pd.DataFrame(X)


def read_table(X: Any, categories: Mapping[int, Any] | None = None) -> Table:
    """Read the result of `as_rows_and_columns`, refusing infinite values.

    `categories` gives the values of the nominal columns of an earlier table, to code these alike.
    """
    nominal = np.zeros(X.shape[1], bool)
    if sparse.issparse(X):
        values = sparse.csc_array(X, dtype=np.float64, copy=True)
        values.sum_duplicates()
    elif not is_frame(X) and X.dtype.kind in "biuf" and not categories:
        values = np.asarray(X, dtype=np.float64)
    else:
        values, nominal = _read_frame(as_pandas(X), categories)
    if np.isinf(values.data if sparse.issparse(values) else values).any():
        rows, columns = (abs(values) == np.inf).nonzero()
        raise ValueError(
            f"X has an infinite value in column {column_name(X, columns[0])!r}, row {rows[0]}. "
            "Replace it with a number, or with NaN if it is missing."
        )
    return Table(values, nominal)


def _read_frame(
    frame: pd.DataFrame, categories: Mapping[int, Any] | None
) -> tuple[Any, NDArray[np.bool_]]:
    kinds = set(frame.dtypes)
    if not categories and all(isinstance(kind, np.dtype) and kind.kind in "biuf" for kind in kinds):
        return frame.to_numpy(np.float64), np.zeros(frame.shape[1], bool)
    columns, nominal = [], []
    for index, (name, column) in enumerate(frame.items()):
        if categories and index in categories:
            codes = pd.Index(list(categories[index])).get_indexer(column.astype(object))
            numbers, is_nominal = np.where(column.isna(), np.nan, codes)[:, None], True
        else:
            numbers, is_nominal = _read_column(column)
            if is_nominal and categories is not None:
                raise ValueError(f"Column {name!r} was numeric in fit, but now it is nominal.")
        columns.append(numbers)
        nominal.append(is_nominal)
    if any(isinstance(kind, pd.SparseDtype) for kind in kinds):
        return sparse.hstack([sparse.csc_array(c) for c in columns], "csc"), np.array(nominal)
    return np.hstack(columns), np.array(nominal)


def _read_column(column: pd.Series) -> tuple[Any, bool]:
    """Return a column of numbers, and whether they are the codes of a nominal feature."""
    if dtypes.is_complex_dtype(column.dtype):
        raise ValueError(f"Complex data not supported: column {column.name!r}.")
    if column.dtype.kind in "mM":
        if column.dtype.kind == "M":
            column = pd.to_datetime(column, utc=True) - pd.Timestamp(0, tz="UTC")
        return column.dt.total_seconds().to_numpy()[:, None], False
    if dtypes.is_numeric_dtype(column.dtype) or dtypes.infer_dtype(column) in _NUMBER_KINDS:
        numbers = column.to_numpy(np.float64, na_value=np.nan)[:, None]
        is_sparse = isinstance(column.dtype, pd.SparseDtype)
        return (sparse.csc_array(numbers) if is_sparse else numbers), False
    try:
        codes, _ = pd.factorize(column)
    except TypeError as error:
        raise TypeError(
            f"Column {column.name!r}: each argument must be a string or a number ({error})."
        ) from None
    return np.where(codes < 0, np.nan, codes)[:, None], True


def read_target(y: Any, n_rows: int) -> NDArray[Any]:
    """Return y as a vector, refusing a missing label or a length other than X's."""
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    is_text_list = isinstance(y, list | tuple) and np.asarray(y).dtype.kind == "U"
    target = np.asarray(y, dtype=object if is_text_list else None)
    if target.ndim == 2 and target.shape[1] == 1:
        target = column_or_1d(target, warn=True)
    if target.ndim != 1:
        raise ValueError(f"y should be a 1d array of one target, but its shape is {target.shape}.")
    if len(target) != n_rows:
        raise ValueError(f"X and y have inconsistent lengths: {n_rows} rows and {len(target)}.")
    missing = np.flatnonzero(pd.isna(target))
    if len(missing):
        raise ValueError(
            f"y has a missing label (NaN) in row {missing[0]}, and {len(missing)} in all. "
            "Drop those rows or label them."
        )
    if target.dtype == object:
        target = pd.Series(target, dtype=object).infer_objects().to_numpy()
        if dtypes.infer_dtype(target).startswith("mixed"):
            raise ValueError("y mixes text and numbers. Give every label the same type.")
    if target.dtype.kind == "c":
        raise ValueError("Complex data not supported: y.")
    if target.dtype.kind == "f" and np.isinf(target).any():
        raise ValueError(f"y has an infinite value in row {np.isinf(target).argmax()}.")
    return target


def is_continuous(y: Any) -> bool:
    """Tell whether a target is numeric with fractions, or with many distinct values."""
    target = np.asarray(y)
    if isinstance(getattr(y, "dtype", None), pd.CategoricalDtype) or target.dtype.kind not in "iuf":
        return False
    return bool((target % 1 > 0).any() or len(np.unique(target)) > max(20, len(target) / 10))


def column_means(values: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return each column's mean over its known values, or 0 where it has none."""
    return np.nansum(values, axis=0) / np.maximum((~np.isnan(values)).sum(axis=0), 1)


def without_missing(values: Any) -> Any:
    """Return the values with each NaN replaced by its column's mean, or by 0 if they are sparse."""
    if sparse.issparse(values):
        values = values.copy()
        values.data[np.isnan(values.data)] = 0
        return values
    return np.where(np.isnan(values), column_means(values), values)
