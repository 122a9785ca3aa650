"""Users' data as numbers: whatever X and y came as, read once and checked."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pandas.api import types as dtypes
from scipy import sparse
from sklearn.utils import _safe_indexing, check_array

_NUMBER_KINDS = {"floating", "integer", "mixed-integer-float", "decimal", "boolean", "empty"}
_EPOCH = pd.Timestamp(0, tz="UTC").as_unit("s")  # Nanoseconds reach only to the year 2262.


@dataclass(frozen=True)
class Table:
    """Features as float64, dense or CSC. A nominal column holds codes, and NaN is missing."""

    values: Any
    nominal: NDArray[np.bool_]


def is_frame(X: Any) -> bool:
    return hasattr(X, "columns") and hasattr(X, "dtypes")


def collected(X: Any) -> Any:
    """Return the table that a polars ``LazyFrame`` describes, and anything else as it is."""
    return X.collect() if type(X).__name__ == "LazyFrame" else X


def as_rows_and_columns(X: Any) -> Any:
    """Return X as something with a shape: a frame stays itself, and nothing is converted."""
    X = collected(X)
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


def text_columns(frame: Any) -> list[Any]:
    return list(as_pandas(frame).select_dtypes(["object", "string", "category"]))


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
            column = pd.to_datetime(column, utc=True) - _EPOCH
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


def take(data: Any, indices: Any, axis: int = 0) -> Any:
    """Return some rows or columns of an array, a sparse matrix, a frame or a series."""
    if isinstance(data, np.ndarray) or sparse.issparse(data):
        return data[:, indices] if axis else data[indices]
    return None if data is None else _safe_indexing(data, indices, axis=axis)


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


def commonest_values(codes: Any, most: int = 20) -> NDArray[np.bool_]:
    """Return an indicator for each of a nominal column's commonest values. Missing is one."""
    codes = codes.toarray() if sparse.issparse(codes) else codes
    value = np.unique(codes, return_inverse=True)[1].ravel()
    return value[:, None] == np.argsort(-np.bincount(value), kind="stable")[:most]


def with_indicators(table: Table) -> tuple[Any, NDArray[np.intp]]:
    """Return complete numeric columns, and the feature to which each belongs."""
    values, nominal = table.values, np.flatnonzero(table.nominal)
    if not len(nominal):
        has_gaps = np.isnan(values.sum())
        return without_missing(values) if has_gaps else values, np.arange(values.shape[1])
    blocks = [without_missing(values[:, ~table.nominal])]
    blocks += [commonest_values(values[:, [feature]], 100) for feature in nominal]
    repeated = np.repeat(nominal, [block.shape[1] for block in blocks[1:]])
    features = np.concatenate([np.flatnonzero(~table.nominal), repeated])
    if sparse.issparse(values):
        return sparse.hstack(list(map(sparse.csc_array, blocks)), "csc"), features
    return np.hstack(blocks), features
