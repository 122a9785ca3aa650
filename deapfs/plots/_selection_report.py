"""The HTML report of one selection."""

import os
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from deapfs._core.describe import describe
from deapfs.plots import _page, _style
from deapfs.plots._history import FeatureHistory, feature_history, history_height
from deapfs.plots._progress import convergence, subset_size
from deapfs.plots._scores import front

_MOST_NAMES_PER_ROW = 12


def selection_report(
    selector: Any,
    path: str | os.PathLike[str],
    *,
    title: str | None = None,
    history: FeatureHistory | None = None,
    held_out: Mapping[str, float] | None = None,
) -> None:
    """Write what a selector chose, and how, as one self-contained HTML page.

    Parameters
    ----------
    selector : fitted FeatureSelector
        The selection to report.
    path : path
        The file to write.
    title : str, optional
        The page's heading.
    history : FeatureHistory, optional
        The fit's callback, for the plot of features over generations.
    held_out : mapping from label to score, optional
        Scores on unseen rows, to show beside the search's own.
    """
    if not _style.is_selector(selector):
        raise TypeError(f"selector must be a FeatureSelector, not {type(selector).__name__}.")
    support = selector.get_support()
    names = np.asarray(
        getattr(selector, "feature_names_in_", [f"x{index}" for index in range(len(support))])
    )
    pictures = [
        _page.picture("The best score seen at each size.", front, selector),
        _page.picture(
            "Convergence. Fitness rewards both score and small size.", convergence, selector
        ),
        _page.picture("Subset size during the search.", subset_size, selector),
    ]
    if history is not None and history.generations:
        size = (6.4, history_height(len(names)))
        caption = "Features over the generations."
        pictures.append(_page.picture(caption, feature_history, history, names, size=size))
    digits = _page.score_decimals(selector.front_["score"]) + 1
    _page.write_page(
        "selection.html",
        path,
        title=title or "Feature selection",
        selector=selector,
        selected=names[support].tolist(),
        n_features=len(support),
        score=f"{selector.best_score_:.{digits}f}",
        held_out={label: f"{score:.{digits}f}" for label, score in (held_out or {}).items()},
        scoring=getattr(selector.scoring, "__name__", selector.scoring),
        pictures=pictures,
        front=_page.table(_front(selector.front_, names), {"score (optimistic)": f".{digits}f"}),
        recipe=describe(selector.toolbox_),
    )


def _front(points: pd.DataFrame, names: np.ndarray) -> pd.DataFrame:
    rows = []
    for point in points.sort_values("n_selected").itertuples():
        chosen = names[np.asarray(point.support)].tolist()
        rest = len(chosen) - _MOST_NAMES_PER_ROW
        listed = ", ".join(chosen[:_MOST_NAMES_PER_ROW]) + (
            f" and {rest:,} more" if rest > 0 else ""
        )
        rows.append((point.n_selected, point.score, listed))
    return pd.DataFrame(rows, columns=["size", "score (optimistic)", "features"])
