"""One evaluation beside cross_val_score on the same subsets, and beside the bare matrix product.

The subsets are unrelated, so the kernel gains nothing from columns that a batch has in common.
"""

from functools import partial

import numpy as np
from common import print_table, seconds, training_part
from sklearn.model_selection import cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits

from deapfs import FeatureSelector, Objective
from deapfs._families import choose_measure, make_task

BATCH = 30
PIXELS = "mfeat's pixels as 0 or 1"
SHAPES = {"sonar": 12, "madelon": 10, "isolet5": 130, PIXELS: 110}


def load(name):
    if name != PIXELS:
        return training_part(name)
    X, y = training_part("mfeat")
    is_pixel = [len(np.unique(column)) == 7 for column in X.T]
    return X[:1100, is_pixel].round(), y[:1100]


def measure_and_masks(name, estimator=None, scoring=None):
    X, y = load(name)
    task = make_task(X, y, estimator, scoring, 5, 0)
    rng = np.random.default_rng(0)
    masks = np.array([rng.permutation(X.shape[1]) < SHAPES[name] for _ in range(BATCH)])
    return task, choose_measure(task)[0], masks


def by_scikit_learn(task, estimator, masks):
    for mask in masks:
        cross_val_score(
            estimator, task.X[:, mask], task.target.labels, cv=task.splits, scoring=task.scoring
        )


def each(*jobs):
    """Time jobs in turns, so that a busy machine slows them alike, per subset."""
    rounds = [[seconds(job, repeats=1) for job in jobs] for _ in range(4)]
    return np.median(rounds[1:], axis=0) / BATCH


def default_model(name):
    task, measure, masks = measure_and_masks(name)
    columns = task.X[:, masks[0]].astype(np.float32)
    pairs = [(columns[test], columns[train].T.copy()) for train, test in task.splits] * BATCH
    theirs, batch, alone, product = each(
        partial(by_scikit_learn, task, KNeighborsClassifier(), masks),
        partial(measure.score, masks),
        lambda: [measure.score(mask[None]) for mask in masks],
        lambda: [(queries @ known).size for queries, known in pairs],
    )
    times = [f"{1e6 * time:,.0f}" for time in (theirs, batch, product)]
    ratios = f"{theirs / batch:.0f}x", f"{theirs / alone:.0f}x"
    return [name, f"{len(task.target.labels)} x {SHAPES[name]}", *times, *ratios]


def own_model(name, label, estimator, scoring):
    task, measure, masks = measure_and_masks(name, estimator, scoring)
    theirs, ours = each(
        partial(by_scikit_learn, task, estimator, masks), partial(measure.score, masks)
    )
    return [name, label, scoring, f"{theirs / ours:.1f}x"]


def one_call():
    task, _, masks = measure_and_masks("sonar")
    objective = Objective(task.X, task.target.labels, cv=task.splits)
    rng = np.random.default_rng(1)
    # Lists, as DEAP passes them, and new ones each time, so that the cache is of no use.
    subsets = iter([rng.permutation(masks[0]).astype(int).tolist() for _ in range(60 * BATCH)])
    theirs, ours = each(
        partial(by_scikit_learn, task, KNeighborsClassifier(), masks),
        lambda: [objective(next(subsets)) for _ in range(10 * BATCH)],
    )
    print(f"One call of Objective on Sonar: {1e5 * ours:.0f} us, {10 * theirs / ours:.0f}x")


def whole_fit():
    task, _, masks = measure_and_masks("sonar")
    selector = FeatureSelector(algorithm="isbpso", random_state=0)
    theirs, ours = each(
        partial(by_scikit_learn, task, KNeighborsClassifier(), masks),
        partial(selector.fit, task.X, task.target.labels),
    )
    print(f"An ISBPSO fit on Sonar against 3,030 calls: {3030 * theirs / (BATCH * ours):.0f}x")


if __name__ == "__main__":
    with threadpool_limits(1):
        one_call()
        whole_fit()
        header = ["Data", "Rows x selected", "cross_val_score (us)", "Kernel (us)"]
        header += ["Bare product (us)", "Ratio, batch of 30", "Ratio, alone"]
        print_table(header, map(default_model, SHAPES))
        scaled = "StandardScaler, k-NN", make_pipeline(StandardScaler(), KNeighborsClassifier())
        models = [("sonar", *scaled, name) for name in ("accuracy", "roc_auc", "neg_log_loss")]
        models.append((PIXELS, "k-NN", KNeighborsClassifier(), "accuracy"))
        models.append(("sonar", "SVC", SVC(), "accuracy"))
        print_table(["Data", "Estimator", "Scoring", "Ratio"], (own_model(*m) for m in models))
