"""Unpack a file and hand it to the reader of its format."""

import bz2
import gzip
import lzma
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import fields
from pathlib import Path, PurePath
from typing import IO, Any

from deapfs.datasets._arff import is_arff, read_arff
from deapfs.datasets._binary import read_excel, read_parquet
from deapfs.datasets._delimited import read_delimited
from deapfs.datasets._libsvm import is_libsvm, read_libsvm
from deapfs.datasets._matlab import read_matlab
from deapfs.datasets._table import (
    Options,
    RawTable,
    check_bytes,
    decoding,
    option,
    some,
)

_GRID_OPTIONS = ("header", "skip_rows", "decimal", "thousands", "missing", "transpose")
_BINARY_READERS = {
    ".xlsx": (read_excel, (*_GRID_OPTIONS, "sheet")),
    ".xlsm": (read_excel, (*_GRID_OPTIONS, "sheet")),
    ".parquet": (read_parquet, ("transpose",)),
    ".pq": (read_parquet, ("transpose",)),
    ".mat": (read_matlab, ("transpose",)),
}
_UNPACKERS: dict[str, Callable[[Path], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
}
_PICKLES = {".pkl", ".pickle", ".joblib"}
_NOT_READ = {".xls", ".xlsb", ".ods", ".npy", ".npz", ".h5", ".json", ".jsonl", ".tar", ".z"}


def stem(path: Path) -> str:
    """Return the file's name without the suffixes of its format and compression."""
    return path.with_suffix("").stem if path.suffix.lower() in {*_UNPACKERS, ".zip"} else path.stem


def read_file(path: Path, options: Options) -> RawTable:
    suffix, data = _unpack(path)
    if suffix in _PICKLES:
        raise ValueError("pickles can run code and are never read; save it as CSV or Parquet")
    if suffix in _NOT_READ:
        raise ValueError(f"{suffix} files are not read; save it as CSV, .xlsx or Parquet")
    if not data:
        raise ValueError("the file is empty")
    if suffix in _BINARY_READERS:
        read, applicable = _BINARY_READERS[suffix]
        refuse_options(options, f"{suffix} files", but=applicable)
        return read(data, options)
    text = _decode(data, options.encoding or "utf-8")
    del data
    if suffix == ".arff" or is_arff(text):
        refuse_options(options, "ARFF and KEEL files", but=("encoding",))
        return read_arff(text)
    if options.separator is None and is_libsvm(text):
        refuse_options(options, "LIBSVM files", but=("encoding",))
        return read_libsvm(text)
    refuse_options(options, "text files", but=(*_GRID_OPTIONS, "separator", "encoding"))
    return read_delimited(text, options)


def refuse_options(options: Options, kind: str, but: tuple[str, ...] = ()) -> None:
    if options.is_labels:
        return  # Its options were given for the data, and apply where they can.
    for field in fields(options):
        if field.name not in but and getattr(options, field.name) != field.default:
            raise ValueError(f"{option(field.name)} does not apply to {kind}")


def _unpack(path: Path) -> tuple[str, bytes]:
    """Return the suffix that tells the format, and the contents."""
    check_bytes(path.stat().st_size)
    chunks: list[bytes] = []
    size = 0
    with _opened(path) as (name, stream):
        while True:
            with decoding(f"a {path.suffix} file"):
                chunk = stream.read(2**24)
            if not chunk:
                return PurePath(name).suffix.lower(), b"".join(chunks)
            size += len(chunk)
            check_bytes(size)
            chunks.append(chunk)


@contextmanager
def _opened(path: Path) -> Iterator[tuple[str, IO[bytes]]]:
    suffix = path.suffix.lower()
    if suffix in _UNPACKERS:
        with _UNPACKERS[suffix](path) as stream:
            yield path.stem, stream
        return
    with path.open("rb") as file:
        if suffix != ".zip":
            yield path.name, file
            return
        with decoding("a .zip file"):
            archive = zipfile.ZipFile(file)
            members = [
                name
                for name in archive.namelist()
                if not name.endswith("/") and not name.startswith("__MACOSX/")
            ]
        if len(members) != 1:
            raise ValueError(f"an archive must hold one file, not {len(members)}: {some(members)}")
        check_bytes(archive.getinfo(members[0]).file_size)
        with decoding("a .zip file"):
            member = archive.open(members[0])
        with archive, member:
            yield members[0], member


def _decode(data: bytes, encoding: str) -> str:
    remedy = f"Name its encoding with {option('encoding')}, such as cp1252 or utf-16"
    try:
        text = data.decode(encoding)
    except LookupError:
        raise ValueError(f"{option('encoding', encoding)} is not a known encoding") from None
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise ValueError(f"line {line} is not {encoding} text. {remedy}") from None
    if "\0" in text:
        raise ValueError(f"it holds zero bytes, so it is not {encoding} text. {remedy}")
    return text.removeprefix("\ufeff")
