"""The HTML report of a study."""

import os
import warnings
from typing import Any

import pandas as pd

from deapfs import stats
from deapfs.plots import _page, _style
from deapfs.plots._frequency import frequency
from deapfs.plots._progress import convergence, subset_size
from deapfs.plots._ranks import critical_difference
from deapfs.plots._scores import boxplot, front
from deapfs.stats._results import TOO_FEW

_BANDS = "Lines are medians over the runs; bands span the quartiles."


def study_report(
    study: Any, path: str | os.PathLike[str], title: str | None, reference: str | None
) -> None:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", message=TOO_FEW)  # The page says so itself.
        _write(study, path, title, reference)


def _write(
    study: Any, path: str | os.PathLike[str], title: str | None, reference: str | None
) -> None:
    results = study.results
    if results.empty:
        raise ValueError("The study has no finished run to report.")
    reference = results["algorithm"].iloc[0] if reference is None else reference
    marks = stats.pairwise(results, reference)
    datasets = list(results["dataset"].unique())
    digits = _page.score_decimals(
        results.groupby("dataset")["test_score"].mean().abs().nsmallest(1)
    )
    scores = stats.table(results, reference=reference, digits=digits, bold=True)
    sizes = stats.table(results, "n_selected", reference=reference, digits=1, bold=True)
    recipes = {label: text for name in datasets for label, text in study.describe(name).items()}
    _page.write_page(
        "study.html",
        path,
        title=title or "Comparison of feature selectors",
        settings=study.settings,
        reference=reference,
        interrupted=study.interrupted,
        fewest_runs=stats.summary(results)["runs"].min(),
        failures=_page.table(study.failures.drop(columns="traceback")),
        scores=_page.table(_upright(scores)),
        sizes=_page.table(_upright(sizes)),
        ranks=_ranks(results),
        datasets=[_section(study, dataset, marks) for dataset in datasets],
        recipes=recipes,
    )


def _upright(table: pd.DataFrame) -> pd.DataFrame:
    """Turn the table so that its longer side runs down the page."""
    if table.shape[1] > table.shape[0]:
        return table.T.rename_axis("algorithm")
    return table.rename_axis("data set")


def _ranks(results: pd.DataFrame) -> dict[str, Any] | None:
    try:
        test = stats.friedman(results)
    except ValueError:  # Too few algorithms or blocks to rank.
        return None
    blocks = "data sets" if results["dataset"].nunique() > 1 else "runs"
    caption = (
        f"Mean ranks of the held-out score over {test.n_blocks} {blocks}. A bar joins algorithms "
        "that the Friedman test, with Holm's correction, cannot tell apart at 5%."
    )
    size = (8.5, _style.height_for(len(test.ranks)))
    pairs = test.pairs.drop(columns="significant")
    pairs.columns = ["better", "worse", "gap in mean rank", "p", "p after Holm"]
    return {
        "picture": _page.picture(caption, critical_difference, results, size=size),
        "pairs": _page.table(pairs, {"gap in mean rank": ".2f", "p": ".2g", "p after Holm": ".2g"}),
    }


def _section(study: Any, dataset: str, marks: pd.DataFrame) -> dict[str, Any]:
    results = study.results[study.results["dataset"] == dataset]
    n_features = results["n_features"].iloc[0]
    rows = stats.summary(results).merge(marks, how="left", on=["dataset", "algorithm"])
    rows["stability"] = [
        stats.stability(study.supports(dataset, name)) for name in rows["algorithm"]
    ]
    score = f".{_page.score_decimals(rows['mean'])}f"
    columns = {
        "algorithm": ("algorithm", ""),
        "runs": ("runs", ""),
        "mean": ("held out", score),
        "std": ("std", score),
        "best": ("best", score),
        "worst": ("worst", score),
        "mark": ("mark", ""),
        "p_value": ("p", ".2g"),
        "search_score": ("in search (optimistic)", score),
        "n_selected": ("features", ".1f"),
        "stability": ("stability", "z.2f"),
        "seconds": ("seconds", ".2f"),
    }
    rows = rows[list(columns)].set_axis([heading for heading, _ in columns.values()], axis=1)

    size = (6.4, max(3.8, _style.height_for(len(rows) + 3)))
    plots: list[tuple[str, Any]] = [
        ("Held-out scores. Each dot is a run.", boxplot),
        ("Score against size. Large markers are means; a line joins the unbeaten ones.", front),
    ]
    if results["n_evals"].notna().any():
        plots += [
            (f"Convergence. {_BANDS} Fitness depends on the size weight.", convergence),
            (f"Subset size during the search. {_BANDS}", subset_size),
        ]
    pictures = [_page.picture(caption, plot, study, dataset, size=size) for caption, plot in plots]
    size = (6.4, _style.height_for(min(20, n_features) + 2))
    pictures.append(_page.picture("Selection frequency.", frequency, study, dataset, size=size))
    return {
        "name": dataset,
        "n_features": n_features,
        "score": study.settings["scores"][dataset],
        "table": _page.table(rows, dict(columns.values())),
        "pictures": pictures,
    }
