"""The steps of SparseEA, DAEA, MOEA/D, CMDPSO and PORSS."""

import math

import numpy as np
import pytest
from deap import tools
from problems import Linear, solve
from step_helpers import as_number, from_members, last_search

from deapfs import algorithms, steps


def texts(population):
    return ["".join(map(str, member)) for member in population]


def unchanged(*individuals):
    return individuals


@pytest.mark.parametrize("weighed", [False, True])
def test_features_are_ranked_alone_unless_they_are_weighed(weighed):
    toolbox, objective, offered = algorithms.sparse_ea(size=4, generations=1), Linear(600), []
    toolbox.register("mutate", lambda child, ranks: offered.append(ranks) or (child,))
    if weighed:
        toolbox.register("weigh", lambda: objective.gains)
    result = solve(toolbox, 600, objective)
    assert result.logbook[0]["evals"] == 4 + 600 * (not weighed)
    assert list(offered[0]) == list((-objective.gains).argsort().argsort())


def test_a_feature_that_fails_alone_ranks_last_and_the_best_joins_the_population():
    toolbox, offered = algorithms.sparse_ea(size=2, generations=0), []
    toolbox.register("population", lambda ranks: offered.append(ranks) or [[1, 1, 1]] * 2)
    scores = {4: math.nan, 2: -5.0, 1: -7.0, 7: 0.0}
    with pytest.warns(Warning, match="could not be scored"):
        search = last_search(toolbox, 3, lambda bits: (scores[as_number(bits)[0]],))
    assert list(offered[-1]) == [2, 0, 1]
    assert sorted(texts(search.population)) == ["010", "111"]


def test_each_pair_has_one_child_and_twins_are_scored_once():
    toolbox = from_members(
        *([0, 0, 1], [0, 1, 0], [1, 0, 0]),
        select=lambda members, k: [members[i] for i in (0, 1, 1, 0, 0, 2)][:k],
        mate=lambda a, b: (np.array(a) | np.array(b), b),
        mutate=unchanged,
        survive=tools.selBest,
        generation=steps.breed_pairs,
    )
    search = last_search(toolbox, 3, as_number)
    assert (texts(search.population), search.n_evals) == (["101", "100", "011"], 5)


def test_a_child_is_trimmed_to_its_cap_by_rank_and_goes_where_it_fits():
    gains, toolbox = np.array([3.0, 8, 1, 6, 2, 7, 5, 4]), algorithms.moead(4, 10)
    toolbox.register("move", lambda individual: ([1] * 8,))
    search = last_search(toolbox, 8, lambda bits: (gains @ bits,))
    assert texts(search.population) == ["01000100", "01010110", "11010111", "11111111"]


def test_a_repeated_point_is_filled_to_its_cap():
    toolbox = from_members(*[[1, 0, 0, 0, 0, 0]] * 3, move=unchanged, generation=steps.decompose)
    assert list(map(sum, last_search(toolbox, 6, as_number).population)) == [1, 4, 6]


def test_particles_follow_the_front_and_keep_a_best_that_dominates_them():
    followed = set()

    def move(individual, best):
        followed.update(texts([best]))
        return ([0, 1, 1],)

    toolbox = algorithms.cmdpso(generations=2)
    toolbox.register("population", lambda: [[1, 0, 0], [1, 1, 1], [0, 0, 1]] * 4)
    toolbox.register("move", move)
    toolbox.register("mutate", unchanged)
    swarm = last_search(toolbox, 3, as_number).population
    assert followed == {"100", "111"}
    assert texts(particle.pbest for particle in swarm[:3]) == ["100", "011", "011"]


@pytest.mark.slow
def test_porss_keeps_the_front_of_sizes_below_twice_the_limit():
    objective = Linear(14)
    search = last_search(algorithms.porss(generations=150), 14, objective, max_features=2)
    assert {bits.sum() for bits in objective.asked} == {1, 2, 3}
    scores = sorted(member.score for member in search.population)
    assert scores == pytest.approx(np.sort(objective.gains)[::-1][:3].cumsum())
    assert sum(search.best) == 2
