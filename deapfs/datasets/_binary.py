"""Read Excel and Parquet files, checking the declared size before the contents."""

import io
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import closing
from itertools import islice
from typing import Any

import pandas as pd
import pyarrow as pa

from deapfs.datasets._layout import table_from_columns, table_from_rows
from deapfs.datasets._table import (
    Options,
    RawTable,
    Row,
    check_bytes,
    check_size,
    decoding,
    option,
    some,
    unique_names,
    warn,
)


def read_excel(data: bytes, options: Options) -> RawTable:
    import openpyxl

    with decoding("an Excel workbook"), zipfile.ZipFile(io.BytesIO(data)) as archive:
        unpacked = sum(member.file_size for member in archive.infolist())
    check_bytes(unpacked)
    with decoding("an Excel workbook"), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # They are about styles and other things not read here.
        book = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)
    with closing(book):
        sheets = {sheet.title: sheet for sheet in book.worksheets}
        title = options.sheet
        if title is None:
            visible = [title for title in sheets if sheets[title].sheet_state == "visible"]
            candidates = [title for title in visible if _has_table(sheets[title], options)]
            if not candidates:
                raise ValueError(f"no visible sheet holds a table; the sheets are {some(sheets)}")
            title = candidates[0]
            if len(candidates) > 1:
                warn(f"read sheet {title!r} of {some(candidates)}; {option('sheet')} picks another")
        elif title not in sheets:
            raise ValueError(f"there is no sheet {title!r}, only {some(sheets)}")
        rows = list(_sheet_rows(sheets[title], options))
    width = max((len(cells) for _, cells in rows), default=0)
    check_size(len(rows), width)
    padded = ((line, cells + [""] * (width - len(cells))) for line, cells in rows)
    try:
        return table_from_rows(padded, options)
    except ValueError as error:
        raise ValueError(f"sheet {title!r}: {error}") from error


def _has_table(sheet: Any, options: Options) -> bool:
    width = 1 if options.is_labels else 2
    wide_rows = (
        line for line, cells in _sheet_rows(sheet, options) if sum(map(bool, cells)) >= width
    )
    return len(list(islice(wide_rows, 2))) == 2


def _sheet_rows(sheet: Any, options: Options) -> Iterator[Row]:
    sheet.reset_dimensions()  # Programs other than Excel often declare them wrongly.
    decimal = options.decimal or ("," if options.thousands == "." else ".")
    rows = sheet.iter_rows(values_only=True)
    line = cells = 0
    while True:
        with decoding("an Excel workbook"):
            values = next(rows, None)
        if values is None:
            return
        line, cells = line + 1, cells + len(values)
        check_size(line, len(values), cells)
        texts = [_cell_text(value, decimal) for value in values]
        while texts and not texts[-1]:
            texts.pop()
        if texts:
            yield line, texts


def _cell_text(value: object, decimal: str) -> str:
    if isinstance(value, float):
        return repr(value).replace(".", decimal)
    return "" if value is None else str(value)


def read_parquet(data: bytes, options: Options) -> RawTable:
    import pyarrow.parquet as pq

    with decoding("a Parquet file"):
        file = pq.ParquetFile(pa.BufferReader(data))
        groups = [file.metadata.row_group(index) for index in range(file.num_row_groups)]
        n_rows = max(file.metadata.num_rows, sum(group.num_rows for group in groups))
    check_size(n_rows, file.metadata.num_columns)
    check_bytes(sum(group.total_byte_size for group in groups))
    with decoding("a Parquet file"):
        stored = file.read()
        stored.validate(full=True)
        index = (stored.schema.pandas_metadata or {}).get("index_columns", [])
        # pandas stores its index last, where it would be taken for the target.
        columns = sorted(
            zip(stored.column_names, stored.columns, strict=True),
            key=lambda item: item[0] not in index,
        )
        if options.transpose:
            texts = [(name, column.cast(pa.string()).fill_null("")) for name, column in columns]
    if options.transpose:
        return table_from_columns(([name, *cells.to_pylist()] for name, cells in texts), options)
    nameless = [column for name, column in columns if name.startswith("__index_level_")]
    columns = [(name, column) for name, column in columns if not name.startswith("__index_level_")]
    names = unique_names([name for name, _ in columns])
    # These are what Dask and fastparquet call an index that has no name.
    table = RawTable(
        {}, not_features={"__null_dask_index__", *(["index"] if "index" in index else [])}
    )
    with decoding("a Parquet file"):
        table.index = _from_arrow(nameless[0]) if nameless else None
        for name, (_, column) in zip(names, columns, strict=True):
            table.columns[name] = _from_arrow(column)
            if pa.types.is_decimal(column.type):
                table.originals[name] = column.to_pandas().array
            elif pa.types.is_integer(column.type) and column.null_count:
                table.originals[name] = pd.array(column.to_pylist())
    return table


def _from_arrow(column: pa.ChunkedArray) -> Any:
    if pa.types.is_decimal(column.type) or pa.types.is_null(column.type):
        column = column.cast(pa.float64())
    return column.to_pandas().array
