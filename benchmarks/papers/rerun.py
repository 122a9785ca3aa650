"""What the reruns share: their options, their saved tables and their sections of the docs."""

import argparse
import re
from pathlib import Path

import pandas as pd

import deapfs

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
SEED = 0
ALL_FEATURES = "all features"


def parser_for(description: str, datasets: list[str], runs: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    add = parser.add_argument
    add("--datasets", nargs="+", default=datasets, metavar="NAME", help="default: the paper's")
    add("--runs", type=int, help=f"default: {runs}")
    add("--jobs", type=int, default=-1, help="processes; default: one per core")
    add("--tables-only", action="store_true", help="run nothing; use the runs that exist")
    add("--stores", type=Path, default=ROOT / "benchmarks" / ".runs", help="raw runs")
    add("--results", type=Path, default=HERE / "results", help="per-run tables")
    add("--page", type=Path, default=ROOT / "docs/benchmarks/papers.md", help="page to fill in")
    add("--details", type=Path, default=HERE / "results" / "README.md", help="page of long tables")
    return parser


def compare_options(options: argparse.Namespace, name: str) -> dict:
    return {
        "store": options.stores / name,
        "n_jobs": options.jobs,
        "random_state": SEED,
        "verbose": True,
    }


def save_results(
    options: argparse.Namespace, name: str, once: tuple[str, ...] = ()
) -> pd.DataFrame:
    """Update the per-run table with the data sets in the store, and return all of it."""
    path, store = options.results / f"{name}.csv", options.stores / name
    tables = [pd.read_csv(path)] if path.exists() else []
    if store.exists():
        fresh = complete_runs(deapfs.Study.open(store).results, once)
        if len(fresh):
            tables = [*(old[~old["dataset"].isin(fresh["dataset"])] for old in tables), fresh]
    if not tables:
        raise SystemExit(f"There are no runs yet in {store} or {path}.")
    results = pd.concat(tables).round({"seconds": 3}).astype({"n_evals": "Int64"})
    path.parent.mkdir(parents=True, exist_ok=True)
    results.to_csv(path, index=False, float_format="%.6g", lineterminator="\n")
    return pd.read_csv(path)


def complete_runs(results: pd.DataFrame, once: tuple[str, ...]) -> pd.DataFrame:
    """Keep the runs that every algorithm finished, apart from those that run only once."""
    repeated = results[~results["algorithm"].isin([*once, ALL_FEATURES])]
    entered = repeated["algorithm"].nunique()
    finished = repeated.groupby(["dataset", "run"]).size()
    complete = finished.index[finished == entered]
    return results[pd.MultiIndex.from_frame(results[["dataset", "run"]]).isin(complete)]


def fill_sections(options: argparse.Namespace, sections: dict[str, pd.DataFrame]) -> None:
    """Replace what stands between ``<!-- begin NAME -->`` and ``<!-- end NAME -->``."""
    pages = options.page, options.details
    for name, table in sections.items():
        for page in pages:
            text = page.read_text(encoding="utf-8")
            if found := re.search(rf"<!-- begin {name} -->\n(.*?)<!-- end {name} -->", text, re.S):
                before, after = text[: found.start(1)], text[found.end(1) :]
                page.write_text(
                    f"{before}\n{deapfs.stats.export(table)}\n{after}", encoding="utf-8"
                )
                print(f"Wrote {name} in {page}.")
                break
        else:
            raise SystemExit(f"Neither {pages[0]} nor {pages[1]} has a section marked {name!r}.")


def claims_table(claims: list[tuple[str, str, str, bool | None]]) -> pd.DataFrame:
    verdicts = {True: "holds", False: "does not hold", None: "cannot be judged"}
    rows = [(*claim, verdicts[holds]) for *claim, holds in claims]
    return pd.DataFrame(rows, columns=["claim", "paper", "rerun", "verdict"])


def in_order(names: pd.Series, order: list[str]) -> list[str]:
    """Return the distinct names, those in `order` first."""
    present = list(names.unique())
    return [name for name in dict.fromkeys([*order, *present]) if name in present]
