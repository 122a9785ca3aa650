"""Edits that no hash sees: each is to an attribute of a module that the user's code reads."""

import errno
import logging
import os
import types

import numpy as np
import pytest
from problems import classification
from sklearn.naive_bayes import GaussianNB

from deapfs import FeatureSelector, Study, algorithms, compare

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

DATA = {"data": classification(n_columns=8)}
helpers = types.ModuleType("helpers")
logger = logging.getLogger("tests.studies")


@pytest.fixture(autouse=True)
def _settings():
    vars(helpers).update(COST=1, FLIPS=1, NOISE=0, rng=np.random.default_rng(0))


def costly(model, X, y):
    loss = np.mean((model.predict(X) != y) * np.where(y, helpers.COST, 1))
    return -loss + helpers.NOISE * helpers.rng.normal()


def flip(individual):
    logger.debug("Flipping.")
    for bit in range(helpers.FLIPS):
        individual[bit] = 1 - individual[bit]
    return (individual,)


def flipping():
    toolbox = algorithms.ga(6, 9)
    toolbox.register("mutate", flip)
    return toolbox


def study(store, entrants=("sfs",), **given):
    terms = {"runs": 2, "max_evals": 6, "cv": 2, "random_state": 0, "estimator": GaussianNB()}
    return compare(entrants, DATA, store=store, **terms | given).results


def assert_same(results, expected):
    assert results.drop(columns="seconds").equals(expected.drop(columns="seconds"))


@pytest.mark.parametrize("protocol", ["holdout", "bstabc_dcm"])
def test_a_changed_scorer_makes_the_runs_again_once(protocol, tmp_path):
    terms = {"scoring": costly, "protocol": protocol}
    first = study(tmp_path, **terms)
    assert study(tmp_path, **terms).equals(first)
    helpers.COST = 10
    with pytest.warns(UserWarning, match="runs on 'data' score differently"):
        second = study(tmp_path, **terms)
    assert not second["test_score"].equals(first["test_score"])
    assert_same(second, study(None, **terms))
    assert study(tmp_path, **terms).equals(second)


def test_stale_runs_that_were_not_asked_for_go_too(tmp_path):
    study(tmp_path, ["sfs", "sbs"], scoring=costly)
    helpers.COST = 10
    with pytest.warns(UserWarning, match="set aside"):
        fresh = study(tmp_path, scoring=costly, runs=1)
    assert Study.open(tmp_path).results.equals(fresh)


@pytest.mark.parametrize(
    ("mine", "setting"),
    [(FeatureSelector(algorithm="sfs", scoring=costly), "COST"), (flipping(), "FLIPS")],
)
def test_a_change_to_one_algorithm_leaves_the_others_runs(mine, setting, tmp_path):
    terms = {"entrants": {"mine": mine, "sfs": "sfs"}, "max_evals": 24, "estimator": None}
    first = study(tmp_path, **terms)
    assert study(tmp_path, **terms).equals(first)
    setattr(helpers, setting, 5)
    with pytest.warns(UserWarning, match="'mine' behaves differently"):
        second = study(tmp_path, **terms)
    assert list(second["seconds"] == first["seconds"]) == list(first["algorithm"] != "mine")
    assert_same(second, study(None, **terms))


def test_a_changed_metric_is_computed_again_without_a_search(tmp_path):
    first = study(tmp_path, metrics={"cost": costly})
    helpers.COST = 10
    with pytest.warns(UserWarning, match="test_cost on 'data' has changed"):
        second = study(tmp_path, metrics={"cost": costly})
    assert second["seconds"].equals(first["seconds"])
    assert_same(second, study(None, metrics={"cost": costly}))


@pytest.mark.parametrize("noise", [1e-7, 0.02])
def test_noise_is_no_change(noise, tmp_path):
    helpers.NOISE = noise
    assert study(tmp_path, scoring=costly).equals(study(tmp_path, scoring=costly))


def test_a_scorer_that_is_broken_for_now_costs_no_run(tmp_path):
    first = study(tmp_path, scoring=costly)
    del helpers.COST
    with pytest.warns(UserWarning, match="could not be checked.*no attribute 'COST'"):
        assert study(tmp_path, scoring=costly).equals(first)


def test_a_write_error_names_the_file(tmp_path, monkeypatch):
    def fsync(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "fsync", fsync)
    with pytest.raises(OSError, match=r"Cannot write .*study\.json.*No space"):
        study(tmp_path)
