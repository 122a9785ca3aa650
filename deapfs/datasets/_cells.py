"""Decide whether a column of text holds numbers or labels, and never guess in silence."""

import re
from collections.abc import Collection
from dataclasses import replace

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
_NUMBER = re.compile(r"[+-]?(([0-9]+(\.[0-9]*)?|\.[0-9]+)(e[+-]?[0-9]+)?|inf|infinity)", re.I)
# Anything that a person would call a number, whether or not it can be read as it stands.
_NUMERAL = re.compile(
    rf"[-+{_MINUS}(<>='{_CURRENCY}\s]*[.,]?\d[\d.,'{_APOSTROPHE}\s]*(e[-+{_MINUS}]?\d+)?"
    rf"[-%){_CURRENCY}]*|[+-]?inf(inity)?",
    re.I,
)
_DATE = re.compile(r"\d{1,4}([-/.])\d{1,2}\1\d{2,4}([ T].*)?|\d{1,2}:\d\d.*")
_QUANTITY = re.compile(r"[+-]?\d[\d.,]*\s*[^\d\s].{0,7}(?<!\d)|[A-Z]{3} ?\d+[.,]\d+")

_WITH_MARK = r"^[+-]?\d*[{0}]\d+([eE][+-]?\d+)?$"
_GROUPED = r"^[+-]?[1-9]\d{{0,2}}([{0}]\d{{3}})+$"


def is_missing(cell: str, options: Options) -> bool:
    return cell in MISSING_ANYWHERE or cell in options.missing or cell.lower() in MISSING_NUMBER


def is_numeral(cell: str) -> bool:
    return len(cell) < 400 and bool(_NUMERAL.fullmatch(cell)) and not _DATE.fullmatch(cell)


def with_decimal_mark(table: RawTable, names: Collection[str], options: Options) -> Options:
    """Settle the decimal mark once for all the named columns, from cells that leave no doubt."""
    if options.decimal or not names:
        return options
    if options.thousands in (".", ","):
        return replace(options, decimal="," if options.thousands == "." else ".")
    cells = pa.chunked_array([table.columns[name] for name in names])

    def matching(pattern: str, mark: str) -> pa.ChunkedArray:
        return pc.match_substring_regex(cells, pattern.format(mark))

    def is_decimal(mark: str) -> bool:
        if not pc.any(pc.match_substring(cells, mark)).as_py():
            return False
        return pc.any(pc.and_not(matching(_WITH_MARK, mark), matching(_GROUPED, mark))).as_py()

    if is_decimal("."):
        return replace(options, decimal=".")
    if is_decimal(","):
        return replace(options, decimal=",")
    for mark in ",." if table.dot_may_group else ",":
        doubtful = pc.index(matching(_GROUPED, mark), True).as_py()
        if doubtful >= 0:
            column, row = divmod(doubtful, len(cells) // len(names))
            raise ValueError(
                f"{table.place(row)}, column {quote(list(names)[column])}: "
                f"{quote(cells[doubtful].as_py())} can be read in two ways. "
                f"Set {option('decimal', mark)} or {option('thousands', mark)}"
            )
    return replace(options, decimal=".")


def as_labels(cells: pa.Array, options: Options) -> pd.Categorical:
    labels = set(cells.unique().to_pylist()) - MISSING_ANYWHERE - set(options.missing)
    categories = sorted(labels)
    codes = pc.index_in(cells, pa.array(categories, cells.type)).fill_null(-1)
    return pd.Categorical.from_codes(codes.to_numpy(), categories)


def typed(table: RawTable, name: str, options: Options) -> np.ndarray | pd.Categorical:
    cells = table.columns[name]
    if options.decimal != "," and not options.thousands and not options.missing:
        try:
            return _whole_if_written_so(cells.cast(pa.float64()).to_numpy(), cells)
        except pa.ArrowInvalid:
            pass

    encoded = cells.dictionary_encode()
    distinct, codes = encoded.dictionary.to_pylist(), encoded.indices.to_numpy()
    counts = np.bincount(codes)
    present = np.array([not is_missing(cell, options) for cell in distinct])
    plain = [plain_number(cell, options) for cell in distinct]
    unread = present & np.array([number is None for number in plain])
    if not unread.any():
        texts = pa.array(np.where(present, np.array(plain, dtype=object), "nan").tolist())
        texts = texts.take(codes)
        return _whole_if_written_so(texts.cast(pa.float64()).to_numpy(), texts)

    def most(flags: list[bool]) -> bool:
        return 2 * counts[present & np.array(flags)].sum() >= counts[present].sum()

    numerals = [is_numeral(cell) for cell in distinct]
    if most(numerals):
        culprit = int(unread.argmax())
        place = table.place(int((codes == culprit).argmax()))
        raise ValueError(
            f"{place}, column {quote(name)}: {_not_a_number(distinct[culprit], name, options)}"
        )
    doubt = None
    if most([bool(_DATE.fullmatch(cell)) for cell in distinct]):
        doubt = "dates or times"
    elif most([bool(_QUANTITY.fullmatch(cell[:80])) for cell in distinct]):
        doubt = "numbers with units"
    elif (present & np.array(numerals)).any():
        doubt = "numbers among its text"
    if doubt:
        warn(
            f"column {quote(name)} holds {doubt} and was read as nominal; "
            f"{option('nominal', name)} confirms that"
        )
    labels = as_labels(cells, options)
    _warn_of_near_twins(name, labels.categories)
    return labels


def plain_number(cell: str, options: Options) -> str | None:
    """Respell a number as programs write it, or return None if it is not one."""
    cell = cell.replace(_MINUS, "-")
    mark = options.decimal or "."
    if options.thousands:
        whole, point, fraction = cell.partition(mark)
        groups = re.split(
            r"\s" if options.thousands.isspace() else re.escape(options.thousands), whole
        )
        if len(groups) > 1 and (len(groups[-1]) != 3 or groups[0].lstrip("+-") in ("", "0")):
            return None
        cell = "".join(groups) + point + fraction
    if mark == ",":
        if "." in cell:
            return None
        cell = cell.replace(",", ".")
    return cell.removeprefix("+") if cell.isascii() and _NUMBER.fullmatch(cell) else None


def _whole_if_written_so(numbers: np.ndarray, cells: pa.Array) -> np.ndarray:
    if (numbers == np.trunc(numbers)).all():
        try:
            return cells.cast(pa.int64()).to_numpy()
        except pa.ArrowInvalid:
            pass
    return numbers


def _warn_of_near_twins(name: str, labels: pd.Index) -> None:
    spellings: dict[str, str] = {}
    for label in labels:
        twin = spellings.setdefault(" ".join(label.casefold().split()), label)
        # One-letter codes often differ by case on purpose.
        if twin != label and len(label) > 1:
            warn(f"column {quote(name)} has both {quote(twin)} and {quote(label)}, kept apart")
            return


def _not_a_number(cell: str, name: str, options: Options) -> str:
    marks = re.findall(rf"(?<=\d)[.,'{_APOSTROPHE}\s](?=\d)", cell)
    if not is_numeral(cell):
        remedy = f"If it marks a missing value, set {option('missing', cell[:60])}"
    elif not re.fullmatch(rf"[-+]?[0-9][0-9.,'{_APOSTROPHE}\seE+-]*[0-9]", cell) or not marks:
        remedy = "Save it with the digits 0-9, any minus in front, and no sign such as % or $"
    else:
        mark = " " if marks[0].isspace() else marks[0]
        remedy = (
            f"The file's decimal mark was taken to be {options.decimal!r}. If {mark!r} groups "
            f"digits, set {option('thousands', mark)}, else see {option('decimal')}"
        )
    return (
        f"{quote(cell)} is not a plain number, in a column of numbers. {remedy}; "
        f"if the column holds labels, set {option('nominal', name)}"
    )
