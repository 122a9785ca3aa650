"""Give columns back as their file had them, to be written to another."""

import warnings
from collections.abc import Collection, Iterable
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from deapfs.datasets._cells import as_labels, is_missing, plain_number, typed, with_decimal_mark
from deapfs.datasets._table import Options, RawTable

# Leading zeros, or more digits than a spreadsheet keeps.
_CODE = r"^[+-]?(0\d+|\d{16,})$"
_UNUSUAL_SPELLING = r"[.,]\d*0$|^\+|^0\d|\d[eE]|,"


def verbatim(table: RawTable, names: Iterable[str]) -> pd.DataFrame:
    """Return the columns with every cell of text untouched."""
    columns = {name: table.originals.get(name, table.columns[name]) for name in names}
    return pd.DataFrame(
        {
            name: cells.dictionary_encode().to_pandas() if isinstance(cells, pa.Array) else cells
            for name, cells in columns.items()
        }
    )


def tidied(
    table: RawTable,
    names: Iterable[str],
    options: Options,
    numeric: Iterable[str],
    *,
    as_text: bool = False,
    identifiers: Collection[str] = (),
) -> pd.DataFrame:
    """Return the columns with missing values as gaps, and no digit of a code lost.

    The `numeric` columns become numbers or, if `as_text`, keep their digits but get a decimal
    point. Any other text stays text, as do `identifiers` that a number would respell.
    """
    texts = {name: cells for name, cells in table.columns.items() if isinstance(cells, pa.Array)}
    numbers = {
        name: cells
        for name in numeric
        if (cells := texts.get(name)) is not None
        and not (name in identifiers and _any_match(cells, _UNUSUAL_SPELLING))
    }
    options = with_decimal_mark(table, numbers, options)

    def column(name: str) -> Any:
        spelled = table.originals.get(name, table.columns[name])
        if not isinstance(spelled, pa.Array):
            return spelled
        if name in texts and name not in numbers:
            return as_labels(spelled, options)
        if as_text or _any_match(spelled, _CODE):
            return verbatim(table, [name])[name].map(lambda cell: _respelled(cell, options))
        try:
            with warnings.catch_warnings(action="ignore"):
                return typed(table, name, options) if name in texts else table.columns[name]
        except ValueError:
            return as_labels(spelled, options)

    return pd.DataFrame({name: column(name) for name in names})


def _any_match(cells: pa.Array, pattern: str) -> bool:
    return pc.any(pc.match_substring_regex(cells, pattern)).as_py()


def _respelled(cell: str, options: Options) -> str | None:
    if is_missing(cell, options):
        return None
    number = plain_number(cell, options)
    return cell if number is None or cell == f"+{number}" else number
