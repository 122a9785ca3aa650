"""Tables as Markdown, LaTeX and CSV, in which users' names stay text."""

import csv
import io
import os
import re
from collections.abc import Callable
from numbers import Real
from pathlib import Path
from typing import Any, Literal

import pandas as pd
from pandas.api.types import is_bool_dtype, is_numeric_dtype, is_scalar

from deapfs._core.text import runs_as_formula

SUFFIXES = {".md": "markdown", ".tex": "latex", ".csv": "csv"}


# An underscore inside a word is plain text in Markdown.
_MARKDOWN_SPECIALS = re.compile(r"[\\`*\[\]<>|$&~]|(?<![^\W_])_|_(?![^\W_])")
_LATEX_SPECIALS = str.maketrans(
    {
        **{character: f"\\{character}" for character in "&%$#_{}"},
        # After the \\ that ends a row, these two would be read as its arguments.
        "[": "{[}",
        "*": "{*}",
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "±": r"$\pm$",
    }
)


def export(
    table: pd.DataFrame | pd.Series,
    to: Literal["markdown", "latex", "csv"] | str | os.PathLike[str] = "markdown",
    *,
    digits: int = 4,
) -> str:
    """Write a table as Markdown, LaTeX or CSV.

    Characters that the format would interpret are escaped. In CSV, text that a spreadsheet
    would run as a formula gains a leading apostrophe. LaTeX needs the ``booktabs`` package.

    Parameters
    ----------
    table : DataFrame or Series
        Its index is written too, if it has a name or is not made of integers.
    to : {"markdown", "latex", "csv"} or path
        A format, or a file to write that ends in ``.md``, ``.tex`` or ``.csv``.
    digits : int
        Significant digits in Markdown and LaTeX. CSV keeps them all.

    Returns
    -------
    str
        The text.

    Examples
    --------
    >>> print(export(pd.DataFrame({"name": ["<b>"], "mean": [0.80317]})), end="")
    | name | mean |
    | --- | ---: |
    | \\<b\\> | 0.8032 |
    """
    if not isinstance(table, pd.DataFrame | pd.Series):
        raise TypeError(f"table must be a data frame, not {type(table).__name__}.")
    path = None if to in _WRITERS else Path(to)
    if path is not None and path.suffix.lower() not in SUFFIXES:
        raise ValueError(
            f"Cannot export to {str(to)!r}. Give one of {', '.join(_WRITERS)}, "
            f"or a file that ends in {', '.join(SUFFIXES)}."
        )
    writer = _WRITERS[str(to) if path is None else SUFFIXES[path.suffix.lower()]]
    text = writer(flatten(table), digits)
    if path is not None:
        path.write_text(text, encoding="utf-8", newline="")
    return text


def flatten(table: pd.DataFrame | pd.Series) -> pd.DataFrame:
    """Turn a meaningful index into columns, and every heading into one string."""
    frame = table.to_frame() if isinstance(table, pd.Series) else table
    if any(frame.index.names) or not is_numeric_dtype(frame.index):
        frame = frame.reset_index(allow_duplicates=True)
    headings = [
        " ".join(map(str, name)).strip() if isinstance(name, tuple) else str(name)
        for name in frame.columns
    ]
    return frame.set_axis(headings, axis="columns")


def cell_text(value: Any, digits: int = 4) -> str:
    if is_scalar(value) and pd.isna(value):
        return ""
    if isinstance(value, Real) and not isinstance(value, int):
        number = float(value)
        return f"{number:.0f}" if abs(number) >= 10 ** (digits - 1) else f"{number:.{digits}g}"
    return " ".join(str(value).splitlines())


def _lines(frame: pd.DataFrame, digits: int, escape: Callable[[str], str]) -> list[list[str]]:
    rows = [frame.columns, *frame.itertuples(index=False, name=None)]
    return [[escape(cell_text(value, digits)) for value in row] for row in rows]


def _right_aligned(frame: pd.DataFrame) -> list[bool]:
    return [is_numeric_dtype(dtype) and not is_bool_dtype(dtype) for dtype in frame.dtypes]


def _markdown(frame: pd.DataFrame, digits: int) -> str:
    heading, *body = _lines(frame, digits, lambda text: _MARKDOWN_SPECIALS.sub(r"\\\g<0>", text))
    rule = ["---:" if right else "---" for right in _right_aligned(frame)]
    return "".join(f"| {' | '.join(cells)} |\n" for cells in (heading, rule, *body))


def _latex(frame: pd.DataFrame, digits: int) -> str:
    lines = _lines(frame, digits, lambda text: text.translate(_LATEX_SPECIALS))
    heading, *body = (" & ".join(cells) + r" \\" for cells in lines)
    alignment = "".join("r" if right else "l" for right in _right_aligned(frame))
    opening = [rf"\begin{{tabular}}{{{alignment}}}", r"\toprule", heading, r"\midrule"]
    return "\n".join([*opening, *body, r"\bottomrule", r"\end{tabular}", ""])


def _csv(frame: pd.DataFrame, digits: int) -> str:
    text = io.StringIO()
    rows = [frame.columns, *frame.itertuples(index=False, name=None)]
    csv.writer(text).writerows([_csv_cell(value) for value in row] for row in rows)
    return text.getvalue()


def _csv_cell(value: Any) -> Any:
    if not isinstance(value, str):
        return "" if is_scalar(value) and pd.isna(value) else value
    return f"'{value}" if runs_as_formula(value) else value


_WRITERS = {"markdown": _markdown, "latex": _latex, "csv": _csv}
