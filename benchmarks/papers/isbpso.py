"""Rerun Li, Xue and Zhang (2021): ISBPSO, its eight rivals and three ablations."""

import argparse

from isbpso_tables import GREEDY, sections
from rerun import compare_options, fill_sections, parser_for, save_results

from deapfs import FeatureSelector, algorithms, compare

SMALL = ["sonar", "movement", "hillvalley", "urban", "musk1", "arrhythmia", "lsvt"]
LARGE = ["madelon", "isolet5", "mfeat", "interad"]
WITHOUT_SBS = ["isolet5", "mfeat", "interad"]


def swarms() -> dict:
    # CSO evaluates half of its swarm per generation, so it gets twice as many.
    cso = algorithms.cso(size=30, generations=200)
    return {
        "ISBPSO": "isbpso",
        "SBPSO": "sbpso",
        "UBPSO": "ubpso",
        "QBPSO": "qbpso",
        "CSO(C)": cso,
        "CSO(A)": FeatureSelector(algorithm=cso, size_weight=0),
        "CPSO": "cpso",
        **{f"ISBPSO-{part}": algorithms.isbpso(without=part) for part in ("IN", "DBM", "GO")},
    }


def rerun(options: argparse.Namespace) -> None:
    for sets, runs in (
        ([name for name in options.datasets if name not in LARGE], 40),
        ([name for name in options.datasets if name in LARGE], 5),
    ):
        # With one split and fixed folds, SFS and SBS give the same subset in every run.
        for entrants, datasets, count in (
            ({"SFS": "sfs"}, sets, 1),
            ({"SBS": "sbs"}, [name for name in sets if name not in options.without_sbs], 1),
            (swarms(), sets, options.runs or runs),
        ):
            if not datasets:
                continue
            print(f"{', '.join(entrants)} on {', '.join(datasets)}", flush=True)
            settings = compare_options(options, "isbpso")
            if compare(entrants, datasets, runs=count, protocol="isbpso", **settings).interrupted:
                return


def main() -> None:
    parser = parser_for(__doc__, SMALL + LARGE, f"40, but 5 on {', '.join(LARGE)}")
    parser.add_argument(
        "--without-sbs",
        nargs="*",
        default=WITHOUT_SBS,
        metavar="NAME",
        help="data sets on which SBS is left out; default: as in the paper",
    )
    options = parser.parse_args()
    if not options.tables_only:
        rerun(options)
    fill_sections(options, sections(save_results(options, "isbpso", once=GREEDY)))


if __name__ == "__main__":
    main()
