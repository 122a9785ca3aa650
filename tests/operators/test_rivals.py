"""The operators of WOA, HHO, binary DE, SFE, CHC and PBIL, by hand or by distribution."""

import math

import numpy as np
import pytest
from operator_helpers import MANY, WIDE, Fixed, at, scored
from scipy import special, stats

from deapfs import operators as ops


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize(
    ("u", "progress", "expected"),
    [
        # l = -0.2: a spiral around the best, at 5.
        (0.4, 0.0, 5 + 3 * math.exp(-0.2) * math.cos(0.4 * math.pi)),
        # C = 1.8 and A = 0.8: towards the best.
        (0.9, 0.5, 5 - 0.8 * (1.8 * 5 - 2)),
        # A = 1.6: around another whale, at -1.
        (0.9, 0.0, -1 - 1.6 * (1.8 + 2)),
    ],
)
def test_a_whales_three_moves(u, progress, expected):
    state = {"population": [at([-1])], "best": at([5]), "progress": progress}
    (whale,) = ops.mut_whale(at([2]), **state, space=WIDE, rng=Fixed(u))
    assert whale.position == pytest.approx([expected])


@pytest.mark.parametrize(
    ("u", "state", "expected"),
    [
        (0.4, {"energy": 1.5}, -1 - 0.4 * (1 + 0.8 * 2)),
        (0.6, {"energy": -1.5}, 5 + 1 - 0.6 * 20),
        (0.6, {"energy": 0.8}, 5 - 2 - 0.8 * (1.2 * 5 - 2)),
        (0.6, {"energy": -0.2}, 5 + 0.2 * 3),
        (0.6, {"energy": 0.8, "diving": True}, 5 - 0.8 * (1.2 * 5 - 2)),
        (0.6, {"energy": 0.2, "diving": True}, 5 - 0.2 * (1.2 * 5 + 1)),
        (0.6, {"progress": 0.5}, 5 - 0.2 * 3),
    ],
)
def test_a_hawks_six_moves(u, state, expected):
    shared = {"population": [at([-1])], "best": at([5]), "space": WIDE}
    (hawk,) = ops.mut_hawk(at([2]), **state, **shared, rng=Fixed(u))
    assert hawk.position == pytest.approx([expected])


def test_levy_steps_have_the_tails_of_a_stable_law_of_index_one_and_a_half(rng):
    (hawk,) = ops.mut_levy_flight(at(np.zeros(10 * MANY)), space=WIDE, rng=rng)
    # Such a law has P(|L| > x) = 2 G(a) sin(pi a / 2) / (pi x ** a); U divides that by 1 + a.
    tail = 2 * special.gamma(1.5) * math.sin(0.75 * math.pi) / (math.pi * 5**1.5) / 2.5
    assert np.mean(np.abs(hawk.position) > 0.05) == pytest.approx(tail, rel=0.05)
    assert np.mean(hawk.position > 0) == pytest.approx(0.5, abs=0.01)


@pytest.mark.parametrize(
    ("transfer", "expected"),
    [("S2", special.expit([0.3, 0.3])), ("V2", [math.tanh(0.3), 1 - math.tanh(0.7)])],
)
def test_a_transfer_function_sets_or_flips(transfer, expected, rng):
    bits = np.repeat([False, True], MANY)
    decoded = ops.decode_transfer(np.full(2 * MANY, 0.3), transfer, bits=bits, rng=rng)
    assert decoded.reshape(2, -1).mean(axis=1) == pytest.approx(expected, abs=0.01)


def test_the_differential_mutant_is_made_of_three_others(rng):
    others = [scored(bits) for bits in ([1, 0, 0, 1, 0], [0, 1, 0, 1, 0], [0, 0, 1, 0, 0])]
    state = {"population": [scored([1] * 5), *others], "index": 0, "rng": rng}
    mutants = {
        "".join(map(str, ops.mut_binary_differential(scored([1] * 5), 1.0, **state)[0]))
        for _ in range(100)
    }
    assert mutants == {"10100", "01100", "11010", "10110", "01110"}


@pytest.mark.parametrize(("rate", "taken"), [(0.0, 1), (0.3, 0.3 * MANY)])
def test_a_differential_trial_takes_a_share_of_the_mutant(rate, taken, rng):
    state = {"population": [scored(np.ones(MANY))] * 4, "rng": rng}
    (trial,) = ops.mut_binary_differential(scored(np.zeros(MANY)), rate, **state)
    assert sum(trial) == pytest.approx(taken, rel=0.03)


@pytest.mark.parametrize(("progress", "share"), [(0.0, 0.3), (0.5, 0.1505)])
def test_sfe_drops_with_replacement(progress, share, rng):
    (subset,) = ops.mut_drop_share(scored(np.arange(MANY) % 2), progress=progress, rng=rng)
    assert not any(subset[::2])
    assert np.mean(subset[1::2]) == pytest.approx(math.exp(-2 * share), abs=0.01)


def test_sfe_adds_an_unmasked_feature_when_none_would_remain(rng):
    allowed = np.array([1, 0, 0, 1], bool)
    assert ops.mut_drop_share(scored([1, 0, 0, 0]), allowed=allowed, rng=rng) == ([1, 0, 0, 1],)


def test_half_uniform_crossover_swaps_half_of_the_differences_evenly(rng):
    parents = [1, 0, 1, 1, 1, 0, 0], [1, 0, 0, 0, 0, 1, 1]
    pairs = np.array([ops.cx_half_uniform(*map(scored, parents), rng=rng) for _ in range(500)])
    swapped = pairs[:, 0] != parents[0]
    assert (pairs.sum(axis=1) == np.sum(parents, axis=0)).all()
    assert (swapped.sum(axis=1) == 2).all()
    assert stats.chisquare(swapped.sum(axis=0)[2:]).pvalue > 0.01


@pytest.mark.parametrize(
    ("u", "expected"),
    [(0.9, [0.55, 0.5875, 0.4125, 0.45]), (0.01, [0.5725, 0.608125, 0.441875, 0.4775])],
)
def test_pbil_learns_from_the_best_and_the_worst(u, expected):
    samples = [scored([0, 0, 0, 1], 2), scored([1, 1, 0, 0], 3), scored([1, 0, 1, 0], 1)]
    learned = ops.update_incremental(np.full(4, 0.5), population=samples, rng=Fixed(u))
    assert learned == pytest.approx(expected)
