"""Join the targets of a second file to a table, by sample name where both have one."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from deapfs.datasets._cells import are_row_labels, is_numeral
from deapfs.datasets._files import read_file
from deapfs.datasets._table import Options, RawTable, quote, some, warn


def with_labels(table: RawTable, path: Path, options: Options) -> RawTable:
    """Add the columns of the file at `path`. They can be targets or groups, but not features."""
    labels = _read(path, table, options)
    key, label_key = _keys(table, labels)
    columns = {name: column for name, column in labels.columns.items() if name != label_key}
    if labels.n_nameless:
        names = [f"label_{n}" for n in range(1, len(columns) + 1)]
        columns = dict(zip(["label"] if len(names) == 1 else names, columns.values(), strict=True))
    if shared := columns.keys() & table.columns.keys():
        raise ValueError(f"both files have {some(sorted(shared))}; rename or remove one")

    if key is not None and label_key is not None:
        rows = _matching_rows(_names(table, key), _names(labels, label_key))
        columns = {name: column.take(rows) for name, column in columns.items()}
    elif labels.n_rows != table.n_rows:
        header = "" if labels.n_nameless else f" below the header {some(labels.columns)}"
        raise ValueError(f"it has {labels.n_rows} rows{header}, but the data has {table.n_rows}")
    elif label_key is not None:
        warn(f"the data has no sample names to match those in {path}, so rows were paired in order")
    return replace(
        table,
        columns=table.columns | columns,
        targets=list(columns),
        last_target_only=True,
        not_features={*table.not_features, *table.targets, *columns, key or ""},
        nominal=table.nominal | (labels.nominal & columns.keys()),
    )


def _read(path: Path, table: RawTable, options: Options) -> RawTable:
    """Read the file with a layout of its own, but in the data's encoding and decimal mark."""
    own = Options(encoding=options.encoding, decimal=options.decimal, is_labels=True)
    labels = read_file(path, own)
    if len(labels.columns) > 1 and not labels.n_nameless:
        first_cell, samples = next(iter(labels.columns)), _names(table, _first(table))
        if first_cell in samples:
            return read_file(path, replace(own, header=False))
    return labels


def _first(table: RawTable) -> str:
    """Name the column where sample names would be. The empty name stands for a stored index."""
    return "" if table.index is not None else next(iter(table.columns))


def _names(table: RawTable, key: str) -> list[str]:
    column = np.asarray(table.columns[key] if key else table.index, object)
    return [name if isinstance(name, str) else str(name).removesuffix(".0") for name in column]


def _keys(table: RawTable, labels: RawTable) -> tuple[str | None, str | None]:
    """Return the column of sample names in each table, or None for a table that has none."""
    if len(labels.columns) == 1 and labels.index is None:
        return None, None
    for name in () if labels.n_nameless else labels.columns:
        if name in table.columns and name != labels.row_labels:
            return name, name
    key = _first(table)
    samples = _names(table, key)
    words = {name for name in samples if not is_numeral(name)}
    for label_key in (_first(labels), *labels.columns):
        if 2 * len(words.intersection(_names(labels, label_key))) > len(words):
            return key, label_key
    has_names = are_row_labels(_names(labels, _first(labels)))
    return key if are_row_labels(samples) else None, _first(labels) if has_names else None


def _matching_rows(samples: list[str], labelled: list[str]) -> np.ndarray:
    index = pd.Index(labelled)
    if not index.is_unique:
        raise ValueError(f"it names {some(index[index.duplicated()].unique())} more than once")
    rows = index.get_indexer(samples)
    if (rows < 0).any():
        raise ValueError(
            f"it has no row for {(rows < 0).sum()} of the {len(rows)} samples: "
            f"{some(pd.Index(samples)[rows < 0])}. Its names start with "
            f"{quote(index[0])}. To pair the rows in order, give a file of labels alone"
        )
    return rows
