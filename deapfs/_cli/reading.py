"""The options that say how to read a table. Their names are the keywords of `datasets.load`."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import click

_Command = Callable[..., None]

_ROLE_OPTIONS: dict[str, dict[str, Any]] = {
    "--target": {
        "metavar": "COLUMNS",
        "multiple": True,
        "help": "The column to predict, or several.  [default: the last]",
    },
    "--drop": {"metavar": "COLUMNS", "multiple": True, "help": "Columns that are not features."},
    "--groups": {
        "metavar": "COLUMN",
        "help": "Rows that share a value here stay on one side of every split.",
    },
    "--nominal": {
        "metavar": "COLUMNS",
        "multiple": True,
        "help": "Columns of labels, even if they look like numbers.",
    },
}
_LAYOUT_OPTIONS: dict[str, dict[str, Any]] = {
    "--labels": {"metavar": "FILE", "help": "A second file, which holds the target."},
    "--transpose": {"is_flag": True, "help": "Samples are columns, and features are rows."},
    "--missing": {"metavar": "TEXT", "multiple": True, "help": "Another mark of a missing value."},
    "--header/--no-header": {"default": None, "help": "Whether the first row holds names."},
    "--skip-rows": {"type": int, "metavar": "N", "help": "Lines above the table."},
    "--separator": {"metavar": "CHAR", "help": "One character, 'tab' or 'space'."},
    "--decimal": {"metavar": "CHAR", "help": "The decimal mark, '.' or ','."},
    "--thousands": {"metavar": "CHAR", "help": "The mark between groups of digits."},
    "--encoding": {"metavar": "NAME", "help": "Such as cp1252 or utf-16.  [default: utf-8]"},
    "--sheet": {"metavar": "NAME", "help": "The sheet of a workbook.  [default: the first]"},
    "--variables": {"metavar": "X,Y", "help": "The matrix and the labels of a MATLAB file."},
}
ROLES = [flag.removeprefix("--") for flag in _ROLE_OPTIONS]

positive_option = click.option(
    "--positive",
    metavar="LABEL",
    help="The class that f1, precision and recall are about.  [default: 1, or the last in order]",
)

time_option = click.option(
    "--time",
    metavar="COLUMN",
    help="Dates or numbers that order the rows. Every split then tests on later rows.",
)


def reading_options(command: _Command) -> _Command:
    return _with_options(command, _ROLE_OPTIONS | _LAYOUT_OPTIONS)


def layout_options(command: _Command) -> _Command:
    return _with_options(command, _LAYOUT_OPTIONS)


def _with_options(command: _Command, options: dict[str, dict[str, Any]]) -> _Command:
    for flag, settings in reversed(options.items()):
        command = click.option(flag, **settings)(command)
    return command


def input_files(sources: Iterable[str], options: dict[str, Any]) -> list[Path]:
    """List the files that reading `sources` opens."""
    from deapfs.datasets._load import locate

    labels = options["labels"] and Path(options["labels"]).expanduser()
    return [path for path in (*(locate(source)[1] for source in sources), labels) if path]
