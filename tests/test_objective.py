import copy
import multiprocessing
import pickle

import numpy as np
import pytest
from problems import classification, regression
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.model_selection import LeaveOneOut, cross_val_score
from sklearn.tree import DecisionTreeClassifier

from deapfs import FeatureSelector, KNNClassifier, KNNRegressor, Objective
from deapfs.operators import Individual

X, y = classification()
MASKS = np.random.default_rng(0).random((6, 12)) < 0.5


@pytest.mark.slow
@pytest.mark.parametrize(
    ("data", "estimator", "constant", "scoring"),
    [
        ((X, y), KNNClassifier(), DummyClassifier(), None),
        ((X, y), DecisionTreeClassifier(random_state=0), DummyClassifier(), "neg_log_loss"),
        (regression(), KNNRegressor(), DummyRegressor(), "neg_mean_absolute_error"),
    ],
)
def test_scores_are_cross_val_scores(data, estimator, constant, scoring):
    objective = Objective(*data, estimator, scoring=scoring, cv=3)

    def expected(model, columns):
        return cross_val_score(model, columns, data[1], scoring=scoring, cv=objective.splits).mean()

    scores = [*(expected(estimator, data[0][:, m]) for m in MASKS), expected(constant, data[0])]
    assert objective.scores([*MASKS, [0] * 12]) == pytest.approx(scores)
    assert objective([0] * 12) == pytest.approx((scores[-1],))
    for form in (list, tuple, Individual, np.float32):
        assert objective(form(MASKS[0])) == pytest.approx((scores[0],))


def test_it_has_the_selectors_folds():
    groups = np.arange(70) // 4
    selector = FeatureSelector(max_evals=40, random_state=3).fit(X, y, groups)
    objective = Objective(X, y, groups=groups, random_state=3)
    assert objective(selector.support_) == (selector.best_score_,)


def test_a_subset_is_scored_once_and_a_failure_never_wins():
    calls = []

    def scorer(model, X, y):
        calls.append(X.shape[1])
        return 1 / (X.shape[1] - 1)

    objective = Objective(X[:, :3], y, scoring=scorer, cv=2)
    with pytest.warns(RuntimeWarning, match="ZeroDivisionError") as caught:
        scores = [copy.deepcopy(objective)(bits) for bits in [[1, 1, 1], [1, 0, 0], [0, 1, 0]] * 2]
    assert scores == [(0.5,), (-np.inf,), (-np.inf,)] * 2
    assert (len(caught), calls) == (1, [3, 3, 1, 1])


@pytest.mark.parametrize(("bits", "message"), [([1, 0], "12 zeros and ones"), ([0.7] * 12, "0.7")])
def test_bad_subsets_are_named(bits, message):
    with pytest.raises(ValueError, match=message):
        Objective(X, y)(bits)


@pytest.mark.slow
def test_it_works_through_a_pool():
    objective = Objective(X, y)
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        assert pool.map(objective, MASKS) == list(map(objective, MASKS))


UNDER_SCOOP = """
import os, pickle, sys, time
import numpy as np
from deap import base
from scoop import futures
from scoop._comm import scoopzmq
import deapfs

def slowly(objective, bits):
    time.sleep(0.05)
    return objective(bits), os.getpid()

if __name__ == "__main__":
    sizes, dumps = [], pickle.dumps

    class Weighing:
        def __getattr__(self, name):
            return getattr(pickle, name)

    # The wrapper's frame must be SCOOP's, as the real caller's is.
    scoopzmq.pickle = Weighing()
    scoopzmq.pickle.dumps = eval(
        "lambda *a: (sizes.append(len(made := dumps(*a))), made)[1]",
        {"__name__": scoopzmq.__name__, "sizes": sizes, "dumps": dumps},
    )
    rng = np.random.default_rng(0)
    objective = deapfs.Objective(rng.normal(size=(500, 50)), np.arange(500) % 2)
    masks = (rng.random((60, 50)) < 0.5).tolist()
    toolbox = base.Toolbox()
    toolbox.register("evaluate", objective)
    toolbox.register("evaluate_batch", objective.scores)
    for _ in range(20):  # The second worker may still be starting.
        scores, workers = zip(*futures.map(slowly, [toolbox.evaluate] * 60, masks))
        if len(set(workers)) == 2:
            break
    batches = list(futures.map(toolbox.evaluate_batch, [masks[:30], masks[30:]]))
    print(list(scores) == [(score,) for batch in batches for score in batch], len(set(workers)))
    print(0 < sum(size > 100_000 for size in sizes) < 10, len(sizes) > 50)
    with open(sys.argv[1], "wb") as file:
        pickle.dump((objective, masks[0], scores[0]), file)
"""


@pytest.mark.slow
def test_under_scoop_tasks_leave_the_data_out_but_a_saved_copy_stands_alone(scoop, tmp_path):
    script, saved = tmp_path / "script.py", tmp_path / "saved.pickle"
    script.write_text(UNDER_SCOOP)
    assert scoop(script, saved) == "True 2\nTrue True\n"
    objective, bits, score = pickle.loads(saved.read_bytes())
    assert objective(bits) == score


def test_an_empty_subset_scores_as_chance_where_predictions_are_pooled():
    X, y = np.arange(12.0)[:, None], np.arange(12) % 2
    assert Objective(X, y, scoring="roc_auc", cv=LeaveOneOut())([0]) == (0.5,)
