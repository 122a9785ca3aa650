"""Find the table among rows of text: skip a title, recognise the header, check each row's width."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain, islice

import pyarrow as pa
import pyarrow.compute as pc

from deapfs.datasets._cells import is_missing, is_numeral
from deapfs.datasets._orange import declare, without_orange_header
from deapfs.datasets._table import (
    Options,
    RawTable,
    Row,
    check_size,
    option,
    quote,
    text_columns,
    unique_names,
    warn,
)

SAMPLE_ROWS = 100
_SUMMARY_LABELS = {"total", "totals", "grand total", "sum", "mean", "average"}
# What pandas and Dask call an index that has no name.
_INDEX_NAMES = ("", "Unnamed: 0", "__index_level_0__", "__null_dask_index__")


def table_from_rows(rows: Iterable[Row], options: Options) -> RawTable:
    skipped = options.skip_rows or 0
    rest = (row for row in rows if row[0] > skipped and any(map(str.strip, row[1])))
    sample = list(islice(rest, None if options.is_labels else SAMPLE_ROWS))
    if not sample:
        raise ValueError("there are no rows")
    check_size(len(sample), max(len(cells) for _, cells in sample))
    if options.skip_rows is None and not _is_narrow(sample, options):
        sample = _without_title(sample)
    if options.header is not False and _lacks_first_name(sample):
        named = [(sample[0][0], ["", *sample[0][1]]), *sample[1:]]
        if options.header or options.transpose or _starts_with_header(named, options):
            sample = named
    if not options.transpose:
        return _table(sample, rest, options)
    first_line, first = sample[0]
    width = len(first)
    columns, lines = text_columns(_of_width(chain(sample, rest), width, first_line), width)
    if _ends_in_summary(columns[0], lines):
        columns = [column[:-1] for column in columns]
    return table_from_columns((column.to_pylist() for column in columns), options)


def table_from_columns(columns: Iterable[list[str]], options: Options) -> RawTable:
    """Read a table whose samples are columns, perhaps under their names."""
    table = table_from_rows(enumerate(columns, 1), replace(options, transpose=False, skip_rows=0))
    name, cells = next(iter(table.columns.items()))
    if are_row_labels(cells):
        if not all(map(is_numeral, cells.to_pylist())):
            table.not_features.add(name)
        elif not table.n_nameless and table.row_labels is None:
            table.not_features.add(name)
            warn(f"the numbers in the first row, {quote(name)}, were taken for sample names")
    return table


def _table(sample: list[Row], rest: Iterable[Row], options: Options) -> RawTable:
    has_header, declarations = options.header, None
    if has_header is not False:
        sample, declarations = without_orange_header(sample)
        has_header = True if declarations else has_header
    if has_header is None:
        has_header = _starts_with_header(sample, options)
    first_line, first = sample[0]
    if has_header:
        names = [" ".join(cell.split()) for cell in first]
        sample = sample[1:]
    else:
        names = [""] * len(first)
    while not names[-1] and any(len(cells) < len(names) for _, cells in sample):
        if first[len(names) - 1].strip():
            break
        names.pop()

    width = len(names)
    body = _of_width(chain(sample, rest), width, first_line)
    if has_header and not any(map(is_numeral, names)):
        body = _unlike(first[:width], body)
    columns, lines = text_columns(body, width)
    if not lines:
        raise ValueError("there are no rows below the header")
    columns = [pc.utf8_trim_whitespace(column) for column in columns]
    used = [
        position
        for position, column in enumerate(columns)
        if names[position] or pc.any(pc.not_equal(column, "")).as_py()
    ]
    if len(used) > 1 and _ends_in_summary(columns[used[0]], lines):
        columns, lines = [column[:-1] for column in columns], lines[:-1]
    is_nameless = any(names) and names[used[0]] in _INDEX_NAMES
    has_labels = is_nameless and are_row_labels(columns[used[0]])
    names = unique_names([names[position] for position in used])
    named = dict(zip(names, (columns[position] for position in used), strict=True))
    table = RawTable(named, lines, row_labels=names[0] if has_labels else None)
    table.n_nameless = 0 if has_header else len(names)
    if declarations:
        declare(table, [declarations[position] for position in used])
    return table


def _ends_in_summary(labels: pa.Array, lines: list[int]) -> bool:
    last = labels[-1].as_py()
    is_summary = last.lower().rstrip(":") in _SUMMARY_LABELS and (
        pc.index(labels, labels[-1]).as_py() == len(lines) - 1
    )
    if is_summary:
        warn(f"line {lines[-1]} starts with {last!r}; it was left out as a summary")
    return is_summary


def _is_narrow(sample: list[Row], options: Options) -> bool:
    """Whether one word is a whole header, and so no title: over one column, or beside row names."""
    width, first = max(len(cells) for _, cells in sample), sample[0][1]
    return width == 1 or (
        width == 2 and (not first[0].strip() or (options.is_labels and _lacks_first_name(sample)))
    )


def _lacks_first_name(sample: list[Row]) -> bool:
    """Whether the header is one cell short and stands over row names, as R writes it."""
    (_, header), *body = sample
    return (
        all(len(cells) == len(header) + 1 for _, cells in body)
        and any(cells[-1].strip() for _, cells in body)
        and are_row_labels(pa.array([cells[0].strip() for _, cells in body]))
    )


def are_row_labels(cells: pa.Array) -> bool:
    has_fractions = pc.any(pc.match_substring_regex(cells, r"^[+-]?\d*[.,]\d")).as_py()
    return not has_fractions and len(pc.unique(cells)) == len(cells)


def _of_width(rows: Iterable[Row], width: int, first_line: int) -> Iterator[Row]:
    for line, cells in rows:
        if len(cells) < width or any(map(str.strip, cells[width:])):
            raise ValueError(
                f"line {line}, which starts with {quote(cells[0])}, has {len(cells)} cells, but "
                f"line {first_line} has {width}. Mend the line, or set {option('skip_rows')} or "
                f"{option('separator')}, which is 'space' if runs of tabs or blanks align the cells"
            )
        yield line, cells[:width]


def _unlike(header: list[str], rows: Iterable[Row]) -> Iterator[Row]:
    for line, cells in rows:
        if cells == header:
            raise ValueError(
                f"line {line} repeats the header. Remove it or, if both lines are data, "
                "set header=False (--no-header)"
            )
        yield line, cells


def _without_title(sample: list[Row]) -> list[Row]:
    """Drop leading rows that are comments, or that start with words and leave most cells empty."""
    filled = [[cell.strip() for cell in cells if cell.strip()] for _, cells in sample]
    usual = sorted(map(len, filled))[len(filled) * 3 // 4]
    width = Counter(len(cells) for _, cells in sample).most_common(1)[0][0]
    start = 0
    for (_, cells), words in zip(sample[:-1], filled, strict=False):
        is_comment = words[0].startswith("#") and len(cells) != width
        is_short = len(words) <= usual / 2 and not is_numeral(words[0])
        if not (is_comment or is_short):
            break
        start += 1
    if start:
        warn(
            f"the table was taken to start at line {sample[start][0]}, below "
            f"{quote(filled[0][0])}; {option('skip_rows')} overrides that"
        )
    return sample[start:]


def _starts_with_header(sample: list[Row], options: Options) -> bool:
    """Compare each cell of the first row with the cells below it."""
    line, first = sample[0][0], [cell.strip() for cell in sample[0][1]]
    others = [cells for _, cells in sample[1:] if options.is_labels or cells != sample[0][1]]
    words_over_numbers = numbers_over_numbers = recurring = unseen = 0
    for position, top in enumerate(first):
        below = [cells[position].strip() for cells in others if position < len(cells)]
        below = [cell for cell in below if not is_missing(cell, options)]
        if is_missing(top, options):
            continue
        if not below:
            numbers_over_numbers += is_numeral(top) and not others
        elif 2 * sum(map(is_numeral, below)) > len(below):
            numbers_over_numbers += is_numeral(top)
            words_over_numbers += not is_numeral(top)
        elif top in below:
            recurring += 1
        elif 4 * len(set(below)) <= len(below):
            unseen += 1

    if not numbers_over_numbers:
        if words_over_numbers > recurring or not recurring:
            return True
        if not words_over_numbers and recurring > unseen:
            return False
    elif not words_over_numbers and (recurring or not unseen) and not _counts_up(first):
        return False
    if options.is_labels:
        raise ValueError(f"line {line} could be column names or data. Put a line of names on top")
    raise ValueError(
        f"line {line} could be column names or data. Say which with header=True or header=False "
        f"(--header, --no-header), or skip a title with {option('skip_rows')}"
    )


def _counts_up(cells: list[str]) -> bool:
    """Whether a row reads 0, 1, 2, ..., as the names of a saved array do."""
    cells = [cell for cell in cells if cell]
    return len(cells) > 2 and any(
        all(cell == str(number) for number, cell in enumerate(cells[:-1], start))
        for start in (0, 1)
    )
