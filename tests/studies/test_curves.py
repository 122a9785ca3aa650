import numpy as np
import pytest
from matplotlib.figure import Figure
from sklearn.datasets import load_diabetes, load_wine
from sklearn.model_selection import KFold

from deapfs import FeatureSelector, compare, plots

WINE = {"wine": load_wine(return_X_y=True)}
QUICK = {"runs": 2, "max_evals": 150, "random_state": 0}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("data", "scoring"),
    [(WINE, None), ({"diabetes": load_diabetes(return_X_y=True)}, "neg_mean_squared_error")],
)
def test_a_guided_curve_holds_the_models_own_score(data, scoring):
    def stop_early(search):
        return search.generation == 1

    entrants = {
        "whole": "guided_annealing",
        "cut": FeatureSelector(algorithm="guided_annealing", callback=stop_early),
    }
    study = compare(entrants, data, scoring=scoring, **QUICK)
    curves = study.curves.query("algorithm == 'whole'").groupby("run")
    for label, place in ("whole", -1), ("cut", 1):
        ends = study.results.loc[study.results["algorithm"] == label, ["search_score", "fitness"]]
        points = curves.nth(place)[["best_score", "best_fitness"]]
        assert points.to_numpy() == pytest.approx(ends.to_numpy())
    assert not np.allclose(study.curves["guide_score"], study.curves["best_score"])


@pytest.mark.slow
def test_diversity_and_a_users_own_keys_are_kept():
    def log(search):
        bits = np.array([list(each) for each in search.population])
        apart = (bits[:, None] != bits).mean() * len(bits) / (len(bits) - 1)
        own = {"apart": apart, "note": "text", "run": 7}
        search.logbook.record(**own)
        if search.generation == 3:
            search.logbook.record(once=1)

    entrants = {"mine": FeatureSelector(algorithm="ga", callback=log), "plain": "sbpso"}
    study = compare(entrants, WINE, runs=1, max_evals=12_000, random_state=0)
    mine = study.curves.query("algorithm == 'mine'")
    assert mine["diversity"].to_numpy() == pytest.approx(mine["apart"].to_numpy())
    assert (mine["once"].sum(), set(mine["logged_run"]), "note" in mine) == (1, {7}, False)
    assert 128 <= len(mine) <= 129
    (line,) = plots.convergence(study, measure="apart", ax=Figure().add_subplot()).lines
    assert line.get_ydata().tolist() == mine["apart"].tolist()


def test_deaps_chapters_become_columns():
    def log(search):
        search.logbook.record(size={"max": max(map(sum, search.population))})

    curves = compare([FeatureSelector(algorithm="ga", callback=log)], WINE, **QUICK).curves
    assert (curves["size_max"] > curves["mean_size"]).all()


def test_a_callback_that_records_into_itself_is_pointed_out():
    selector = FeatureSelector(algorithm="ga", callback=plots.FeatureHistory())
    with pytest.warns(UserWarning, match="copy of its FeatureHistory"):
        compare([selector], WINE, **QUICK)


def test_fitnesses_of_other_size_weights_are_not_drawn_together_in_silence():
    entrants = ["ga", FeatureSelector(algorithm="sfs", size_weight=0)]
    study = compare(entrants, WINE, protocol=KFold(2, shuffle=True), max_evals=60)
    with pytest.warns(UserWarning, match="differ in size_weight"):
        plots.convergence(study, ax=Figure().add_subplot())
