"""Tables of means."""

from typing import Any

import pandas as pd

from deapfs.stats._pairwise import Test, pairwise, win_draw_loss
from deapfs.stats._results import sign_of, tidy


def summary(
    results: Any, measure: str = "test_score", *, greater_is_better: bool | None = None
) -> pd.DataFrame:
    """Describe each algorithm's runs on each data set.

    Parameters
    ----------
    results : Study or DataFrame
        See `deapfs.stats`.
    measure : str
        The column to describe.
    greater_is_better : bool, optional
        By default True, except for ``n_selected``, ``n_evals`` and ``seconds``.

    Returns
    -------
    DataFrame
        ``dataset``, ``algorithm``, ``runs``; the measure's ``mean``, ``std`` (of the sample),
        ``best`` and ``worst``; and the means of ``search_score``, ``n_selected`` and
        ``seconds``, where the results have them.
    """
    frame = tidy(results, measure)
    best, worst = ("max", "min")[:: sign_of(measure, greater_is_better)]
    statistics = {"runs": "size", "mean": "mean", "std": "std", "best": best, "worst": worst}
    columns = {name: (measure, statistic) for name, statistic in statistics.items()}
    for other in ("search_score", "n_selected", "seconds"):
        if other != measure and other in frame:
            columns[other] = (other, "mean")
    return frame.groupby(["dataset", "algorithm"], sort=False).agg(**columns).reset_index()


def table(
    results: Any,
    measure: str = "test_score",
    *,
    reference: Any = None,
    test: Test = "wilcoxon",
    alpha: float = 0.05,
    greater_is_better: bool | None = None,
    digits: int = 3,
    percent: bool = False,
) -> pd.DataFrame:
    """Lay results out as papers do: a row per data set and a column per algorithm.

    Parameters
    ----------
    results, measure, test, alpha, greater_is_better
        As in `pairwise`.
    reference : str, optional
        Add the marks of `pairwise` against this algorithm, and its win/draw/loss as a last row.
    digits : int
        Decimal places.
    percent : bool
        Multiply by 100.

    Returns
    -------
    DataFrame
        Cells of text, such as ``0.803 ± 0.026 +``, ready for `export`.
    """
    scale = 100 if percent else 1
    rows: dict[Any, dict[Any, str]] = {}
    for row in summary(results, measure).itertuples():
        spread = f" ± {scale * row.std:.{digits}f}" if row.runs > 1 else ""
        rows.setdefault(row.dataset, {})[row.algorithm] = f"{scale * row.mean:.{digits}f}{spread}"
    totals = []
    if reference is not None:
        marks = pairwise(
            results, reference, measure, test=test, alpha=alpha, greater_is_better=greater_is_better
        )
        for row in marks.itertuples():
            rows[row.dataset][row.algorithm] += f" {row.mark}"
        counts = win_draw_loss(marks).itertuples()
        totals = [{row.algorithm: f"{row.win}/{row.draw}/{row.loss}" for row in counts}]
    index = pd.Index([*rows, *["win/draw/loss"] * len(totals)], name="dataset")
    return pd.DataFrame([*rows.values(), *totals], index=index).fillna("")
