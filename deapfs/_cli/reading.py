"""The options that say how to read a table. Their names are the keywords of `datasets.load`."""

from collections.abc import Callable
from typing import Any

import click

_OPTIONS: dict[str, dict[str, Any]] = {
    "--target": {"metavar": "COLUMN", "help": "The column to predict.  [default: the last]"},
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
    "--missing": {"metavar": "TEXT", "multiple": True, "help": "Another mark of a missing value."},
    "--header/--no-header": {"default": None, "help": "Whether the first row holds names."},
    "--skip-rows": {"type": int, "metavar": "N", "help": "Lines above the table."},
    "--separator": {"metavar": "CHAR", "help": "One character, 'tab' or 'space'."},
    "--decimal": {"metavar": "CHAR", "help": "The decimal mark, '.' or ','."},
    "--thousands": {"metavar": "CHAR", "help": "The mark between groups of digits."},
    "--encoding": {"metavar": "NAME", "help": "Such as cp1252 or utf-16.  [default: utf-8]"},
    "--sheet": {"metavar": "NAME", "help": "The sheet of a workbook.  [default: the first]"},
}


def reading_options(command: Callable[..., None]) -> Callable[..., None]:
    for flag, settings in reversed(_OPTIONS.items()):
        command = click.option(flag, **settings)(command)
    return command
