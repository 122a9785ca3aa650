import runpy
from pathlib import Path

import numpy as np
import pytest
from scipy import stats
from sklearn.feature_selection import SelectKBest, f_regression
from sklearn.linear_model import Ridge
from sklearn.naive_bayes import GaussianNB

from deapfs import FeatureSelector, assess
from deapfs._assessment.intervals import _of_error, half_width, wilson


def test_the_half_width_is_welchs():
    first, second = np.array([1.0, 4, 2, 8]), np.array([3.0, 3.5, 2, 2.2, 4, 3.1])
    low, high = stats.ttest_ind(first, second, equal_var=False).confidence_interval()
    parts = [(stats.sem(each) ** 2, len(each) - 1) for each in (first, second)]
    assert half_width(*parts) == pytest.approx((high - low) / 2)


@pytest.mark.parametrize("right", [1, 30, 58])
def test_wilsons_interval_is_scipys(right):
    share = right / 60
    reach = stats.norm.ppf(0.975) * np.sqrt(share * (1 - share) / 60)
    expected = stats.binomtest(right, 60).proportion_ci(method="wilson")
    assert wilson(share, reach, 60) == pytest.approx(expected)


def test_an_errors_interval_is_skewed_like_a_gamma():
    exact = stats.gamma(20, scale=1 / 20)
    assert _of_error(1, 1.96 * exact.std()) == pytest.approx(exact.interval(0.95), abs=0.025)


def test_with_one_subset_the_width_is_the_binomial_one_with_its_factor():
    rng = np.random.default_rng(0)
    y = np.arange(40) % 2
    X = rng.normal(size=(40, 2)) + np.outer(y, [2, 0])
    report = assess(SelectKBest(k=1), X, y, estimator=GaussianNB(), cv=4, random_state=0)
    variance = 1.5 * report.score * (1 - report.score) / 39
    reach = stats.t.ppf(0.975, 39) * np.sqrt(variance)
    assert report.interval == pytest.approx(wilson(report.score, reach, 40))


@pytest.mark.filterwarnings("ignore:Column")
def test_a_small_sample_without_a_mistake_proves_little():
    y = np.arange(30) % 2
    X = np.random.default_rng(0).normal(size=(30, 2)) + np.outer(y, [50, 0])
    report = assess(SelectKBest(k=1), X, y, estimator=GaussianNB(), cv=3, random_state=0)
    assert (report.score, report.gain, report.verdict) == (1, 0, "cannot tell")
    assert report.interval[0] < stats.binomtest(30, 30).proportion_ci().low


@pytest.mark.slow
def test_the_interval_of_a_selector_that_is_good_by_luck_spans_both_outcomes():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1000, 2))
    y = X[:, 0] + rng.normal(size=1000)
    lucky = FeatureSelector(Ridge(), algorithm="random_search", max_evals=1, max_features=1)
    report = assess(lucky, X, y, random_state=0)
    assert report.interval[0] < 0 < 0.5 < report.interval[1]


@pytest.mark.slow
def test_the_benchmark_measures_the_interval_that_assess_gives(monkeypatch):
    folder = Path(__file__).parents[2] / "benchmarks"
    monkeypatch.syspath_prepend(folder)
    benchmark = runpy.run_path(str(folder / "intervals.py"))
    draw, selector, model, _ = benchmark["DESIGNS"]["top 5, ridge, R²"]
    X, y, _ = draw(np.random.default_rng([2025, 2, 60, 1, 1]), 60, 1)
    report = assess(selector, X, y, cv=5, estimator=model, random_state=1)
    measured = benchmark["replicate"]("top 5, ridge, R²", 60, 1, 1)
    assert measured["score"][1:4] == [report.score, *report.interval]


@pytest.mark.slow
def test_the_interval_of_a_log_normal_targets_r2_reaches_down_to_the_truth():
    # For y = exp(x + noise / 2), the best line explains var(x) E(y)² / var(y).
    truth, rng, lows = 1 / np.expm1(1.25), np.random.default_rng(0), []
    for seed in range(12):
        X = rng.normal(size=(300, 1))
        y = np.exp(X[:, 0] + rng.normal(0, 0.5, 300))
        selector = SelectKBest(f_regression, k=1)
        lows.append(assess(selector, X, y, cv=3, estimator=Ridge(), random_state=seed).interval[0])
    assert np.quantile(lows, 0.9) < truth - 0.05
