import itertools
import math
import random
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from deap import base, tools
from problems import Linear, classification, solve

import deapfs
from deapfs import algorithms, steps
from deapfs import operators as ops


def test_it_finds_the_brute_force_optimum_of_a_knapsack():
    value, weight = np.random.default_rng(0).integers(1, 30, (2, 12))

    def pack(bits):
        return (value @ bits if weight @ bits <= 80 else 0,)

    optimum = max(pack(np.array(bits))[0] for bits in itertools.product((0, 1), repeat=12))
    assert solve(algorithms.isbpso(), 12, pack).fitness == optimum


def test_ties_go_to_fewer_features_and_then_to_the_first_seen():
    toolbox = algorithms.random_search(generations=0)
    toolbox.register("population", lambda: [[1, 1, 0], [0, 0, 1], [0, 1, 0]])
    assert list(solve(toolbox, 3, lambda bits: (1,)).best) == [0, 0, 1]


def test_constraints_hold_for_every_string_that_is_scored():
    objective = Linear(12)
    toolbox = algorithms.ga(indpb=0.9)
    limits = {"keep": [0], "feature_groups": [[3, 4, 9]], "min_features": 3, "max_features": 4}
    solve(toolbox, 12, objective, max_evals=400, **limits)
    asked = np.array(objective.asked)
    assert asked[:, 0].all()
    assert (asked[:, [4, 9]] == asked[:, [3]]).all()
    assert set(asked.sum(axis=1) - 2 * asked[:, 3]) == {3, 4}


def test_a_tight_limit_on_many_bits_is_met_at_once_and_improved_on():
    objective = Linear(3000)
    log = solve(algorithms.sbpso(generations=20), 3000, objective, max_features=300).logbook
    assert max(bits.sum() for bits in objective.asked) == 300
    assert log[-1]["best_fitness"] > log[0]["best_fitness"]


def test_patience_counts_generations_without_improvement():
    result = solve(algorithms.sbpso(), 8, patience=4)
    history = result.logbook.select("best_fitness")
    assert result.stop_reason == "patience"
    assert history[-5:] == [result.fitness] * 5
    assert result.fitness not in history[:-5]


def test_a_callback_stops_the_run_and_cannot_disturb_its_randomness():
    def meddle(search):
        random.random(), np.random.random(), search.rng.random()
        return search.generation == 3

    stopped, unbroken = solve(algorithms.ga(), callback=meddle), solve(algorithms.ga())
    assert (stopped.stop_reason, list(stopped.logbook)) == ("callback", unbroken.logbook[:4])


@pytest.mark.slow
def test_scoring_cannot_disturb_the_searchs_randomness():
    objective, state = Linear(20), random.getstate()
    noisy = solve(algorithms.ga(), evaluate=lambda bits: (random.random(), objective(bits))[1])
    assert list(noisy.logbook) == list(solve(algorithms.ga()).logbook)
    assert random.getstate() == state


def test_operators_that_use_numpys_global_generator_are_seeded():
    def mutate(bits):
        bits[np.random.randint(len(bits))] ^= int(np.random.normal() > -1)
        return (bits,)

    toolbox = algorithms.ga(generations=5)
    toolbox.register("mutate", mutate)
    logs = [list(solve(toolbox, random_state=seed).logbook) for seed in (0, 0, 1)]
    assert logs[0] == logs[1] != logs[2]


@pytest.mark.slow
def test_concurrent_runs_are_reproducible():
    def log(seed):
        return list(solve(algorithms.ga(generations=30), 40, random_state=seed).logbook)

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(log, range(4))) == list(map(log, range(4)))


@pytest.mark.slow
@pytest.mark.parametrize("reason", ["max_time", "interrupted"])
def test_a_run_cut_short_is_a_prefix_of_the_unbroken_one(reason, monkeypatch, recwarn):
    cut, whole, now = Linear(40), Linear(40), time.monotonic

    def evaluate(bits):
        if len(cut.asked) == 100 and reason == "interrupted":
            raise KeyboardInterrupt
        if len(cut.asked) == 100:
            monkeypatch.setattr(time, "monotonic", lambda: now() + 1e4)
        return cut(bits)

    result = solve(algorithms.isbpso(), 40, evaluate, max_time=1e3)
    unbroken = solve(algorithms.isbpso(), 40, whole)
    assert result.stop_reason == reason
    assert 90 <= result.n_evals <= 150
    np.testing.assert_array_equal(cut.asked, whole.asked[: len(cut.asked)])
    assert list(result.logbook) == unbroken.logbook[: len(result.logbook)]
    assert any("cut short" in str(w.message) for w in recwarn) == (reason == "interrupted")


def test_a_run_that_asks_for_nothing_ends():
    toolbox = algorithms.sbpso()
    toolbox.register("generation", lambda search: None)
    assert solve(toolbox, max_evals=500).stop_reason == "idle"


@pytest.mark.slow
@pytest.mark.parametrize("fail", [lambda: (math.nan,), lambda: 1 / 0])
def test_a_failed_score_never_wins(fail):
    with pytest.warns(RuntimeWarning, match="could not be scored"):
        result = solve(algorithms.isbpso(), 8, lambda bits: fail() if bits[0] else (sum(bits),))
    assert list(result.best) == [0] + [1] * 7


def test_if_all_fail_the_first_error_is_raised():
    calls = itertools.count()

    def evaluate(bits):
        raise KeyError(next(calls))

    with pytest.raises(KeyError, match=r"^0$"):
        solve(algorithms.abc(), 30, evaluate)
    assert next(calls) < 300


@pytest.mark.parametrize("select", [tools.selRoulette, tools.selStochasticUniversalSampling])
def test_proportional_selection_favours_the_fitter_among_negative_fitnesses(select):
    chosen, toolbox = [], algorithms.sbpso(generations=1)
    toolbox.register("population", lambda: [[1, 0, 0], [1, 1, 0], [1, 1, 1]])
    toolbox.register("select", select)
    toolbox.register("generation", lambda s: chosen.extend(s.select("select", s.population, 3000)))
    solve(toolbox, 3, lambda bits: (-sum(bits),))
    shares = np.bincount(np.sum(chosen, axis=1), minlength=4)[1:] / 3000
    assert shares == pytest.approx([2 / 3, 1 / 3, 0], abs=0.03)


def test_a_guide_steers_and_evaluate_has_the_last_word():
    toolbox = algorithms.sbpso()
    toolbox.register("guide", lambda bits: (bits[0] - sum(bits[1:]),))
    result = solve(toolbox, 5, lambda bits: (10 * sum(bits),))
    assert (list(result.best), result.fitness) == ([1, 0, 0, 0, 0], 10)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("alias", "operator", "message"),
    [
        ("mate", None, r"no alias 'mate'.*register\('mate', operators.cx_one_point\)"),
        ("generations", None, "no alias 'generations'"),
        ("move", lambda bits: bits, r"'move' must return a tuple.*return \(individual,\)"),
        ("move", lambda bits: None, "'move' must return a tuple"),
        ("move", lambda bits: (bits[:3],), "'move' returned an individual of 3 bits"),
        (
            "mutate",
            lambda bits: ([0.5] * 20,),
            "'mutate' must return individuals of zeros and ones",
        ),
        ("mutate", lambda bits: tools.mutUniformInt(bits, 2, 5, 1), "holds the value"),
        ("mutate", tools.mutFlipBit, "'mutate' needs the argument 'indpb'"),
        ("mate", lambda a, b: (a,), "'mate' must return a tuple of 2"),
        ("select", lambda population, k: [], "'select' must return k=30"),
        ("select", lambda population, k: list(range(k)), "'select' must return a list of the"),
        ("mask", lambda population: [1, 2], "'mask' must return 20 booleans"),
        ("mask", lambda population: [False] * 20, "'mask' leaves 0 bits"),
        ("population", lambda: [0, 1], "'population' must return a list of individuals"),
        ("weigh", lambda: [1, 2], "'weigh' must return one number for each"),
        ("evaluate", sum, "'evaluate' must return a tuple"),
        ("generation", ops.mut_cauchy, "'generation' takes steps, but mut_cauchy is an operator"),
        ("generation", lambda search: steps.fly, "'generation' must be a step"),
    ],
)
def test_a_miswired_toolbox_gets_an_error_that_names_the_alias(alias, operator, message):
    toolbox = algorithms.isbpso()
    toolbox.register("evaluate", Linear(20))
    toolbox.register(alias, operator) if operator else toolbox.unregister(alias)
    with pytest.raises((TypeError, ValueError), match=message):
        deapfs.run(toolbox, 20, random_state=0)


def test_a_toolbox_written_the_deap_way():
    toolbox = base.Toolbox()
    toolbox.register("bit", random.randint, 0, 1)
    toolbox.register("individual", tools.initRepeat, list, toolbox.bit, 20)
    toolbox.register("population", tools.initRepeat, list, toolbox.individual, n=20)
    toolbox.register("move", ops.mut_sticky_flip)
    toolbox.register("generation", steps.fly)
    assert solve(toolbox, 20, lambda bits: (sum(bits),), max_evals=1500).fitness == 20


def test_an_operators_own_error_says_under_which_alias_it_ran():
    toolbox = algorithms.ga()
    toolbox.register("mate", lambda a, b: 1 / 0)
    with pytest.raises(ZeroDivisionError, match="registered as 'mate'"):
        solve(toolbox)


def test_evaluate_gets_a_plain_list():
    toolbox = algorithms.sbpso()
    result = solve(toolbox, 4, lambda bits: (300 * bits[0] + (bits == [1, 0, 1, 0]),))
    assert (list(result.best), result.fitness) == ([1, 0, 1, 0], 301)


def test_a_fit_inside_a_step_or_callback_leaves_the_runs_streams_alone():
    def inner(search):
        deapfs.FeatureSelector(algorithm=algorithms.ga(4, 2), random_state=1).fit(*classification())

    def fit(*more, **settings):
        toolbox = algorithms.ga(6, 4)
        toolbox.register("generation", steps.sequence(*more, steps.breed))
        selector = deapfs.FeatureSelector(algorithm=toolbox, random_state=0, **settings)
        return list(selector.fit(*classification()).logbook_)

    before = random.getstate()
    assert fit() == fit(inner, callback=inner)
    assert random.getstate() == before
    assert fit() == fit(callback=lambda search: random.random())
