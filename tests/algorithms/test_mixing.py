"""Every add-on step, in every population algorithm, runs, keeps the promises and acts."""

import inspect

import numpy as np
import pytest
from deap import tools
from problems import Linear, solve

from deapfs import algorithms, steps
from deapfs import operators as ops

N_BITS, BUDGET = 120, 400

WITH_A_POPULATION = [
    name
    for name in algorithms.names()
    if "size" in inspect.signature(getattr(algorithms, name)).parameters
]
pytestmark = pytest.mark.parametrize("name", WITH_A_POPULATION)


def run_with(name, step=None, **registrations):
    """Run a recipe with a step added, and return what that step did on each call."""
    toolbox, objective, effects = algorithms.get(name, size=6), Linear(N_BITS), []
    for alias, (operator, keywords) in registrations.items():
        toolbox.register(alias, operator, **keywords)

    def bests(search):
        return [
            (bytes(best), best.fitness.values[0])
            for best in map(ops.personal_best, search.population)
        ]

    def watched(search):
        before, evals, record = bests(search), search.n_evals, search.best
        step(search)
        effect = {"before": before, "after": bests(search), "cost": search.n_evals - evals}
        effect |= {"allowed": search.allowed, "asked": len(objective.asked)}
        effects.append(effect | {"record": None if search.best is record else bytes(search.best)})

    if step:
        toolbox.register("generation", steps.sequence(toolbox.generation, watched))
    result = solve(toolbox, N_BITS, objective, max_evals=BUDGET, min_features=2)
    assert result.n_evals == BUDGET
    feasible = [bits for bits in objective.asked if bits.sum() >= 2]
    ranks_singletons = name in ("sparse_ea", "moead") and "weigh" not in registrations
    assert len(objective.asked) - len(feasible) == N_BITS * ranks_singletons
    assert result.fitness == max(objective.gains @ bits for bits in feasible)
    for bits, fitness in (best for effect in effects for best in effect["after"]):
        assert fitness == objective.gains @ np.frombuffer(bits, bool)
    return effects, np.array(objective.asked)


@pytest.mark.slow
def test_masking(name):
    effects, asked = run_with(name, steps.every(0.2, steps.narrow), mask=(ops.mask_unused_bits, {}))
    assert not effects[-1]["allowed"].all()
    for effect in effects:
        assert not asked[effect["asked"] :, ~effect["allowed"]].any()


@pytest.mark.slow
def test_genetic_refinement(name):
    effects, _ = run_with(
        name,
        steps.breed_bests,
        select=(tools.selTournament, {"tournsize": 2}),
        mate=(ops.cx_one_point, {}),
        mutate=(ops.mut_flip_unmasked, {}),
    )
    gains = [sum(f for _, f in e["after"]) - sum(f for _, f in e["before"]) for e in effects]
    assert min(gains) >= -1e-9
    assert max(gains) > 0
    assert all(effect["cost"] == len(effect["before"]) for effect in effects)


@pytest.mark.slow
def test_cauchy_mutation(name):
    mutation = ops.mut_cauchy, {"delta": lambda t, T, u: 1.0}
    effects, _ = run_with(name, steps.sequence(*[steps.perturb_best] * 8), perturb=mutation)
    improvements = [effect for effect in effects if effect["record"]]
    assert {effect["cost"] for effect in effects} == {8}
    assert improvements
    assert all(effect["record"] in dict(effect["after"]) for effect in improvements)


@pytest.mark.slow
def test_scouts(name):
    effects, _ = run_with(name, lambda search: steps.scout_phase(search, limit=0))
    flights = [effect for effect in effects if effect["cost"]]
    changed = [sum(a != b for a, b in zip(e["before"], e["after"], strict=True)) for e in flights]
    assert {effect["cost"] for effect in flights} == {1}
    assert max(changed) == 1


@pytest.mark.slow
def test_weighted_start(name):
    favoured = np.arange(N_BITS) < 20
    weigh = (lambda: favoured * 1.0), {}
    _, asked = run_with(name, weigh=weigh, population=(ops.init_weighted, {"n": 6}))
    assert asked[:5, favoured].mean() > 0.25
    assert not asked[:5, ~favoured].any()
