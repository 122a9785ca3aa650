"""One evaluation beside cross_val_score on the same subsets, and beside the bare matrix product.

The subsets are unrelated, so the kernel gains nothing from columns that a batch has in common.
"""

from functools import partial

import numpy as np
from common import print_table, seconds, training_part
from sklearn.model_selection import cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

from deapfs import FeatureSelector
from deapfs._scoring.fast import choose_measure
from deapfs._scoring.preparation import make_task

BATCH = 30
SHAPES = {"sonar": 12, "madelon": 10, "isolet5": 130}


def measure_and_masks(name, estimator=None, scoring=None):
    X, y = training_part(name)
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
    rounds = [[seconds(job, repeats=1) for job in jobs] for _ in range(6)]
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
    return [f"{len(task.target.labels)} x {SHAPES[name]}", *times, *ratios]


def own_model(label, estimator, scoring):
    task, measure, masks = measure_and_masks("sonar", estimator, scoring)
    theirs, ours = each(
        partial(by_scikit_learn, task, estimator, masks), partial(measure.score, masks)
    )
    return [label, scoring, f"{theirs / ours:.1f}x"]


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
        header = ["Rows x selected", "cross_val_score (us)", "Kernel (us)", "Bare product (us)"]
        print_table([*header, "Ratio, batch of 30", "Ratio, alone"], map(default_model, SHAPES))
        scaled = make_pipeline(StandardScaler(), KNeighborsClassifier())
        models = [
            ("StandardScaler, KNeighborsClassifier", scaled, s)
            for s in ("accuracy", "roc_auc", "neg_log_loss")
        ]
        models.append(("GaussianNB", GaussianNB(), "accuracy"))
        print_table(["Estimator", "Scoring", "Ratio"], (own_model(*model) for model in models))
        whole_fit()
