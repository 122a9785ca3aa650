"""Rerun Chu et al. (2020): a reconstruction of BSTABC-DCM, its seven rivals and ablations."""

import pandas as pd
from rerun import (
    ALL_FEATURES,
    HERE,
    claims_table,
    compare_options,
    fill_sections,
    in_order,
    parser_for,
    save_results,
)

from deapfs import algorithms, compare, operators, stats

DATASETS = [
    "coimbra",
    "retinopathy",
    "ionosphere",
    "pd_speech_averaged",
    "wisconsin",
    "glass",
    "lung",
    "seeds",
    "movement",
    "musk1",
]
PROPOSED = "BSTABC-DCM"
RIVALS = ["ABC", "GABC", "qABC", "PSO", "CLPSO", "GWO", "BSO"]
RANDOM = "random search"
WITHOUT_TRACKING, WITHOUT_MUTATION = "without tracking", "without mutation"
UNIT_BOUNDS = "on [0, 1]"
ORDER = [PROPOSED, *RIVALS, RANDOM, WITHOUT_TRACKING, WITHOUT_MUTATION, UNIT_BOUNDS, ALL_FEATURES]


def entrants() -> dict:
    untracked, unmutated = algorithms.bstabc_dcm(), algorithms.bstabc_dcm()
    untracked.register("forage", operators.mut_bee)
    unmutated.register("generation", algorithms.abc().generation)
    return {name: name for name in (PROPOSED, *RIVALS)} | {
        # As many evaluations as BSTABC-DCM, whose mutation costs one more in each generation.
        RANDOM: algorithms.random_search(size=10, generations=110),
        WITHOUT_TRACKING: untracked,
        WITHOUT_MUTATION: unmutated,
        UNIT_BOUNDS: algorithms.bstabc_dcm(preset="paper"),
    }


def sections(results: pd.DataFrame) -> dict[str, pd.DataFrame]:
    return {
        "bstabc-claims": claims_table(claims(results)),
        "bstabc-overview": _overview(results),
        "bstabc-full": _full(results),
    }


def claims(results: pd.DataFrame) -> list[tuple[str, str, str, bool | None]]:
    paper = pd.read_csv(HERE / "published" / "bstabc_dcm.csv", index_col="figure")["value"]
    means = _per_dataset(results, "search_score")
    points = 100 * means.sub(means[ALL_FEATURES], axis="index").mean()
    relative = 100 * (means.div(means[ALL_FEATURES], axis="index").mean() - 1)
    removed = _removed_percent(results)
    return [
        _highest_claim(results, "mean", paper["highest_mean"], paper["datasets"]),
        _highest_claim(results, "max", paper["highest_best"], paper["datasets"]),
        (
            "Size of the mean gain in accuracy over all features",
            f"{paper['gain_percent']}%",
            f"{points[PROPOSED]:.2f} points, or {relative[PROPOSED]:.2f}% relative",
            relative[PROPOSED] >= paper["gain_percent"],
        ),
        (
            "A larger gain than the rivals' mean",
            f"{paper['gain_percent']}% against {paper['rivals_gain_percent']}%",
            f"{relative[PROPOSED]:.2f}% against {relative[RIVALS].mean():.2f}% relative",
            relative[PROPOSED] > relative[RIVALS].mean(),
        ),
        (
            "Share of the features removed",
            f"{paper['removed_percent']}%",
            f"{removed[PROPOSED]:.2f}%; random search removes {removed[RANDOM]:.2f}%",
            None,
        ),
    ]


def _highest_claim(
    results: pd.DataFrame, statistic: str, claimed: float, of: float
) -> tuple[str, str, str, bool]:
    scores = _per_dataset(results, "search_score", statistic)
    lead = (scores[PROPOSED] - scores[RIVALS].max(axis="columns")).round(9)
    highest, tied = int((lead >= 0).sum()), int((lead == 0).sum())
    return (
        f"Highest {'best' if statistic == 'max' else statistic} accuracy",
        f"{claimed:.0f} of {of:.0f} sets",
        f"{highest} of {len(lead)} sets, {tied} of them tied",
        highest * of >= claimed * len(lead),
    )


def _per_dataset(results: pd.DataFrame, measure: str, statistic: str = "mean") -> pd.DataFrame:
    return results.pivot_table(measure, index="dataset", columns="algorithm", aggfunc=statistic)


def _removed_percent(results: pd.DataFrame) -> pd.Series:
    removed = 100 * (1 - results["n_selected"] / results["n_features"])
    return _per_dataset(results.assign(removed=removed), "removed").mean()


def _overview(results: pd.DataFrame) -> pd.DataFrame:
    columns = {}
    for measure, heading in (("search_score", "in search"), ("test_score", "held out")):
        means = 100 * _per_dataset(results, measure).mean()
        tally = stats.table(results, measure, reference=PROPOSED).iloc[-1]
        columns |= {f"accuracy % {heading}": means.map("{:.2f}".format), f"{heading}: w/d/l": tally}
    columns["removed %"] = _removed_percent(results).map("{:.1f}".format)
    return pd.DataFrame(columns).loc[in_order(results["algorithm"], ORDER)].rename_axis("algorithm")


def _full(results: pd.DataFrame) -> pd.DataFrame:
    inside = stats.summary(results, "search_score").set_index(["dataset", "algorithm"])
    marked = {"reference": PROPOSED, "percent": True, "digits": 2}
    n_features = results.groupby(["dataset", "algorithm"])["n_features"].first()
    columns = {
        "runs": inside["runs"],
        "best %": (100 * inside["best"]).map("{:.2f}".format),
        "worst %": (100 * inside["worst"]).map("{:.2f}".format),
        "mean %": stats.table(results, "search_score", **marked).stack(),
        "held out %": stats.table(results, "test_score", **marked).stack(),
        "removed": (n_features - inside["n_selected"]).map("{:.1f}".format),
    }
    table = pd.DataFrame({name: column.reindex(inside.index) for name, column in columns.items()})
    return table.rename_axis(["data set", "algorithm"])


def main() -> None:
    options = parser_for(__doc__, DATASETS, "10; the paper has 20").parse_args()
    if not options.tables_only:
        settings = compare_options(options, "bstabc_dcm")
        runs = options.runs or 10
        compare(entrants(), options.datasets, runs=runs, protocol="bstabc_dcm", **settings)
    fill_sections(options, sections(save_results(options, "bstabc_dcm")))


if __name__ == "__main__":
    main()
