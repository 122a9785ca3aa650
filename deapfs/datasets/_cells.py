"""Decide whether a column of text holds numbers or labels, and never guess in silence."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from deapfs.datasets._table import Options, RawTable, option, quote, warn

MISSING_ANYWHERE = frozenset({"", "?"})
# Among labels these may be meant: NA is also a country.
MISSING_NUMBER = frozenset({"na", "n/a", "#n/a", "<na>", "nan", "null", "<null>", "none"})

_CURRENCY = "$€£¥₹"
_MINUS = "\N{MINUS SIGN}"
_APOSTROPHE = "\N{RIGHT SINGLE QUOTATION MARK}"
# Anything that a person would call a number, whether or not it can be read as it stands.
_NUMERAL = re.compile(
    rf"[-+{_MINUS}(<>='{_CURRENCY}\s]*[.,]?\d[\d.,'{_APOSTROPHE}\s]*(e[-+{_MINUS}]?\d+)?"
    rf"[-%){_CURRENCY}]*|[+-]?inf(inity)?",
    re.I,
)
_DATE = re.compile(r"\d{1,4}([-/.])\d{1,2}\1\d{2,4}([ T].*)?|\d{1,2}:\d\d.*")
_QUANTITY = re.compile(r"[+-]?\d[\d.,]{0,60}\s?[^\d\s].{0,7}(?<!\d)|[A-Z]{3} ?\d+[.,]\d+")

_WITH_MARK = r"^[+-]?\d*[{0}]\d+([eE][+-]?\d+)?$"
_GROUPED = r"^[+-]?[1-9]\d{{0,2}}([{0}]\d{{3}})+$"


def is_missing(cell: str, options: Options) -> bool:
    return cell in MISSING_ANYWHERE or cell in options.missing or cell.lower() in MISSING_NUMBER


def is_numeral(cell: str) -> bool:
    return len(cell) < 400 and bool(_NUMERAL.fullmatch(cell)) and not _DATE.fullmatch(cell)


def are_row_labels(cells: Collection[str]) -> bool:
    has_fractions = any(re.match(r"[+-]?\d*[.,]\d", cell) for cell in cells)
    return not has_fractions and len(set(cells)) == len(cells)


def with_decimal_mark(table: RawTable, names: Collection[str], options: Options) -> Options:
    """Settle the decimal mark once for all the named columns, from cells that leave no doubt."""
    if options.decimal or not names:
        return options
    cells = pa.chunked_array([table.columns[name] for name in names])

    def matching(pattern: str, mark: str) -> pa.ChunkedArray:
        return pc.match_substring_regex(cells, pattern.format(mark))

    if not (table.dot_may_group or pc.any(pc.match_substring(cells, ",")).as_py()):
        return replace(options, decimal=".")
    for mark in ".,":
        if pc.any(pc.and_not(matching(_WITH_MARK, mark), matching(_GROUPED, mark))).as_py():
            return replace(options, decimal=mark)
    for mark in ",." if table.dot_may_group else ",":
        doubtful = pc.index(matching(_GROUPED, mark), True).as_py()
        if doubtful >= 0:
            column, row = divmod(doubtful, table.n_rows)
            raise ValueError(
                f"{table.place(row)}, column {quote(list(names)[column])}: "
                f"{quote(cells[doubtful].as_py())} can be read in two ways. "
                f"Set {option('decimal', mark)} or {option('thousands', mark)}"
            )
    return replace(options, decimal=".")


def as_labels(cells: pa.Array, options: Options) -> pd.Categorical:
    labels = sorted(set(cells.unique().to_pylist()) - MISSING_ANYWHERE - set(options.missing))
    codes = pc.index_in(cells, pa.array(labels, cells.type)).fill_null(-1)
    return pd.Categorical.from_codes(codes.to_numpy(), labels)


def typed(table: RawTable, name: str, options: Options) -> np.ndarray | pd.Categorical:
    cells = table.columns[name]
    if options.decimal != "," and not options.missing:
        with suppress(pa.ArrowInvalid):
            return _numbers(cells)
    texts = cells.to_numpy(zero_copy_only=False)
    counts = {cell: n for cell, n in Counter(texts).items() if not is_missing(cell, options)}
    plain = {cell: plain_number(cell, options) for cell in counts}
    culprit = next((cell for cell in plain if plain[cell] is None), None)
    if culprit is None:
        return _numbers(pa.array([plain.get(cell, "nan") for cell in texts]))
    if _most(is_numeral, counts):
        raise ValueError(
            f"{table.place(pc.index(cells, culprit).as_py())}, column {quote(name)}: "
            f"{quote(culprit)} is not a plain number, in a column of numbers. "
            f"If it marks a missing value, set {option('missing', culprit[:60])}. The decimal "
            f"mark was taken to be {options.decimal!r}: see {option('decimal')} and "
            f"{option('thousands')}. If the column holds labels, set {option('nominal', name)}"
        )
    warn_if_doubtful(name, counts)
    return as_labels(cells, options)


@cache
def _number(decimal: str, thousands: str | None) -> re.Pattern[str]:
    between = r"\s" if (thousands or " ").isspace() else re.escape(thousands or "")
    grouped = rf"|[1-9][0-9]*({between}[0-9]+)*{between}[0-9]{{3}}" if thousands else ""
    digits = rf"([0-9]+{grouped})([{decimal}][0-9]*)?|[{decimal}][0-9]+"
    return re.compile(rf"[+-]?(({digits})(e[+-]?[0-9]+)?|inf|infinity)", re.I)


def plain_number(cell: str, options: Options) -> str | None:
    """Respell a number as programs write it, or return None if it is not one."""
    cell, decimal = cell.replace(_MINUS, "-").removeprefix("+"), options.decimal or "."
    if not _number(decimal, options.thousands).fullmatch(cell):
        return None
    return "".join(cell.replace(options.thousands or " ", "").split()).replace(",", ".")


def _numbers(cells: pa.Array) -> np.ndarray:
    numbers = cells.cast(pa.float64()).to_numpy()
    if (numbers == np.trunc(numbers)).all():
        with suppress(pa.ArrowInvalid):
            return cells.cast(pa.int64()).to_numpy()
    return numbers


def _most(test: Callable[[str], object], counts: Mapping[str, int]) -> bool:
    return 2 * sum(count for cell, count in counts.items() if test(cell)) >= sum(counts.values())


def warn_if_doubtful(name: str, counts: Mapping[str, int]) -> None:
    """Warn of labels that may be something else, or one label in two spellings."""
    doubts = {
        "numbers stored as text": _most(is_numeral, counts),
        "dates or times": _most(_DATE.fullmatch, counts),
        "numbers with units": _most(_QUANTITY.fullmatch, counts),
        "numbers among its text": any(map(is_numeral, counts)),
    }
    if doubt := next(filter(doubts.get, doubts), None):
        warn_of_nominal(name, doubt)
    spellings: dict[str, str] = {}
    for label in sorted(counts):
        twin = spellings.setdefault(" ".join(label.casefold().split()), label)
        # One-letter codes often differ by case on purpose.
        if twin != label and len(label) > 1:
            warn(f"column {quote(name)} has both {quote(twin)} and {quote(label)}, kept apart")
            return


def warn_of_nominal(name: str, contents: str) -> None:
    warn(
        f"column {quote(name)} holds {contents} and was read as nominal; "
        f"{option('nominal', name)} confirms that"
    )
