"""Find the table in a grid of text: skip a title, recognise the header, check each row's width.

A grid is a frame of stripped cells, indexed by line number, with None past the end of a line.
"""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa

from deapfs.datasets._cells import are_row_labels, is_missing, is_numeral
from deapfs.datasets._orange import MISSING_IN_ORANGE, declare, without_orange_header
from deapfs.datasets._table import Options, RawTable, option, quote, unique_names, warn

SAMPLE_ROWS = 100
_MOST_TITLE_ROWS = 10
_PLACE = re.compile(r"f[0-9]+")
_SUMMARY_LABELS = {"total", "totals", "grand total", "sum", "mean", "average"}
# What pandas and Dask call an index that has no name.
_INDEX_NAMES = ("", "Unnamed: 0", "__index_level_0__", "__null_dask_index__")


def table_from_grid(grid: pd.DataFrame, options: Options) -> RawTable:
    is_blank = ~_filled(grid).any(axis=1)
    blanks, grid = grid[is_blank], grid[~is_blank & (grid.index > (options.skip_rows or 0))]
    if grid.empty:
        raise ValueError("there are no rows")
    if (start := _row_of_expected_names(grid, options)) is not None:
        options = replace(options, header=True)
    elif options.skip_rows is None and not _is_narrow(grid, options):
        start = _title_rows(grid[:SAMPLE_ROWS])
    if start:
        warn(
            f"the table was taken to start at line {grid.index[start]}, below "
            f"{quote(next(filter(None, grid.iloc[0])))}; {option('skip_rows')} overrides that"
        )
    grid = _with_whole_header(grid[start:], options)
    return _transposed(grid, options) if options.transpose else _table(grid, blanks, options)


def _transposed(grid: pd.DataFrame, options: Options) -> RawTable:
    """Read a table whose samples are columns, perhaps under their names."""
    turned = _without_summary(_rectangular(grid)).T.rename(index=lambda place: place + 1)
    table = table_from_grid(turned, replace(options, transpose=False, skip_rows=0))
    name, cells = next(iter(table.columns.items()))
    if are_row_labels(samples := cells.to_pylist()):
        if not all(map(is_numeral, samples)):
            table.not_features.add(name)
        elif not table.n_nameless and table.row_labels is None:
            table.not_features.add(name)
            warn(f"the numbers in the first row, {quote(name)}, were taken for sample names")
    return table


def _table(grid: pd.DataFrame, blanks: pd.DataFrame, options: Options) -> RawTable:
    has_header = options.header
    declarations: dict[int, str] = {}
    if has_header is not False:
        grid, declarations = without_orange_header(grid)
        has_header = has_header or bool(declarations) or _starts_with_header(grid, options)
    grid = _rectangular(grid)
    header = [" ".join(cell.split()) if has_header else "" for cell in grid.iloc[0]]
    above = grid.index[0] + 2 * bool(declarations) if has_header else options.skip_rows or 0
    if has_header:
        grid = _below_header(grid)
    if declarations:
        grid = grid.mask(grid.isin(MISSING_IN_ORANGE), "?")
    if len(header) > 1:
        grid = _without_summary(grid, options.keeps_rows)
    if options.keeps_rows:
        # A line without separators is no row, except within a table of one column.
        is_row = blanks.count(axis=1) >= min(2, len(header))
        is_row |= (len(header) == 1) & (blanks.index < grid.index[-1])
        empty = blanks.index[is_row & (blanks.index > above)]
        grid = grid.reindex(grid.index.union(empty), fill_value="")
    names, cells = unique_names(header), grid.to_numpy().T
    columns = [pa.array(column, pa.large_string()) for column in cells]
    table = RawTable(dict(zip(names, columns, strict=True)), grid.index.tolist())
    table.n_nameless = 0 if has_header else len(names)
    if any(header) and header[0] in _INDEX_NAMES and are_row_labels(cells[0]):
        table.row_labels = names[0]
    if declarations:
        declare(table, [declarations[place] for place in grid.columns])
    return table


def _filled(grid: pd.DataFrame) -> np.ndarray:
    return grid.to_numpy().astype(bool)


def _rectangular(grid: pd.DataFrame) -> pd.DataFrame:
    """Refuse a row that is not as long as the first, and leave out the columns of nothing."""
    filled, widths = _filled(grid), grid.count(axis=1).to_numpy()
    is_used = filled.any(axis=0)
    is_short = widths < min(widths[0], np.flatnonzero(is_used)[-1] + 1)
    for row in np.flatnonzero(is_short | filled[:, widths[0] :].any(axis=1)):
        raise ValueError(
            f"line {grid.index[row]}, which starts with {quote(grid.iloc[row, 0])}, has "
            f"{widths[row]} cells, but line {grid.index[0]} has {widths[0]}. Mend the line, or set "
            f"{option('skip_rows')} or {option('separator')}, which is 'space' if runs of tabs or "
            "blanks align the cells"
        )
    return grid.loc[:, is_used]


def _below_header(grid: pd.DataFrame) -> pd.DataFrame:
    header, body = grid.to_numpy()[0], grid[1:]
    if body.empty:
        raise ValueError("there are no rows below the header")
    alike = body[body.iloc[:, 0] == header[0]]
    repeats = alike.index[(alike.to_numpy() == header).all(axis=1)]
    if len(repeats) and not any(map(is_numeral, header)):
        raise ValueError(
            f"line {repeats[0]} repeats the header. Remove it or, if both lines are data, "
            "set header=False (--no-header)"
        )
    return body


def _without_summary(grid: pd.DataFrame, keeps_it: bool = False) -> pd.DataFrame:
    *others, last = grid.iloc[:, 0]
    if last.lower().rstrip(":") not in _SUMMARY_LABELS or last in others or not others:
        return grid
    fate = "it was kept, but may be a summary" if keeps_it else "it was left out as a summary"
    warn(f"line {grid.index[-1]} starts with {last!r}; {fate}")
    return grid if keeps_it else grid[:-1]


def _is_narrow(grid: pd.DataFrame, options: Options) -> bool:
    """Whether one word is a whole header, and so no title: over one column, or beside row names."""
    return grid.shape[1] == 2 and (
        not grid.iloc[0, 0] or (options.is_labels and _is_one_short(grid))
    )


def _is_one_short(grid: pd.DataFrame) -> bool:
    width, body = grid.iloc[0].count(), grid[1:SAMPLE_ROWS]
    return set(body.count(axis=1)) == {width + 1} and any(body.iloc[:, width])


def _with_whole_header(grid: pd.DataFrame, options: Options) -> pd.DataFrame:
    """Fill in a header that has no cell over row names, as R writes it, or over the target."""
    if options.header is False or not _is_one_short(grid):
        return grid
    if {0, "f1"} & set(options.expected) or are_row_labels(list(grid.iloc[1:SAMPLE_ROWS, 0])):
        header = grid[:1].shift(axis=1, fill_value="")
    elif -1 in options.expected:
        header = grid[:1].mask(grid[:1].isna(), "")
    else:
        return grid
    whole = pd.concat([header, grid[1:]])
    is_header = options.header or options.transpose or _starts_with_header(whole, options)
    return whole if is_header else grid


def _row_of_expected_names(grid: pd.DataFrame, options: Options) -> int | None:
    """Find the header as the only row that holds the names which will be asked for."""
    names = {key for key in options.expected if isinstance(key, str) and not _PLACE.fullmatch(key)}
    if not names or options.header is False or options.transpose:
        return None
    rows = [row for row, cells in enumerate(grid[:SAMPLE_ROWS].to_numpy()) if names <= set(cells)]
    last = _MOST_TITLE_ROWS if options.skip_rows is None else 0
    return rows[0] if len(rows) == 1 and rows[0] <= last else None


def _title_rows(sample: pd.DataFrame) -> int:
    """Count leading rows that are comments, or that start with words and leave most cells empty."""
    n_filled, widths = _filled(sample).sum(axis=1), sample.count(axis=1)
    words = pd.Series([next(filter(None, cells)) for cells in sample.to_numpy()], sample.index)
    is_comment = words.str.startswith("#") & (widths != widths.mode().max())
    is_short = n_filled <= np.quantile(n_filled, 0.75, method="higher") / 2
    return int((is_comment | (is_short & ~words.map(is_numeral))).argmin())


def _starts_with_header(grid: pd.DataFrame, options: Options) -> bool:
    """Compare each cell of the first row with the cells below it."""
    sample = grid[: None if options.is_labels else SAMPLE_ROWS].to_numpy()
    first, others = sample[0], sample[1:]
    others = others[options.is_labels | (others != first).any(axis=1)]
    words_over_numbers = numbers_over_numbers = recurring = unseen = 0
    for top, cells in zip(first, others.T, strict=True):
        below = [cell for cell in cells if cell and not is_missing(cell, options)]
        if not top or is_missing(top, options):
            continue
        if 2 * sum(map(is_numeral, below)) > len(below):
            numbers_over_numbers += is_numeral(top)
            words_over_numbers += not is_numeral(top)
        elif not below:
            numbers_over_numbers += is_numeral(top) and not len(others)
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
    remedy = (
        "Put a line of names on top"
        if options.is_labels
        else "Say which with header=True or header=False (--header, --no-header), or skip a "
        f"title with {option('skip_rows')}"
    )
    raise ValueError(f"line {grid.index[0]} could be column names or data. {remedy}")


def _counts_up(cells: np.ndarray) -> bool:
    """Whether a row reads 0, 1, 2, ..., as the names of a saved array do."""
    names = list(filter(None, cells))[:-1]
    numbers = [str(number) for number in range(len(names) + 1)]
    return len(names) > 1 and names in (numbers[:-1], numbers[1:])
