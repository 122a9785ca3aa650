"""Tasks, reaches and the other steps for wide data."""

import pickle

import numpy as np
import pytest
from problems import Linear, classification, solve
from scipy.special import expit
from sklearn.preprocessing import minmax_scale
from step_helpers import flat, from_members, last_search

import deapfs
from deapfs import FeatureSelector, algorithms, steps
from deapfs import operators as ops

BITS = np.arange(20)


def on(columns, toolbox):
    toolbox.register("columns", tuple, np.isin(BITS, columns))
    return toolbox


def together(*toolboxes, **settings):
    toolbox = algorithms.random_search(size=1, generations=20)
    toolbox.register("start", combined := steps.tasks(*toolboxes, **settings))
    toolbox.register("generation", combined)
    return toolbox


@pytest.mark.slow
@pytest.mark.parametrize("name", ["isbpso", "ga", "abc", "pso", "nsga2"])
def test_a_task_of_any_family_keeps_to_its_columns(name):
    parts = [on(columns, algorithms.get(name, size=6)) for columns in (BITS[:12], BITS[8:])]
    toolbox = pickle.loads(pickle.dumps(together(*parts)))
    solve(toolbox, 20, objective := Linear(20))
    sides = {(bits[:8].any(), bits[12:].any()) for bits in objective.asked}
    assert {(True, False), (False, True)} <= sides
    assert (True, True) not in sides
    assert "tasks(" in deapfs.describe(toolbox)


def rest(search):
    pass


@pytest.mark.parametrize(("n_migrants", "expected"), [(0, [9]), (1, [8, 9, 10, 11])])
def test_a_migrant_is_cut_to_its_new_task_and_scored(n_migrants, expected):
    rich = on(BITS[:12], from_members([1] * 20, generation=rest))
    poor = on(BITS[8:], from_members(list(BITS == 9), generation=rest))
    toolbox = together(rich, poor, n_migrants=n_migrants)
    member = last_search(toolbox, 20, lambda bits: (sum(bits),)).population[1]
    assert (np.flatnonzero(member).tolist(), member.score) == (expected, len(expected))


def test_operators_see_the_other_tasks_and_how_long_theirs_has_stalled():
    seen = []

    def move(individual, others, stalled):
        seen.append(({n: sum(task.best) for n, task in others.items()}, stalled))
        return (individual,)

    parts = [from_members(list(size > BITS), move=move, generation=steps.fly) for size in (3, 5)]
    solve(together(*parts, n_migrants=0), 20, flat, max_evals=6)
    assert seen == [({1: 5}, 0), ({0: 3}, 0), ({1: 5}, 1), ({0: 3}, 1)]


def test_a_task_too_narrow_for_the_limits_uses_all_columns():
    result = solve(together(on([0, 1], algorithms.ga(6))), 20, min_features=3)
    assert sum(result.best) >= 3
    with pytest.raises(TypeError, match="'columns' must return 20 booleans"):
        solve(together(from_members([1] * 20, generation=rest, columns=lambda: [0, 1])))


def test_columns_outside_a_task_are_named_as_unused():
    with pytest.warns(UserWarning, match="'columns' is not used"):
        solve(on([0], algorithms.ga(6, 1)))


def test_a_swap_keeps_the_number_of_columns():
    masks = []
    step = steps.sequence(lambda search: masks.append(search.allowed), steps.swap_columns)
    solve(together(on(BITS[:10], from_members([1] * 20, generation=step))))
    assert {mask.sum() for mask in masks} == {10}
    assert set(np.diff(masks, axis=0).sum(axis=1)) == {2}


@pytest.mark.parametrize("name", ["isbpso", "bstabc_dcm", "vlpso"])
def test_any_family_keeps_within_its_reach(name):
    toolbox, seen = algorithms.get(name, generations=4), []
    toolbox.register("weigh", np.negative, BITS)
    toolbox.register("population", ops.init_reaches, n=8, divisions=4)
    solve(toolbox, callback=lambda s: seen.extend((m.reachable, np.array(m)) for m in s.population))
    assert not any(bits[reach.sum() :].any() for reach, bits in seen)
    assert any(reach.sum() < 20 for reach, _ in seen)


@pytest.mark.parametrize(("ideal", "lengths"), [(15, [4, 8, 15, 12]), (20, [5, 10, 15, 20])])
def test_the_best_division_becomes_the_longest(ideal, lengths):
    toolbox = from_members(generation=steps.shorten_reaches, weigh=lambda: -BITS)
    toolbox.register("population", ops.init_reaches, n=4, divisions=4)
    search = last_search(toolbox, 20, lambda bits: (-abs(sum(bits) - ideal),))
    assert [member.reachable.sum() for member in search.population] == lengths
    assert [sum(member) for member in search.population] == lengths
    assert search.n_evals == 4 + 3 * (ideal < 20)


def test_sfe_hands_its_columns_to_a_swarm_once_it_stalls():
    objective, seen = Linear(60), []
    toolbox = algorithms.sfe_pso(size=10, generations=600)
    log = solve(toolbox, 60, objective, callback=lambda search: seen.append(search.best)).logbook
    turn = log.select("phase").index(1)
    assert turn > 200
    assert seen[turn - 100] is seen[turn - 1]
    assert log[turn]["allowed"] == sum(seen[turn - 1])
    assert log[-1]["evals"] == 1 + 600 + 10


def test_mf_cso_and_ps_nsga_spend_what_their_papers_do():
    assert solve(algorithms.mf_cso(size=6, generations=3)).n_evals == 24 * 4
    spent = np.diff(solve(algorithms.ps_nsga(size=10, generations=9)).logbook.select("evals"))
    assert 20 <= spent.min() < spent.max() <= 40


@pytest.mark.parametrize(("budget", "expected"), [(None, 50), (6300, 30), (500, 20)])
def test_ps_nsgas_population_follows_the_width_and_the_budget(budget, expected):
    stopped = solve(algorithms.ps_nsga(), 1000, max_evals=budget, callback=lambda search: True)
    assert stopped.n_evals == expected


def test_the_steering_matrix_starts_from_weights_and_fronts_and_then_relaxes():
    seen = []

    def move(individual, steering):
        seen.append(steering)
        individual[:] = [1, 0] if len(seen) == 1 else individual
        return (individual,)

    toolbox = from_members([0, 1], [1, 1], move=move, generation=steps.steer, weigh=lambda: [1, 3])
    toolbox.register("generations", int, 2)
    solve(toolbox, 2, lambda bits: (-bits[0],))
    assert np.array(seen) == pytest.approx(np.array([[[0, 0], [1 / 16, 3 / 16]]] * 2))


def plain_class_distance(X, y):
    X = minmax_scale(X)
    apart = [np.abs(X - row).mean(axis=1) for row in X]
    between = np.mean([row[y != label].min() for row, label in zip(apart, y, strict=True)])
    within = np.mean([row[y == label].max() for row, label in zip(apart, y, strict=True)])
    return expit(-5 * (between - within))


@pytest.mark.parametrize("objectives", [None, ["class_distance", "recall"]])
def test_the_class_distance_is_an_objective_to_minimise(objectives):
    X, y = classification(n_columns=4)
    selector = FeatureSelector(algorithm="ps_nsga", objectives=objectives, max_evals=200)
    front = selector.set_params(random_state=0).fit(X, y).front_
    expected = [plain_class_distance(X[:, support], y) for support in front["support"]]
    assert list(front["class_distance"]) == pytest.approx(expected)
    subsets = [[bool(number >> bit & 1) for bit in range(4)] for number in range(1, 16)]
    assert min(expected) == pytest.approx(min(plain_class_distance(X[:, s], y) for s in subsets))


@pytest.mark.parametrize("name", ["sparse_ea", "moead"])
def test_single_features_do_not_take_the_whole_budget(name):
    X, y = classification(n_columns=600)
    seen = []
    FeatureSelector(algorithm=name, max_evals=300, callback=seen.append, random_state=0).fit(X, y)
    assert (seen[-1].history.masks.sum(axis=1) > 1).sum() > 200
    assert seen[-1].generation > 5
