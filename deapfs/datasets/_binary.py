"""Read Excel, Parquet and MATLAB files, checking the declared size before the contents."""

import io
import math
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import closing
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy import sparse

from deapfs.datasets._layout import table_from_rows
from deapfs.datasets._table import (
    Options,
    RawTable,
    Row,
    check_bytes,
    check_size,
    decoding,
    option,
    some,
    sparse_columns,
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
    wide_rows = (line for line, cells in _sheet_rows(sheet, options) if sum(map(bool, cells)) > 1)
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
            (
                (name, _from_arrow(column))
                for name, column in zip(stored.column_names, stored.columns, strict=True)
                if not name.startswith("__index_level_")
            ),
            key=lambda item: item[0] not in index,
        )
    names = unique_names([name for name, _ in columns])
    return RawTable(dict(zip(names, (column for _, column in columns), strict=True)))


def _from_arrow(column: pa.ChunkedArray) -> Any:
    if pa.types.is_decimal(column.type) or pa.types.is_null(column.type):
        column = column.cast(pa.float64())
    return column.to_pandas().array


def read_matlab(data: bytes, options: Options) -> RawTable:
    from scipy.io import loadmat, whosmat

    if data.startswith(b"MATLAB 7.3"):
        raise ValueError("MATLAB 7.3 files are not read; save it again with the -v7 flag")
    with decoding("a MATLAB file"):
        declared = whosmat(io.BytesIO(data))
    found = {name.upper(): name for name, _, _ in declared}
    if "X" not in found or "Y" not in found:
        raise ValueError(
            f"it needs the variables X and Y, but has {some(found.values()) or 'none'}"
        )
    wanted = [found["X"], found["Y"]]
    for name, shape, kind in declared:
        if name in wanted:
            rows, columns = (*shape, 1, 1)[:2]
            check_size(
                rows,
                columns if name == wanted[0] else 1,
                0 if kind == "sparse" else math.prod(shape),
            )
    with decoding("a MATLAB file"):
        variables = loadmat(io.BytesIO(data), variable_names=wanted)
        X, Y = (variables[name] for name in wanted)
        for matrix in filter(sparse.issparse, (X, Y)):
            matrix.tocsc().check_format(full_check=True)

    if not hasattr(X, "ndim") or X.ndim != 2 or X.dtype.kind not in "biuf":
        raise ValueError("X must be a matrix of real numbers")
    n_rows = X.shape[0]
    if np.shape(Y) not in ((n_rows,), (n_rows, 1), (1, n_rows)):
        raise ValueError(
            f"X has the shape {X.shape} and Y {np.shape(Y)}; Y needs one value for each row of X"
        )
    features = sparse_columns(X) if sparse.issparse(X) else list(X.astype(np.float64).T)
    columns = {f"f{position}": column for position, column in enumerate(features, 1)}
    return RawTable({**columns, "Y": _matlab_target(Y)})


def _matlab_target(Y: Any) -> np.ndarray | pd.Categorical:
    values = (Y.toarray() if sparse.issparse(Y) else Y).ravel()
    if values.dtype == object and all(getattr(cell, "size", 0) == 1 for cell in values):
        values = np.array([cell.item() for cell in values])
    if values.dtype.kind == "U":
        return pd.Categorical(np.char.strip(values))
    if values.dtype.kind not in "biuf":
        raise ValueError("Y must hold real numbers or text")
    return values.astype(np.float64 if values.dtype.kind == "f" else np.int64)
