"""Read CSV, TSV and UCI-style text."""

import csv
import io
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice

from deapfs.datasets._cells import is_numeral
from deapfs.datasets._layout import SAMPLE_ROWS, table_from_rows
from deapfs.datasets._table import Options, RawTable, Row, check_size, option

# Commas also occur inside numbers, so they lose a tie.
_SEPARATORS = "\t;|,"
_SPELLED_OUT = {"tab": "\t", "\\t": "\t", "space": " "}


def read_delimited(text: str, options: Options) -> RawTable:
    check_size(text.count("\n"), 1)
    lines = io.StringIO(text, newline=None).readlines()
    skipped = options.skip_rows or 0
    lines[:skipped] = ["\n"] * min(skipped, len(lines))
    if options.separator is None:
        separator = _find_separator(lines)
        if options.is_labels and _is_one_column(lines, separator, options):
            separator = "\t"
        if separator == "\t" and "\t\t" in text:
            _refuse_alignment(lines)
    else:
        separator = _SPELLED_OUT.get(options.separator, options.separator)
        if len(separator) != 1 or separator in '"\r\n':
            raise ValueError(f"{option('separator')} must be one character, 'tab' or 'space'")
    if separator != " ":
        check_size(1, 1, cells=text.count(separator))
    table = table_from_rows(_rows(lines, separator), options)
    if len(table.columns) == 1 and not options.is_labels:
        table.hint = f"only one column was found. If there are more, set {option('separator')}"
    table.dot_may_group = separator == ";"
    return table


def _rows(lines: Iterable[str], separator: str, strict: bool = True) -> Iterator[Row]:
    quotes_in_row = 0

    def trimmed(line: str) -> str:
        nonlocal quotes_in_row
        quotes_in_row += line.count('"')
        if separator == " ":
            return line.replace("\t", " ").strip() + "\n"
        # The reader refuses a blank after a closing quote. Within quotes, it is part of the cell.
        return line if quotes_in_row % 2 else line.rstrip(" \n") + "\n"

    reader = csv.reader(
        map(trimmed, lines), delimiter=separator, skipinitialspace=True, strict=strict
    )
    start = 1
    try:
        for cells in reader:
            yield start, cells
            start, quotes_in_row = reader.line_num + 1, 0
    except csv.Error as error:
        raise ValueError(
            f"line {start} has a quotation mark out of place, or an overlong cell ({error})"
        ) from error


def _is_one_column(lines: list[str], separator: str, options: Options) -> bool:
    """Whether what seems to separate cells is a decimal comma, or a blank within a label."""
    if separator != " ":
        return separator == options.decimal
    rows = [cells for _, cells in _rows(lines, " ") if any(cells)]
    has_names = len({cells[0] for cells in rows}) == len(rows)
    return not has_names and not all(is_numeral(cell) for cells in rows[1:] for cell in cells)


def _refuse_alignment(lines: list[str]) -> None:
    """Rows with equally many values, in different cells, are probably aligned by runs of tabs."""
    patterns = [
        tuple(position for position, cell in enumerate(line.split("\t")) if cell.strip())
        for line in islice(filter(str.strip, lines), SAMPLE_ROWS)
    ]
    if len(set(patterns)) < 2 or patterns[0][0] > patterns[1][0]:
        return  # A header over row names has a gap of its own.
    if len(set(map(len, patterns))) == 1:
        raise ValueError(
            f"two tabs in a row can be read in two ways. Set {option('separator', 'space')} if "
            f"they align the columns, or {option('separator', 'tab')} if a value is missing there"
        )


def _find_separator(lines: list[str]) -> str:
    """Take the separator that cuts the most lines into one number of cells."""
    sample = list(islice(filter(str.strip, lines), SAMPLE_ROWS))

    def agreement(separator: str) -> float:
        try:
            widths = Counter(len(cells) for _, cells in _rows(sample, separator, strict=False))
        except ValueError:  # To a wrong separator, a wide row is one overlong cell.
            return 0
        agreeing = max((count for width, count in widths.items() if width > 1), default=0)
        return agreeing / max(widths.total(), 1)

    best = max(_SEPARATORS, key=agreement)
    return " " if agreement(best) <= 0.5 < agreement(" ") else best
