"""The ISBPSO rerun beside the published figures, and the verdicts on the paper's claims."""

import pandas as pd
from rerun import ALL_FEATURES, HERE, claims_table, in_order

from deapfs import stats

SWARMS = ["SBPSO", "UBPSO", "QBPSO", "CSO(C)", "CSO(A)", "CPSO"]
GREEDY = ("SFS", "SBS")
ABLATIONS = ["ISBPSO-IN", "ISBPSO-DBM", "ISBPSO-GO"]
ORDER = ["ISBPSO", *SWARMS, *GREEDY, *ABLATIONS, ALL_FEATURES]

MARKS = {"win": "+", "draw": "=", "loss": "-"}
# Each measure's heading, factor and decimal places.
MEASURES = {
    "n_selected": ("features", 1, 1),
    "test_score": ("accuracy %", 100, 2),
    "fitness": ("fitness %", 100, 2),
    "seconds": ("seconds", 1, 2),
}
KEY = ["measure", "dataset", "algorithm"]


def sections(results: pd.DataFrame) -> dict[str, pd.DataFrame]:
    ours, paper = measured(results), published()
    datasets = in_order(results["dataset"], list(paper["dataset"].unique()))
    full = _side_by_side(ours, paper, datasets)
    return {
        "isbpso-claims": claims_table(claims(ours, paper)),
        "isbpso-overview": _overview(full),
        "isbpso-rivals": _rivals(ours, paper),
        "isbpso-full": full,
    }


def published() -> pd.DataFrame:
    paper = pd.read_csv(HERE / "published" / "isbpso.csv")
    return paper.assign(mark=paper.pop("outcome").map(MARKS))


def measured(results: pd.DataFrame) -> pd.DataFrame:
    """Return the rerun in the layout of `published`."""
    results = results[(results["algorithm"] != ALL_FEATURES) | (results["run"] == 0)]
    # A deterministic method's one result stands for each of ISBPSO's runs in the test.
    once = results["algorithm"].isin([*GREEDY, ALL_FEATURES])
    runs = results.loc[results["algorithm"] == "ISBPSO", ["dataset", "run"]]
    samples = pd.concat([results[~once], results[once].drop(columns="run").merge(runs)])
    parts = []
    for measure in MEASURES:
        marks = stats.pairwise(samples, "ISBPSO", measure, test="mannwhitney")
        part = stats.summary(results, measure).merge(marks, how="left")
        parts.append(part.assign(measure=measure)[[*KEY, "runs", "mean", "std", "mark"]])
    return pd.concat(parts, ignore_index=True)


def claims(ours: pd.DataFrame, paper: pd.DataFrame) -> list[tuple[str, str, str, bool]]:
    """Judge each claim on the data sets that were rerun."""
    sizes = _rows(ours, "n_selected", SWARMS)
    smaller = int((sizes["mark"] == "+").sum())
    times = _rows(ours, "seconds", ["ISBPSO", *SWARMS]).pivot(
        index="dataset", columns="algorithm", values="mean"
    )
    quicker = times.drop(columns="ISBPSO").gt(times["ISBPSO"], axis="index").stack()
    return [
        (
            "Significantly fewer features than the six swarm rivals, everywhere",
            "every pair",
            f"{smaller} of {len(sizes)} pairs",
            smaller == len(sizes),
        ),
        *_tally_claims(ours, paper, "test_score", ["SBPSO", "SFS"], "Higher accuracy than"),
        (
            "Less time than every swarm rival",
            "every pair",
            f"{quicker.sum()} of {len(quicker)} pairs",
            bool(quicker.all()),
        ),
        *_tally_claims(ours, paper, "fitness", ABLATIONS, "Higher fitness than"),
    ]


def _tally_claims(
    ours: pd.DataFrame, paper: pd.DataFrame, measure: str, rivals: list[str], wording: str
) -> list[tuple[str, str, str, bool]]:
    found = []
    for rival in rivals:
        here, there = _tallies(ours, paper, measure, rival)
        if sum(here):
            overall = _tally(_rows(paper, measure, [rival]))
            # The accuracy claims count wins only; the fitness claims give the losses too.
            holds = here[0] >= there[0] and (measure == "test_score" or here[2] <= there[2])
            paper_text = f"{_slashed(overall)}; {_slashed(there)} on these sets"
            found.append((f"{wording} {rival} (win/draw/loss)", paper_text, _slashed(here), holds))
    return found


def _rows(figures: pd.DataFrame, measure: str, algorithms: list[str]) -> pd.DataFrame:
    return figures[(figures["measure"] == measure) & figures["algorithm"].isin(algorithms)]


def _tally(rows: pd.DataFrame) -> list[int]:
    return [int((rows["mark"] == mark).sum()) for mark in MARKS.values()]


def _tallies(ours: pd.DataFrame, paper: pd.DataFrame, measure: str, rival: str) -> list[list[int]]:
    """Count wins, draws and losses here and in the paper, on the data sets that both have."""
    here, there = _rows(ours, measure, [rival]), _rows(paper, measure, [rival])
    shared = set(here["dataset"]) & set(there["dataset"])
    return [_tally(rows[rows["dataset"].isin(shared)]) for rows in (here, there)]


def _slashed(tally: list[int]) -> str:
    return "/".join(map(str, tally)) if sum(tally) else ""


def _rivals(ours: pd.DataFrame, paper: pd.DataFrame) -> pd.DataFrame:
    rows = [
        [rival]
        + [
            _slashed(tally)
            for measure in ("n_selected", "test_score")
            for tally in _tallies(ours, paper, measure, rival)
        ]
        for rival in [*SWARMS, *GREEDY, *ABLATIONS]
    ]
    return pd.DataFrame(rows, columns=["ISBPSO against", "features", "paper", "accuracy", "paper"])


def _side_by_side(ours: pd.DataFrame, paper: pd.DataFrame, datasets: list[str]) -> pd.DataFrame:
    here, there = (figures.set_index(KEY).to_dict("index") for figures in (ours, paper))
    rows = []
    for dataset in datasets:
        for algorithm in in_order(ours.loc[ours["dataset"] == dataset, "algorithm"], ORDER):
            row = [dataset, algorithm, here["fitness", dataset, algorithm]["runs"]]
            for measure in MEASURES:
                key = (measure, dataset, algorithm)
                # Fitness is comparable only among the algorithms that share a size weight.
                shown = measure != "fitness" or algorithm in ("ISBPSO", *ABLATIONS)
                row += [_cell(side.get(key) if shown else None, measure) for side in (here, there)]
            rows.append(row)
    headings = [name for heading, *_ in MEASURES.values() for name in (heading, "paper")]
    return pd.DataFrame(rows, columns=["data set", "algorithm", "runs", *headings])


def _cell(figure: dict | None, measure: str) -> str:
    if figure is None:
        return ""
    _, factor, places = MEASURES[measure]
    text = f"{factor * figure['mean']:.{places}f}"
    if measure == "seconds":
        return text if figure["mean"] < 10 else f"{figure['mean']:.0f}"
    if pd.notna(figure["std"]):
        text += f" ± {factor * figure['std']:.{places}f}"
    return f"{text} {figure['mark']}" if pd.notna(figure["mark"]) else text


def _overview(full: pd.DataFrame) -> pd.DataFrame:
    return full[full["algorithm"] == "ISBPSO"].drop(columns="algorithm")
