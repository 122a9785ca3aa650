"""ISBPSO and its rivals against the figures of Li, Xue and Zhang (2021)."""

import numpy as np
import pytest
from sklearn.model_selection import train_test_split

from deapfs import FeatureSelector, KNNClassifier

pytestmark = pytest.mark.slow


def means(data, algorithm, runs):
    """Return the mean fitness in percent, size and test accuracy over 70/30 splits."""
    rows = []
    for run in range(runs):
        X, X_test, y, y_test = train_test_split(
            *data, test_size=0.3, stratify=data[1], random_state=run
        )
        selector = FeatureSelector(algorithm=algorithm, random_state=run).fit(X, y)
        model = KNNClassifier().fit(selector.transform(X), y)
        accuracy = model.score(selector.transform(X_test), y_test)
        rows.append((100 * selector.best_fitness_, selector.support_.sum(), accuracy))
    return np.mean(rows, axis=0)


@pytest.mark.parametrize(
    ("name", "published"),
    {
        "sonar": 88.10,
        "movement": 74.70,
        "urban": 89.50,
        "musk1": 91.38,
        "arrhythmia": 76.86,
        "lsvt": 93.55,
    }.items(),
)
def test_isbpso_reaches_the_published_fitness(name, published, paper_data):
    fitness, size, _ = means(paper_data(name), "isbpso", 10)
    assert fitness == pytest.approx(published, abs=1.5)
    if name in ("arrhythmia", "lsvt"):
        assert size < means(paper_data(name), "sbpso", 2)[1] / 2


def test_isbpso_finds_madelons_few_features(paper_data):
    _, size, accuracy = means(paper_data("madelon"), "isbpso", 4)
    assert size <= 12
    assert accuracy > 0.84


@pytest.mark.parametrize(
    ("name", "published"),
    {
        "sonar": (21.2, 21.2, 20.3, 21.4),
        "lsvt": (136.9, 141.9, 133.8, 117.3),
        "arrhythmia": (107.3, 112.2, 100.2, 94.8),
    }.items(),
)
def test_the_rivals_keep_as_many_features_as_published(name, published, paper_data):
    sizes = [means(paper_data(name), rival, 3)[1] for rival in ("sbpso", "ubpso", "qbpso", "cso")]
    assert sizes == pytest.approx(published, rel=0.2)
