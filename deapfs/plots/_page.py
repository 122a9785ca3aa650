"""Turning tables and plots into one self-contained HTML page."""

import base64
import html
import io
import os
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib import rc_context
from matplotlib.figure import Figure
from pandas.api.types import is_numeric_dtype

from deapfs import plots
from deapfs.plots import _style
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


def picture(
    plot: Callable[..., Any],
    *arguments: Any,
    width: float = 6.4,
    height: float = 3.8,
    **options: Any,
) -> str:
    """Return the address of an image that holds the plot itself."""
    image = io.BytesIO()
    with rc_context(_SVG), warnings.catch_warnings():
        warnings.filterwarnings("ignore", message="Glyph .* missing from")
        figure = Figure(figsize=(width, height), layout="constrained")
        plot(*arguments, ax=figure.add_subplot(), **options)
        figure.savefig(image, format="svg", dpi=150, metadata={"Date": None, "Creator": None})
    return f"data:image/svg+xml;base64,{base64.b64encode(image.getvalue()).decode()}"


def columns(frame: pd.DataFrame, formats: dict[str, str]) -> Iterator[tuple[str, bool, list[str]]]:
    """Yield each column's heading, whether it holds numbers, and its cells as HTML."""
    for heading, column in flatten(frame).items():
        spec = formats.get(str(heading))
        texts = [format(x, spec) if spec and pd.notna(x) else cell_text(x) for x in column]
        is_numeric = is_numeric_dtype(column) or has_cells(column)
        yield str(heading), is_numeric, lined_up(texts, _HTML, html.escape)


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
    environment.globals.update(plots=plots, style=_style, picture=picture, columns=columns)
    page = environment.get_template(template).render(content)
    target = Path(path).expanduser()
    target.parent.mkdir(parents=True, exist_ok=True)
    target.write_text(page, encoding="utf-8", errors="replace")
