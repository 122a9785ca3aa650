import errno
import os
import random
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from problems import classification, essentials, solve
from sklearn.datasets import load_iris
from sklearn.model_selection import KFold
from sklearn.tree import DecisionTreeClassifier

from deapfs import FeatureSelector, algorithms
from deapfs._evaluation.workers import Workers

X, y = classification()


@pytest.fixture
def path(tmp_path):
    return tmp_path / "run.journal"


@pytest.fixture
def measured(monkeypatch):
    counts, score = [], Workers.score
    monkeypatch.setattr(
        Workers, "score", lambda w, masks: (counts.append(len(masks)), score(w, masks))[1]
    )
    return counts


def fit(path, X=X, y=y, **given):
    settings = {"algorithm": "isbpso", "max_evals": 210, "random_state": 0} | given
    return FeatureSelector(checkpoint=path, **settings).fit(X, y)


@pytest.mark.parametrize("algorithm", ["ga", "bstabc_dcm", "auto"])
def test_a_resumed_run_adopts_the_seed_and_measures_only_what_is_missing(algorithm, path, measured):
    first = fit(path, algorithm=algorithm, random_state=None, callback=lambda s: s.generation == 3)
    resumed, in_two_parts = fit(path, algorithm=algorithm, random_state=None), sum(measured)
    measured.clear()
    assert essentials(resumed) == essentials(
        fit(None, algorithm=algorithm, random_state=first.seed_)
    )
    plain_scores_of_a_guided_run = X.shape[1] * (algorithm == "auto")
    assert sum(measured) <= in_two_parts <= sum(measured) + plain_scores_of_a_guided_run


def test_a_file_cut_at_any_byte_resumes_to_the_same_run_and_file(path):
    def log():
        return list(
            solve(algorithms.ga(4, 3), 9, lambda bits: (sum(bits),), checkpoint=path).logbook
        )

    expected, whole = log(), path.read_bytes()
    for length in range(len(whole)):
        path.write_bytes(whole[:length])
        assert (log(), path.read_bytes()) == (expected, whole)


KILLED = """
import os, signal, sys, time, random
sys.path.insert(0, sys.argv[1])
from problems import classification
from deapfs import FeatureSelector

def fit(path):
    FeatureSelector(algorithm="ga", checkpoint=path, random_state=0).fit(*classification(70, 40))

fit(None)
started = time.monotonic()
fit(None)
duration = time.monotonic() - started
for number in range(20):
    child = os.fork()
    if not child:
        fit(f"{sys.argv[2]}/{number}.journal")
        time.sleep(60)
    time.sleep(random.Random(number).random() * duration)
    os.kill(child, signal.SIGKILL)
    os.waitpid(child, 0)
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="it forks, so as to import only once")
def test_twenty_kills_at_random_moments(tmp_path):
    subprocess.run([sys.executable, "-c", KILLED, Path(__file__).parents[1], tmp_path], check=True)
    assert len({journal.stat().st_size for journal in tmp_path.glob("*.journal")}) > 3
    data, settings = classification(70, 40), {"algorithm": "ga", "max_evals": None}
    expected = essentials(fit(None, *data, **settings))
    for number in range(20):
        assert essentials(fit(tmp_path / f"{number}.journal", *data, **settings)) == expected


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"X": X + np.eye(*X.shape)}, "data"),
        ({"y": 1 - y}, "labels"),
        ({"cv": KFold(3)}, "folds"),
        ({"random_state": 1}, "folds. It was made with random_state=0"),
        ({"estimator": DecisionTreeClassifier()}, "estimator"),
        ({"scoring": "f1"}, "scoring"),
    ],
)
def test_another_problem_is_refused_by_name(change, named, path):
    fit(path)
    before = path.read_bytes()
    with pytest.raises(ValueError, match=f"what differs: {named}"):
        fit(path, **change)
    assert path.read_bytes() == before


def test_another_algorithm_budget_and_constraints_may_reuse_the_scores(path):
    fit(path)
    other = {"algorithm": "sfs", "max_evals": 99, "keep": [4], "size_weight": 0.3}
    assert essentials(fit(path, **other)) == essentials(fit(None, **other))


def test_two_runs_cannot_share_a_checkpoint(path):
    def start_another(search):
        with pytest.raises(OSError, match="in use by another run"):
            fit(path)

    assert essentials(fit(path, callback=start_another)) == essentials(fit(path))


def test_an_unwritable_path_is_refused_before_the_search(tmp_path, measured):
    with pytest.raises(OSError, match="Cannot write the checkpoint"):
        fit(tmp_path / "no" / "folder")
    assert not measured


def test_a_full_disk_corrupts_nothing(path):
    resource = pytest.importorskip("resource")
    expected = list(solve(algorithms.ga(), 60).logbook)
    usual = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (5000, usual[1]))
    try:
        with pytest.raises(OSError, match="earlier scores are safe") as caught:
            solve(algorithms.ga(), 60, checkpoint=path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)
    assert (caught.value.errno, path.stat().st_size) == (errno.EFBIG, 5000)
    assert list(solve(algorithms.ga(), 60, checkpoint=path).logbook) == expected


@pytest.mark.parametrize("content", [b"a,b\n1,2\n", b"notes", b"\n", b"\x80\x04K\x01."])
def test_some_other_file_is_left_alone(content, path):
    path.write_bytes(content)
    with pytest.raises(ValueError, match="not a deapfs checkpoint"):
        fit(path)
    assert path.read_bytes() == content


def test_any_damaged_byte_gives_the_same_run_or_a_clear_error(path):
    def log():
        return list(
            solve(algorithms.ga(6, 6), 30, lambda bits: (sum(bits),), checkpoint=path).logbook
        )

    expected, whole, rng, outcomes = log(), path.read_bytes(), random.Random(0), set()
    for _ in range(300):
        damaged = bytearray(whole)
        damaged[rng.randrange(len(whole))] = rng.randrange(256)
        path.write_bytes(damaged)
        try:
            outcomes.add(log() == expected)
        except ValueError as error:
            outcomes.add("damaged at line" in str(error) or "not a deapfs" in str(error))
    assert outcomes == {True}


def test_a_checkpoint_of_format_version_1_is_still_read(path, measured):
    path.write_bytes(Path(__file__).with_name("version_1.journal").read_bytes())
    iris = load_iris(return_X_y=True)
    folds = [
        (np.flatnonzero(np.arange(150) % 3 != fold), np.arange(fold, 150, 3)) for fold in range(3)
    ]
    resumed = fit(path, *iris, algorithm="sfs", cv=folds, random_state=None)
    assert (resumed.seed_, measured) == (7, [])
    assert essentials(resumed) == essentials(fit(None, *iris, algorithm="sfs", cv=folds))


def test_a_guides_scores_are_not_reused_where_it_would_see_other_rows(path):
    folds = fit(path, algorithm="auto").splits_
    resumed, fresh = (fit(each, algorithm="auto", cv=folds) for each in (path, None))
    assert essentials(resumed) == essentials(fresh)
