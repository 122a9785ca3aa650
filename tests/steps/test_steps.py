from functools import partial

import numpy as np
import pytest
from deap import tools
from problems import Linear, solve
from step_helpers import as_number, flat, from_members, last_search

import deapfs
from deapfs import algorithms, steps
from deapfs import operators as ops


def noting(notes, label=None):
    return lambda search: notes.append(search.generation if label is None else label)


def with_generation(*extra, generations=100):
    toolbox = algorithms.random_search(size=2, generations=generations)
    toolbox.register("generation", steps.sequence(*extra, steps.resample))
    return toolbox


@pytest.mark.parametrize(("budget", "expected"), [(None, [25, 50, 75]), (402, [50, 100, 150])])
def test_every_follows_the_run_and_stretches_to_the_budget(budget, expected):
    fired = []
    solve(with_generation(steps.every(0.25, noting(fired))), max_evals=budget)
    assert fired == expected


def test_when_stalled_counts_generations_and_starts_again():
    fired, other = [], []
    stalled = steps.when_stalled(0.05, noting(fired), otherwise=noting(other))
    solve(with_generation(stalled), 1, flat)
    assert fired == list(range(5, 100, 6))
    assert sorted(fired + other) == list(range(100))


def test_an_improvement_resets_the_stall():
    fired = []

    def improve_once(search):
        search.evaluate([ops.Individual([1, search.generation != 3])])

    generation = steps.sequence(steps.when_stalled(0.05, noting(fired)), improve_once)
    toolbox = from_members([1, 1], generation=generation)
    toolbox.register("generations", int, 100)
    solve(toolbox, 2, flat)
    assert fired[0] == 9


@pytest.mark.slow
def test_with_probability():
    notes = []
    chance = steps.with_probability(0.2, noting(notes, 1), otherwise=noting(notes, 0))
    solve(with_generation(chance, generations=2000))
    assert (len(notes), np.mean(notes)) == (2000, pytest.approx(0.2, abs=0.03))


def test_each_phase_has_its_own_aliases_and_progress():
    notes, toolboxes = [], []
    for label in "ab":
        toolboxes.append(with_generation(lambda search: search.call("note")))
        toolboxes[-1].register(
            "note", lambda label, progress: notes.append((label, progress)), label
        )
    toolbox = with_generation(generations=6)
    toolbox.register("generation", steps.phases(*toolboxes, shares=[1, 2]))
    solve(toolbox)
    assert [label for label, _ in notes] == list("aabbbb")
    assert [progress for _, progress in notes] == pytest.approx([0, 0.5, 0, 0.25, 0.5, 0.75])
    assert "phases(" in deapfs.describe(toolbox)


@pytest.mark.slow
def test_isbpso_costs_3030_and_that_budget_is_the_default_run():
    by_length, by_budget = (
        solve(algorithms.isbpso(), 80),
        solve(algorithms.isbpso(), 80, max_evals=3030),
    )
    assert list(by_length.logbook) == list(by_budget.logbook)
    assert by_length.logbook.select("evals") == list(range(30, 3031, 30))
    masked_after = np.flatnonzero(np.diff(by_length.logbook.select("allowed")))
    assert {25} <= set(masked_after) <= {25, 50, 75}


@pytest.mark.parametrize(
    ("name", "cost"), [("abc", 10), ("bstabc_dcm", 11), ("cso", 15), ("bso", 10)]
)
def test_the_cost_of_a_generation(name, cost):
    assert set(np.diff(solve(algorithms.get(name, generations=5)).logbook.select("evals"))) == {
        cost
    }


def test_breeding_hands_surviving_children_to_the_particles_that_lost_their_best():
    children = iter([[0, 1, 1, 0], [0, 0, 0, 1], [1, 1, 1, 1], [0, 1, 0, 0]])

    def remember_then_breed(search):
        for particle in search.population:
            particle.pbest = search.toolbox.clone(particle)
        steps.breed_bests(search)

    members = [0, 0, 1, 0], [1, 0, 0, 0], [0, 0, 1, 1], [0, 1, 0, 0]
    toolbox = from_members(
        *members,
        select=partial(tools.selTournament, tournsize=2),
        mate=ops.cx_one_point,
        mutate=lambda child: (next(children),),
        generation=remember_then_breed,
    )
    swarm = last_search(toolbox, 4, as_number).population
    assert [particle.pbest.fitness.values[0] for particle in swarm] == [15, 8, 6, 4]
    assert tuple(map(list, swarm)) == members


def test_a_colony_keeps_its_better_half_counts_trials_and_sends_one_scout():
    rivals = {0: [0, 0, 1], 1: [1, 1, 1]}
    members = [0, 0, 1], [1, 1, 0], [0, 1, 0], [1, 0, 0]
    toolbox = from_members(
        *members,
        start=steps.keep_better_half,
        forage=lambda bee, index: (rivals[index],),
        generation=steps.sequence(steps.employed_phase, steps.employed_phase),
    )
    sources = last_search(toolbox, 3, as_number).population
    assert [(list(source), source.trials) for source in sources] == [([1, 1, 0], 2), ([1, 1, 1], 1)]
    for limit, cost in (2, 8), (1, 9):
        scouting = steps.sequence(
            *[steps.employed_phase] * 2, partial(steps.scout_phase, limit=limit)
        )
        toolbox.register("generation", scouting)
        search = last_search(toolbox, 3, as_number)
        assert (search.n_evals, hasattr(search.population[0], "trials")) == (cost, limit == 2)


def test_only_the_loser_of_a_pair_learns():
    notes = []

    def learn(loser, winner, centre):
        notes.append((list(loser), list(winner), list(centre)))
        return (loser,)

    solve(from_members([1, 1], [0, 1], learn=learn, generation=steps.compete), 2, as_number)
    assert notes == [([0, 1], [1, 1], [0.5, 1])]


def test_the_leaders_are_the_three_best_positions_ever_scored():
    toolbox, objective, checked = algorithms.gwo(generations=6), Linear(200), []

    def move(wolf, leaders, progress, rng):
        best = sorted((objective.gains @ bits for bits in objective.asked), reverse=True)[:3]
        checked.append([leader.fitness.values[0] for leader in leaders] == best)
        return ops.mut_grey_wolf(wolf, leaders=leaders, progress=progress, rng=rng)

    toolbox.register("move", move)
    solve(toolbox, 200, objective)
    assert checked == [True] * 60


def test_brain_storm_clusters_around_the_fittest_members():
    notes = []

    def imagine(idea, clusters, centres):
        notes.append((sorted(map(len, clusters)), sorted(centre.tolist() for centre in centres)))
        return (idea,)

    members = (
        [1, 1, 1, 0, 0, 0],
        [1, 1, 0, 0, 0, 0],
        [0, 0, 0, 1, 1, 1],
        [0, 0, 0, 0, 1, 1],
        [0, 0, 0, 1, 1, 1],
    )
    step = partial(steps.brainstorm, n_clusters=2, disruption=0)
    solve(from_members(*members, imagine=imagine, generation=step), 6, as_number)
    assert notes[0] == ([2, 3], [members[2], members[0]])


@pytest.mark.parametrize(
    ("name", "gains", "limits", "expected", "cost"),
    [
        ("sfs", [1, 3, 3, 0], {}, [1, 1, 1, 0], 4 + 3 + 2 + 1),
        ("sfs", [1, 3, 3, 0], {"max_features": 1}, [0, 1, 0, 0], 4),
        ("sfs", [-2, -1, -3, -4], {}, [0, 1, 0, 0], 4 + 3),
        ("sfs", [-2, -1, -3, -4], {"min_features": 3}, [1, 1, 1, 0], 4 + 3 + 2 + 1),
        ("sbs", [0, 3, -1, 2], {}, [0, 1, 0, 1], 1 + 4 + 3 + 2),
        ("sbs", [1, 1, 5, 1], {"max_features": 2, "min_features": 2}, [1, 0, 1, 0], 1 + 4 + 3),
    ],
)
def test_sequential_searches_by_hand(name, gains, limits, expected, cost):
    result = solve(algorithms.get(name), 4, lambda bits: (np.dot(gains, bits),), **limits)
    assert (list(result.best), result.n_evals, result.stop_reason) == (expected, cost, "converged")


def test_nsga2_holds_no_duplicates():
    distinct = []

    def look(search):
        distinct.append(len(set(map(bytes, search.population))))

    solve(algorithms.nsga2(generations=20), 40, callback=look)
    assert set(distinct[1:]) == {30}


def test_an_operator_is_not_taken_for_a_step():
    with pytest.raises(TypeError, match="mut_cauchy is an operator"):
        steps.sequence(steps.fly, ops.mut_cauchy)


def test_a_toolbox_that_serves_two_phases_starts_afresh_in_each():
    fired, toolbox = [], with_generation(generations=20)
    phase = with_generation(steps.every(0.5, noting(fired)))
    toolbox.register("generation", steps.phases(phase, phase))
    solve(toolbox)
    assert fired == [5, 15]


def test_a_phase_that_converges_hands_over():
    progress, toolbox = [], with_generation(generations=10)
    first = with_generation(lambda search: search.generation == 2 and search.stop())
    second = with_generation(lambda search: progress.append(search.progress))
    toolbox.register("generation", steps.phases(first, second))
    assert solve(toolbox).stop_reason == "generations"
    assert progress == pytest.approx(np.arange(1, 8) / 8)


def test_fly_keeps_personal_bests_for_a_move_that_knows_nothing_of_them():
    path = iter([[1, 1, 1], [0, 0, 1], [0, 1, 0]])
    toolbox = from_members([1, 0, 0], move=lambda _: (next(path),), generation=steps.fly)
    toolbox.register("generations", int, 3)
    (particle,) = last_search(toolbox, 3, as_number).population
    assert (list(particle), list(ops.personal_best(particle))) == ([0, 1, 0], [1, 1, 1])


def test_cauchy_mutation_works_in_a_run_of_no_set_length():
    toolbox = algorithms.sfs()
    plain = solve(toolbox, 10).logbook.select("evals")
    toolbox.register("perturb", ops.mut_cauchy)
    toolbox.register("generation", steps.sequence(toolbox.generation, steps.perturb_best))
    assert solve(toolbox, 10).logbook[1]["evals"] == plain[1] + 1
