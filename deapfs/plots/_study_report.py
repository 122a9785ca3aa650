"""The HTML report of a study."""

import os
from collections.abc import Iterator
from functools import partial
from typing import Any

import pandas as pd

from deapfs import stats
from deapfs.plots import _page, _style
from deapfs.plots._attainment import attainment
from deapfs.plots._frequency import frequency
from deapfs.plots._progress import convergence, subset_size, unlike_terms
from deapfs.plots._ranks import critical_difference
from deapfs.plots._scores import boxplot, front
from deapfs.plots._sensitivity import sensitivity
from deapfs.stats._results import check_reference, tidy
from deapfs.stats._summary import marked_summary

_BANDS = "Lines are medians over the runs; bands span the quartiles."
_MEASURES = {
    "test_score": ("Held-out score", ""),
    "n_selected": ("Features selected", "Here, better means fewer."),
    "test_hv": (
        "Held-out hypervolume",
        "The share of the square of (share of features, error) that a run's front beats, when "
        "its subsets are scored on held-out rows. More is better.",
    ),
    "test_igd": (
        "Held-out IGD",
        "The mean distance from the best points that any run found to the nearest of a run's "
        "front. Less is better.",
    ),
    "search_hv": ("Hypervolume in the search", "On the rows that chose the fronts: optimistic."),
    "search_igd": ("IGD in the search", "Less is better."),
}
_RANKED = ("test_score", "test_hv")


def study_report(
    study: Any, path: str | os.PathLike[str], title: str | None, reference: str | None
) -> None:
    results = study.results
    if results.empty:
        raise ValueError("The study has no finished run to report.")
    reference = results["algorithm"].iloc[0] if reference is None else reference
    check_reference(results, reference)
    datasets = list(results["dataset"].unique())
    measures = _MEASURES | {
        name: (f"Held-out {name.removeprefix('test_')}", "") for name in study.settings["metrics"]
    }
    tables = {
        name: {"title": heading, "note": note, "table": _overview(results, name, reference)}
        for name, (heading, note) in measures.items()
        if name in results and results[name].notna().any()
    }
    described = pd.DataFrame({name: study.describe(name) for name in datasets})
    recipes = {
        label if texts.nunique() == 1 else f"{label} on {name}": text
        for label, texts in described.iterrows()
        for name, text in texts.dropna().items()
    }
    _page.write_page(
        "study.html",
        path,
        title=title or "Comparison of feature selectors",
        settings=study.settings,
        reference=reference,
        interrupted=study.interrupted,
        fewest_runs=stats.summary(results)["runs"].min(),
        failures=_page.table(study.failures.drop(columns="traceback")),
        scores=tables.pop("test_score")["table"],
        tables=tables.values(),
        ranks=[found for name in _RANKED if name in results and (found := _ranks(results, name))],
        datasets=[_section(study, dataset, reference) for dataset in datasets],
        recipes=recipes,
    )


def _overview(results: pd.DataFrame, measure: str, reference: str) -> _page.PageTable:
    known = tidy(results, measure)
    smallest = known.groupby("dataset")[measure].mean().abs().nsmallest(1)
    table = stats.table(
        known,
        measure,
        reference=reference if (known["algorithm"] == reference).any() else None,
        digits=1 if measure == "n_selected" else _page.score_decimals(smallest),
        bold=True,
    )
    return _page.table(_upright(table))


def _upright(table: pd.DataFrame) -> pd.DataFrame:
    """Turn the table so that its longer side runs down the page."""
    if table.shape[1] > table.shape[0]:
        return table.T.rename_axis("algorithm")
    return table.rename_axis("data set")


def _ranks(results: pd.DataFrame, measure: str) -> dict[str, Any] | None:
    try:
        test = stats.friedman(results, measure)
    except ValueError:  # Too few algorithms or blocks to rank.
        return None
    blocks = "data sets" if results["dataset"].nunique() > 1 else "runs"
    caption = (
        f"Mean ranks of the {_style.measure_label(measure)} over {test.n_blocks} {blocks}. A bar "
        "joins algorithms that the Friedman test, with Holm's correction, cannot tell apart at 5%."
    )
    if test.critical_difference >= len(test.ranks) - 1:
        caption += f" With so few {blocks}, it could not tell any apart."
    size = (8.5, _style.height_for(len(test.ranks)))
    pairs = test.pairs.drop(columns="significant")
    pairs.columns = ["better", "worse", "gap in mean rank", "p", "p after Holm"]
    diagram = partial(critical_difference, measure=measure)
    return {
        "picture": _page.picture(caption, diagram, results, size=size),
        "pairs": _page.table(pairs, {"gap in mean rank": ".2f", "p": ".2g", "p after Holm": ".2g"}),
    }


def _section(study: Any, dataset: str, reference: str) -> dict[str, Any]:
    results = study.results[study.results["dataset"] == dataset]
    n_features = results["n_features"].iloc[0]
    rows = marked_summary(results, reference)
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
        "n_fits": ("fits", ",.0f"),
        "seconds": ("seconds", ".2f"),
        "cpu_seconds": ("CPU seconds", ".2f"),
    }
    rows = rows[list(columns)].set_axis([heading for heading, _ in columns.values()], axis=1)

    size = (6.4, max(3.8, _style.height_for(len(rows) + 3)))
    pictures = [
        _page.picture(caption, partial(plot, study, dataset=dataset), size=size)
        for caption, plot in _plots(study, dataset, results)
    ]
    size = (6.4, _style.height_for(min(20, n_features) + 2))
    pictures.append(_page.picture("Selection frequency.", frequency, study, dataset, size=size))
    return {
        "name": dataset,
        "n_features": n_features,
        "score": study.settings["scores"][dataset],
        "table": _page.table(rows, dict(columns.values())),
        "pictures": pictures,
    }


def _plots(study: Any, dataset: str, results: pd.DataFrame) -> Iterator[tuple[str, Any]]:
    """Yield a caption and a plot for everything that was recorded on this data set."""
    yield "Held-out scores. Each dot is a run.", boxplot
    yield "Score against size. Large markers are means; a line joins the unbeaten ones.", front
    if "test_hv" in results and results["test_hv"].notna().any():
        caption = f"The best held-out score among a front's members, which flatters it. {_BANDS}"
        yield caption, attainment
        yield f"The fronts, in the search. {_BANDS}", partial(attainment, measure="search_score")
    for name in study.settings["swept"]:
        if results[name].notna().any():
            caption = f"Sensitivity to {name}: the mean, and one standard error to each side."
            yield caption, partial(sensitivity, parameter=name)
    curves = study.curves[study.curves["dataset"] == dataset].dropna(axis="columns", how="all")
    for measure in ("best_fitness", "best_score"):
        if measure in curves and not unlike_terms(study, dataset, measure):
            yield f"Convergence. {_BANDS}", partial(convergence, measure=measure)
            break
    if "mean_size" in curves:
        yield f"Subset size during the search. {_BANDS}", subset_size
    if "diversity" in curves:
        caption = f"Diversity: the share of bits in which two members differ. {_BANDS}"
        yield caption, partial(convergence, measure="diversity")
