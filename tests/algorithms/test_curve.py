"""The parts by which the default reads its race: the ladder, the curve, and the test of signal."""

import numpy as np
import pytest
from scipy.stats import sem

from deapfs._auto.curve import curve_of, ladder
from deapfs._auto.signal import beats_shuffled_targets
from deapfs._families import make_task


def test_caution_marks_a_size_down_by_the_errors_of_the_steps_above_it():
    by_size = {1: np.array([0.0, 0.04]), 4: np.array([0.49, 0.51]), 16: np.array([0.88, 0.94])}
    first, second = 0.4 * 5 * (1 - 1 / 2) * 0.01, 0.4 * 5 * (1 / 2 - 1 / 4) * 0.02
    expected = [0.02 - first - second, 0.5 - second, 0.91]
    assert curve_of([by_size], 0.4)["score"].tolist() == pytest.approx(expected)


def test_shuffles_find_many_weak_columns_and_are_not_misled_by_skewed_noise():
    def has_signal(seed, shift):
        r = np.random.RandomState(seed)
        y = np.repeat(range(4), [25, 10, 3, 2])
        X = (
            np.exp(1.5 * r.randn(40, 400))
            if not shift
            else r.randn(40, 400) + shift * (y == 1)[:, None]
        )
        return beats_shuffled_targets(make_task(X, y, None, None, 2, seed))

    assert sum(has_signal(seed, 0) for seed in range(30)) <= 4
    assert sum(has_signal(seed, 0.4) for seed in range(5)) >= 4


def test_shuffles_respect_groups_and_find_signal_within_or_between_them():
    def has_signal(seed, within=0, between=0):
        r, groups = np.random.RandomState(seed), np.arange(240) % 40
        level, own = r.randn(40)[groups], r.randn(240) * bool(within)
        X = r.randn(40, 8)[groups] + 0.1 * r.randn(240, 8)
        X[:, 0] += within * own + between * level
        return beats_shuffled_targets(make_task(X, level + own, None, None, 2, seed, groups))

    assert sum(has_signal(seed) for seed in range(30)) <= 4
    assert all(has_signal(seed, within=0.3) and has_signal(seed, between=3) for seed in range(3))


def test_smoothing_evens_out_luck_and_keeps_a_real_step():
    noise = np.array([0.1, -0.1, 0.1, -0.1, 0])
    by_size = {1: 0.2 + noise / 100, 2: np.full(5, 0.8), 4: 0.801 + noise, 8: np.full(5, 0.8)}
    by_size = {size: each + np.linspace(-0.1, 0.1, 5) for size, each in by_size.items()}
    first, *rest = curve_of([by_size], 0)["score"]
    assert [first, *rest] == pytest.approx([0.2, 0.8, 0.8, 0.8], abs=4e-4)
    assert np.ptp(rest) < 1e-9


def test_no_score_moves_by_more_than_two_of_its_standard_errors():
    rng = np.random.default_rng(0)
    for _ in range(50):
        table = rng.random((9, 1)) + rng.lognormal(-2, 2, (9, 1)) * rng.normal(size=(9, 5))
        curve = curve_of([dict(zip(2 ** np.arange(9), table, strict=True))], rng.random())
        assert all(abs(curve["score"] - table.mean(axis=1)) <= 2.001 * sem(table, axis=1))


def test_a_noisy_size_does_not_drag_down_a_neighbour_that_is_level_with_the_next():
    noise = np.array([0.3, -0.3, 0.3, -0.3, 0])
    by_size = {7: 0.5 + noise, 8: 0.95 + noise / 500, 9: np.full(5, 0.95)}
    assert np.diff(curve_of([by_size], 0)["score"])[1] < 0.001


@pytest.mark.parametrize(("least", "most"), [(1, 1), (1, 5), (3, 12), (1, 5000)])
def test_the_ladder_has_both_ends_and_no_size_twice(least, most):
    sizes = ladder(least, most, 7)
    assert sizes == sorted(set(sizes), reverse=True)
    assert (sizes[0], sizes[-1], len(sizes)) == (most, least, min(8, most - least + 1))
