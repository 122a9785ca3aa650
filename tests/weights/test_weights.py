import math

import numpy as np
import pytest
from scipy import sparse, stats
from scipy.stats import rankdata
from sklearn.ensemble import GradientBoostingRegressor, RandomForestClassifier
from sklearn.feature_selection import f_classif, f_regression, mutual_info_classif, r_regression
from sklearn.linear_model import LogisticRegression, Ridge, RidgeCV
from sklearn.metrics import mutual_info_score, normalized_mutual_info_score
from sklearn.naive_bayes import GaussianNB
from sklearn.preprocessing import minmax_scale, scale

from deapfs import FeatureSelector, algorithms, weights
from deapfs._families.trees.kernel import boost


def entropy(labels):
    return stats.entropy(np.bincount(labels), base=2)


def mdl_cuts(x, y):
    """Fayyad and Irani's recursion, written as it reads."""
    values = np.unique(x)
    cuts = (values[1:] + values[:-1]) / 2
    if not len(cuts):
        return []
    left = [sum(side.mean() * entropy(y[side]) for side in (x < c, x > c)) for c in cuts]
    cut = cuts[np.argmin(np.round(left, 11))]
    low, high = x < cut, x > cut
    k, k1, k2 = (len(set(part)) for part in (y, y[low], y[high]))
    delta = math.log2(3**k - 2) - k * entropy(y) + k1 * entropy(y[low]) + k2 * entropy(y[high])
    gain = entropy(y) - min(left)
    if gain <= 1e-12 or gain <= (math.log2(len(cuts)) + delta) / len(y):
        return []
    return [*mdl_cuts(x[low], y[low]), cut, *mdl_cuts(x[high], y[high])]


@pytest.mark.slow
@pytest.mark.parametrize("n_classes", [2, 5])
@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
def test_mutual_information_equals_the_plain_recursion(n_classes, store):
    rng = np.random.default_rng(0)
    y = rng.integers(n_classes, size=120)
    X = (y[:, None] + rng.normal(size=(120, 16)) * np.geomspace(0.1, 9, 16)).round(1)
    expected = [mutual_info_score(y, np.digitize(x, mdl_cuts(x, y))) / math.log(2) for x in X.T]
    assert 0 < np.count_nonzero(expected) < 16
    assert weights.mutual_information(store(X), y) == pytest.approx(expected, abs=1e-10)


def test_nominal_values_are_bins_and_missing_rows_are_spread():
    X = np.array([["a", "k"], ["a", "k"], ["a", "k"], ["b", "k"], [None, "k"]], object)
    table = np.array([[3, 0], [0 + 0.75, 1 + 0.25]])
    expected = entropy([0, 0, 0, 1, 1]) - table.sum(0) @ stats.entropy(table, base=2) / 5
    assert weights.mutual_information(X, [0, 0, 0, 1, 1]) == pytest.approx([expected, 0])


def test_equal_frequency_bins_step_in_when_mdl_finds_nothing():
    rng = np.random.default_rng(1)
    X, y = rng.normal(size=(100, 3)), rng.integers(2, size=100)
    assert not any(mdl_cuts(x, y) for x in X.T)
    expected = [mutual_info_score(y, (stats.rankdata(x) - 1) // 10) / math.log(2) for x in X.T]
    assert weights.mutual_information(X, y) == pytest.approx(expected)


def test_relieff_by_hand():
    X, y = [[0, 0], [1, 10], [9, 0], [10, 10]], [0, 0, 1, 1]
    assert weights.relieff(X, y, n_neighbors=1) == pytest.approx([0.9 - 0.1, 0 - 1])


@pytest.mark.slow
@pytest.mark.parametrize("weigh", [weights.relieff, weights.neighbourhood_components])
@pytest.mark.parametrize("continuous", [False, True])
@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
def test_neighbour_weights_see_an_interaction(weigh, continuous, store):
    X = np.random.default_rng(0).uniform(-1, 1, (400, 12))
    y = X[:, 3] * X[:, 7]
    X[::9, 5] = np.nan
    found = weigh(store(X), y if continuous else y > 0, random_state=0)
    assert set(np.argsort(found)[-2:]) == {3, 7}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("registration", "continuous"),
    [
        ((weights.mutual_information, {}), True),
        ((weights.relieff, {}), False),
        ((f_classif, {}), False),
        ((mutual_info_classif, {}), False),
        ((r_regression, {}), True),
        ((weights.importance, {"estimator": RandomForestClassifier(20)}), False),
        ((weights.importance, {"estimator": LogisticRegression()}), False),
    ],
)
def test_any_weighting_directs_the_start_reproducibly(registration, continuous):
    X = np.random.default_rng(0).normal(size=(150, 20))
    y = X[:, 4] if continuous else X[:, 4] > 0
    X[0, 0] = np.nan
    toolbox, seen = algorithms.isbpso(size=200, generations=0), []
    toolbox.register("weigh", registration[0], **registration[1])

    def look(search):
        seen.append((list(search.weights), np.mean(search.population, axis=0).argmax()))

    for _ in range(2):
        FeatureSelector(algorithm=toolbox, callback=look, random_state=0).fit(X, y)
    assert seen[0] == seen[1]
    assert seen[0][1] == 4


def test_the_combined_rank_sees_features_that_act_alone_and_together():
    X = np.random.default_rng(0).uniform(-1, 1, (400, 12))
    y = 2 * (X[:, 3] * X[:, 7] > 0) + (X[:, 9] > 0)
    combined = weights.combined_rank(X, y, random_state=0)
    assert set(np.argsort(combined)[-3:]) == {3, 7, 9}
    assert combined[9] == 1 / 11


def test_a_model_without_importances_is_named():

    with pytest.raises(TypeError, match="GaussianNB has neither"):
        weights.importance([[0], [1]], [0, 1], GaussianNB())


@pytest.mark.slow
@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
def test_symmetric_uncertainty_is_the_normalised_information_of_the_bins(store):
    rng = np.random.default_rng(0)
    y = rng.integers(3, size=90)
    X = rng.normal(size=(90, 8)) + np.outer(y, np.linspace(0, 3, 8))
    expected = [normalized_mutual_info_score(y, np.digitize(x, mdl_cuts(x, y))) for x in X.T]
    assert weights.symmetric_uncertainty(store(X), y) == pytest.approx(expected, abs=1e-9)
    assert expected[0] == 0 < expected[-1]


@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
def test_variance_and_correlation(store):
    rng = np.random.default_rng(0)
    X, y = rng.exponential(size=(30, 5)) * [1, 10, 100, 1, 1], rng.integers(3, size=30)
    with_constant = store(np.column_stack([X, np.full(30, 0.1)]))
    assert weights.variance(with_constant, y) == pytest.approx([*minmax_scale(X).var(axis=0), 0])
    assert weights.correlation(with_constant, y) == pytest.approx([*abs(r_regression(X, y)), 0])


def test_the_f_score_orders_columns_as_scikit_learns_tests_do():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(80, 30)) * rng.uniform(1, 9, 30) + 1e6, rng.integers(3, size=80)
    assert list(weights.f_score(X, y).argsort()) == list(f_classif(X - 1e6, y)[0].argsort())
    values = rng.lognormal(size=80)
    expected = f_regression(X - 1e6, rankdata(values))[0]
    assert list(weights.f_score(X, values).argsort()) == list(expected.argsort())


@pytest.mark.parametrize("n_values", [0, 2, 25])
def test_the_f_score_of_noise_is_standard_normal_however_many_values_it_has(n_values):
    rng = np.random.default_rng(0)
    X = rng.integers(n_values, size=(500, 400)) if n_values else rng.normal(size=(500, 400))
    scores = weights.f_score(X, rng.integers(3, size=500), nominal=[bool(n_values)] * 400)
    assert (scores.mean(), scores.std()) == pytest.approx((0, 1), abs=0.2)


def test_backward_ridge_drops_what_a_ridge_would_miss_least():
    rng = np.random.default_rng(0)
    X = scale(rng.normal(size=(7, 9)) + rng.normal(size=(7, 1)))  # It starts wider than tall.
    y = scale(X @ rng.normal(size=9))
    penalty = max(1, RidgeCV(7 * np.logspace(-6, 2, 17)).fit(X, y).alpha_ / 3)

    def explained(columns):
        return y @ Ridge(penalty).fit(X[:, columns], y).predict(X[:, columns])

    left, dropped = list(range(9)), []
    while len(left) > 1:
        dropped.append(max(left, key=lambda gone: explained([j for j in left if j != gone])))
        left.remove(dropped[-1])
    assert weights.backward_ridge(X, y, Ridge()).argsort().tolist() == dropped + left


def test_the_booster_equals_scikit_learns_when_leaves_are_not_shrunk():
    rng = np.random.default_rng(0)
    X = rng.integers(8, size=(400, 4))
    y = X[:, 0] * X[:, 1] + 5 * X[:, 2] + rng.normal(size=400)
    residuals, heavy = (y - y[:300].mean())[:, None], np.full(300, 1e9)
    boost(np.ascontiguousarray(X.T, np.uint8), heavy, residuals, np.zeros(4), 5, 2, 0.3)
    model = GradientBoostingRegressor(n_estimators=5, max_depth=2, learning_rate=0.3)
    assert residuals[:, 0] == pytest.approx(y - model.fit(X[:300], y[:300]).predict(X), abs=1e-5)


def test_boosted_elimination_sees_an_interaction_and_a_rare_class_in_a_tall_table():
    X = np.random.default_rng(0).normal(size=(20_000, 8))
    y = np.where(X[:, 6] > 3, 2, (X[:, 1] > 0.3) ^ (X[:, 4] > 0.3))
    balanced = 1 / np.bincount(y)[y]
    assert set(weights.boosted_elimination(X, y, row_weights=balanced).argsort()[-3:]) == {1, 4, 6}
