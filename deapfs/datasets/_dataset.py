"""Give a table's columns their roles and final types."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from deapfs.datasets._cells import (
    MISSING_NUMBER,
    as_labels,
    is_numeral,
    typed,
    with_decimal_mark,
)
from deapfs.datasets._columns import find_column, find_columns
from deapfs.datasets._table import Options, RawTable, option, quote, some, warn


@dataclass(frozen=True, eq=False)
class Dataset:
    """A table divided into features, target and groups.

    Attributes
    ----------
    name : str
        The data set's name, or the file's name without its suffixes.
    X : pandas.DataFrame
        The features, under unique string names. Nominal columns have the ``category`` dtype.
        The numbers of a sparse file are in sparse columns with fill value 0.
    y : pandas.Series
        The target.
    groups : pandas.Series or None
        The group of each row, if a column was named for that.
    """

    name: str
    X: pd.DataFrame
    y: pd.Series
    groups: pd.Series | None = None


def assemble(
    name: str,
    table: RawTable,
    options: Options,
    *,
    target: str | int | None,
    groups: str | int | None,
    drop: Iterable[str | int],
    nominal: Iterable[str | int],
) -> Dataset:
    names = list(table.columns)
    dropped = set(find_columns(names, drop, "drop"))
    labelled = set(find_columns(names, nominal, "nominal"))
    group_name = None if groups is None else find_column(names, groups, "groups")
    wanted = [column for column in table.columns if column not in dropped and column != group_name]
    if target is not None:
        target_name = find_column(names, target, "target")
    elif table.target is not None and table.target not in wanted:
        raise ValueError(
            f"{quote(table.target)} is the target; to leave it out, set {option('target')}"
        )
    elif wanted:
        target_name = table.target or wanted[-1]
    else:
        raise ValueError("no column is left for the target")
    if target_name == group_name:
        raise ValueError(f"column {quote(target_name)} cannot be both the target and the groups")
    features = [column for column in wanted if column != target_name]
    if table.row_labels in features:
        features.remove(table.row_labels)
        warn("the nameless first column was left out as row labels; give it a name to use it")
    if not features:
        raise ValueError(f"no feature is left beside the target {quote(target_name)}")
    if not len(table.columns[target_name]):
        raise ValueError("there are no rows")

    untyped = [
        column
        for column in (*features, target_name)
        if isinstance(table.columns[column], pa.Array) and column not in labelled
    ]
    options = with_decimal_mark(table, untyped, options)

    def values(column: str) -> Any:
        return _values(table, column, options, column in labelled or column == group_name)

    columns = {column: values(column) for column in features}
    if empty := [column for column in features if _is_empty(columns[column])]:
        warn(f"these columns have no values: {some(empty)}")
    y = _complete(table, target_name, values(target_name), "target")
    if target_name in untyped and isinstance(y.dtype, pd.CategoricalDtype):
        for label in y.cat.categories:
            if label.lower() in MISSING_NUMBER - {"none"}:
                warn(f"{label!r} in the target was taken for a class, not for a missing value")
    if group_name is None:
        return Dataset(name, pd.DataFrame(columns), y)
    return Dataset(
        name, pd.DataFrame(columns), y, _complete(table, group_name, values(group_name), "groups")
    )


def _values(table: RawTable, name: str, options: Options, nominal: bool) -> Any:
    values = table.columns[name]
    if isinstance(values, pa.Array):
        values = as_labels(values, options) if nominal else typed(table, name, options)
    if isinstance(values.dtype, pd.CategoricalDtype):
        return values
    if nominal or values.dtype.kind not in "biuf":
        return _stored_labels(name, values, nominal)
    is_sparse = isinstance(values.dtype, pd.SparseDtype)
    if np.isinf(values.sp_values if is_sparse else values).any():
        place = table.place(int(np.isinf(np.asarray(values)).argmax()))
        raise ValueError(
            f"{place}, column {quote(name)}: the value is infinite. Mend it, or set "
            f"{option('drop', name)}"
        )
    return values if is_sparse else np.asarray(values)


def _stored_labels(name: str, values: Any, asked_for: bool) -> pd.Categorical:
    """Make a nominal column of one that its file stores with a type."""
    try:
        labels = pd.Categorical(np.asarray(values))
    except (TypeError, NotImplementedError):
        raise ValueError(
            f"column {quote(name)} holds lists or records; set {option('drop', name)}"
        ) from None
    if asked_for:
        return labels
    kind = pd.api.types.infer_dtype(labels.categories)
    if kind == "string":
        doubtful = 2 * sum(map(is_numeral, labels.categories)) > len(labels.categories)
        kind = "numbers stored as text"
    else:
        doubtful = kind not in ("boolean", "empty")
        kind = f"{kind} values"
    if doubtful:
        warn(
            f"column {quote(name)} holds {kind} and was read as nominal; "
            f"{option('nominal', name)} confirms that"
        )
    return labels


def _is_empty(values: Any) -> bool:
    return not isinstance(values.dtype, pd.SparseDtype) and bool(pd.isna(values).all())


def _complete(table: RawTable, name: str, values: Any, role: str) -> pd.Series:
    if isinstance(values.dtype, pd.SparseDtype):
        values = np.asarray(values)
    elif isinstance(values.dtype, pd.CategoricalDtype):
        values = values.remove_unused_categories()
    gaps = np.flatnonzero(pd.isna(values))
    if len(gaps):
        raise ValueError(
            f"{table.place(gaps[0])} has no value in the {role} column {quote(name)} "
            f"({len(gaps)} of {len(values)} rows have none). Remove such rows, or set "
            f"{option(role)}"
        )
    return pd.Series(values, name=name, copy=True)
