"""ISBPSO's parameter study: lambda, sigma, mu and phi, each varied alone."""

import pandas as pd
from rerun import ALL_FEATURES, compare_options, fill_sections, parser_for, save_results

from deapfs import algorithms, compare, stats

DEFAULTS = "defaults"
OTHER_VALUES = {
    "ceiling": (0.25, 0.75, 1.0),
    "steepness": (2, 5, 20),
    "mu": (0.1, 0.2, 0.5),
    "phi": (0.02, 0.1, 0.2),
}


def variants() -> dict:
    return {DEFAULTS: algorithms.isbpso()} | {
        f"{name}={value}": algorithms.isbpso(**{name: value})
        for name, values in OTHER_VALUES.items()
        for value in values
    }


def sections(results: pd.DataFrame) -> dict[str, pd.DataFrame]:
    results = results[results["algorithm"] != ALL_FEATURES]
    marked = {"reference": DEFAULTS, "test": "mannwhitney"}
    tables = {
        "fitness %": stats.table(results, "fitness", percent=True, digits=2, **marked),
        "accuracy %": stats.table(results, "test_score", percent=True, digits=2, **marked),
        "features": stats.table(results, "n_selected", digits=1, **marked),
    }
    runs = results.groupby(["dataset", "algorithm"], sort=False).size()
    columns = {heading: table.stack().reindex(runs.index) for heading, table in tables.items()}
    table = pd.DataFrame({"runs": runs, **columns}).rename_axis(["data set", "setting"])
    return {"isbpso-parameters": table}


def main() -> None:
    options = parser_for(__doc__, ["sonar", "musk1"], "40").parse_args()
    if not options.tables_only:
        settings = compare_options(options, "isbpso_parameters")
        compare(variants(), options.datasets, runs=options.runs, protocol="isbpso", **settings)
    fill_sections(options, sections(save_results(options, "isbpso_parameters")))


if __name__ == "__main__":
    main()
