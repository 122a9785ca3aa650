"""The one public loader."""

import os
from collections.abc import Iterable
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from deapfs.datasets import _named
from deapfs.datasets._dataset import Dataset, assemble
from deapfs.datasets._files import read_file, refuse_options, stem
from deapfs.datasets._table import Options, option


def load(
    source: str | os.PathLike[str],
    *,
    target: str | int | None = None,
    drop: str | int | Iterable[str | int] = (),
    groups: str | int | None = None,
    nominal: str | int | Iterable[str | int] = (),
    missing: str | Iterable[str] = (),
    header: bool | None = None,
    skip_rows: int | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    thousands: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
) -> Dataset:
    """Load a data set by name, or a table from a file.

    Columns are given by name, or by position from 0. A column without a name is called ``f1``,
    ``f2``, ... by its place.

    Parameters
    ----------
    source : str or path
        One of `names`, or a file: delimited text, ARFF, KEEL, ``.xlsx``, ``.parquet`` or
        ``.mat``, plain or packed as ``.gz``, ``.bz2``, ``.xz`` or ``.zip``. An existing file
        goes before a name.
    target : str or int, optional
        The column to predict. By default the one that the source declares, else the last
        that is neither dropped nor the groups.
    drop : column or iterable of columns
        Columns that are not features. Patterns such as ``"label_*"`` work, and spare a
        `target` or `groups` given by name.
    groups : str or int, optional
        A column, such as the patient, whose equal values mark rows that belong together.
    nominal : column or iterable of columns
        Columns, or patterns, that hold labels even if those look like numbers.
    missing : str or iterable of str
        Cells that mark a missing value, beside an empty one, ``?`` and, among numbers, ``NA``
        and the like.
    header : bool, optional
        Whether the first row holds names. By default it is compared with the rows below.
    skip_rows : int, optional
        The number of lines above the table. By default a title is skipped with a warning.
    separator : str, optional
        One character, ``"tab"``, or ``"space"`` for runs of blanks. By default it is detected.
    decimal : {".", ","}, optional
        The decimal mark. By default it is detected, where the numbers leave no doubt.
    thousands : str, optional
        The mark between groups of digits.
    encoding : str, optional
        The encoding of a text file. By default UTF-8.
    sheet : str, optional
        The sheet of a workbook. By default the first visible one that holds a table.

    Returns
    -------
    Dataset

    Raises
    ------
    ValueError
        If the contents are malformed, ambiguous or too large. The message names the place,
        and the option that settles it.
    OSError
        If the source cannot be found, opened or fetched.

    Examples
    --------
    >>> from deapfs import datasets
    >>> wine = datasets.load("wine", drop="proline")
    >>> wine.X.shape, wine.y.nunique()
    ((178, 12), 3)
    """
    markers = tuple(str(marker).strip() for marker in _several(missing))
    options = Options(header, skip_rows, separator, decimal, thousands, markers, encoding, sheet)
    _check(options)
    name, path = locate(source)
    try:
        if path is None:
            refuse_options(options, "data sets that are not read from a file")
        table = _named.read_named(name) if path is None else read_file(path, options)
        return assemble(
            name,
            table,
            options,
            target=target,
            groups=groups,
            drop=_several(drop),
            nominal=_several(nominal),
        )
    except ValueError as error:
        raise ValueError(f"{path or name}: {error}") from error.__cause__


def _several(value: Any) -> list[Any]:
    return [value] if isinstance(value, str | int | float) else list(value)


def _check(options: Options) -> None:
    if options.header not in (None, True, False) or type(options.header) is int:
        raise ValueError(f"header must be True, False or None, not {options.header!r}")
    if options.decimal not in (None, ".", ","):
        raise ValueError(f"{option('decimal')} must be '.' or ','")
    mark = options.thousands
    if mark is not None and (len(mark) != 1 or mark.isalnum() or mark == options.decimal):
        raise ValueError(f"{option('thousands')} must be one mark, other than the decimal mark")
    if options.skip_rows is not None and options.skip_rows < 0:
        raise ValueError(f"{option('skip_rows')} cannot be negative")


def locate(source: str | os.PathLike[str]) -> tuple[str, Path | None]:
    """Return the data set's name, and its file if it has one."""
    path = Path(os.path.expanduser(source))
    if path.exists() and not path.is_dir():
        return stem(path), path
    name = _named.canonical(os.fspath(source))
    if isinstance(source, str) and _named.is_known(name):
        return name, _named.local_file(name)
    if path.is_dir():
        raise IsADirectoryError(f"{path} is a folder; name a file or a data set")
    if path.suffix or len(path.parts) > 1 or not isinstance(source, str):
        raise FileNotFoundError(f"there is no file {os.fspath(source)}")
    known = _named.names()
    close = get_close_matches(name, known, n=1)
    hint = f"Did you mean {close[0]}?" if close else f"The data sets are {', '.join(known)}"
    raise FileNotFoundError(f"there is no file or data set {source!r}. {hint}")
