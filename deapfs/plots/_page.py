"""Turning tables and plots into one self-contained HTML page."""

import base64
import html
import io
import os
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib import rc_context
from matplotlib.figure import Figure
from pandas.api.types import is_numeric_dtype

from deapfs.stats._cells import Markup, cell_text, has_cells, lined_up
from deapfs.stats._export import flatten

# Text stays text, so the browser draws the scripts that matplotlib's font lacks.
_SVG: Any = {
    "svg.fonttype": "none",
    "svg.hashsalt": "deapfs",
    "text.usetex": False,
    "font.size": 10,
}
_HTML = Markup(
    signs=lambda text: text.replace("-", "&minus;"),
    bold="<strong>{}</strong>".format,
    gap=lambda text: f'<span class="gap">{text.replace("-", "&minus;")}</span>',
)


@dataclass(frozen=True)
class Picture:
    source: str
    caption: str


@dataclass(frozen=True)
class PageTable:
    """The headings are text, and the rows are HTML."""

    headings: list[str]
    rows: list[list[str]]
    numeric: list[bool]


def picture(
    caption: str, plot: Callable[..., Any], *arguments: Any, size: tuple[float, float] = (6.4, 3.8)
) -> Picture:
    image = io.BytesIO()
    with rc_context(_SVG), warnings.catch_warnings():
        warnings.filterwarnings("ignore", message="Glyph .* missing from")
        figure = Figure(figsize=size, layout="constrained")
        plot(*arguments, ax=figure.add_subplot())
        figure.savefig(image, format="svg", dpi=150, metadata={"Date": None, "Creator": None})
    encoded = base64.b64encode(image.getvalue()).decode()
    return Picture(f"data:image/svg+xml;base64,{encoded}", caption)


def table(frame: pd.DataFrame, formats: dict[str, str] | None = None) -> PageTable:
    frame = flatten(frame)
    columns, numeric = [], []
    for heading, column in frame.items():
        spec = (formats or {}).get(heading)
        texts = [
            format(value, spec) if spec and pd.notna(value) else cell_text(value)
            for value in column
        ]
        columns.append(lined_up(texts, _HTML, html.escape))
        numeric.append(is_numeric_dtype(column) or has_cells(column))
    return PageTable(list(frame.columns), list(map(list, zip(*columns, strict=True))), numeric)


def score_decimals(scores: pd.Series) -> int:
    """Return the decimal places that show about three digits of these scores."""
    largest = scores.abs().max()
    exponent = int(f"{largest:e}".partition("e")[2]) if largest > 0 else 0
    return max(0, 2 - exponent) if exponent else 3


def write_page(template: str, path: str | os.PathLike[str], **content: Any) -> None:
    environment = Environment(
        loader=PackageLoader("deapfs.plots", "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    page = environment.get_template(template).render(content)
    target = Path(path).expanduser()
    target.parent.mkdir(parents=True, exist_ok=True)
    target.write_text(page, encoding="utf-8", errors="replace")
