"""Selections that DEAP lacks. For tournaments, use ``deap.tools.selTournament``."""

from collections.abc import Sequence
from types import SimpleNamespace
from typing import Any

import numpy as np
from deap import base, tools

from deapfs._core.individual import fitnesses, get_bits, size_of
from deapfs._core.types import Rng, Vector
from deapfs.operators._space import UNIT_BOX, Space
from deapfs.operators._state import generator


class _ScoreAndSize(base.Fitness):
    weights = (1.0, -1.0)


def sel_onlookers(population: Sequence[Any], k: int, *, rng: Rng | None = None) -> list[Any]:
    """Draw sources in proportion to ``q = 1 / (1 + cost)``, where ``cost = 1 - fitness``.

    A negative cost gives ``q = 1 + |cost|``, as in the usual bee colony, so any fitness will do.
    """
    drawn = generator(rng).choice(len(population), k, p=onlooker_odds(population))
    return [population[index] for index in drawn]


def onlooker_odds(population: Sequence[Any]) -> Vector:
    cost = 1 - fitnesses(population)
    quality = np.where(cost >= 0, 1 / (1 + np.abs(cost)), 1 - cost).clip(1e-300, 1e300)
    return quality / quality.sum()


def best_neighbour(
    source: Any, radius: float = 1.0, *, population: Sequence[Any], space: Space = UNIT_BOX
) -> Any:
    """Return the fittest source near this one: qABC (Karaboga and Gorkemli 2014).

    Near means within `radius` times its mean Euclidean distance to the other sources.
    """
    positions = np.array([space.position(member) for member in population])
    distances = np.linalg.norm(positions - space.position(source), axis=1)
    reach = radius * distances.sum() / max(1, len(population) - 1)
    near = [member for member, far in zip(population, distances > reach, strict=True) if not far]
    return max([source, *near], key=lambda member: member.fitness)


def sel_nsga2(population: Sequence[Any], k: int) -> list[Any]:
    """Keep the best k by ``deap.tools.selNSGA2`` on score against size (Deb et al. 2002).

    A repeated subset is kept only when there are fewer than k distinct ones.
    """
    distinct = {get_bits(member).tobytes(): member for member in population}
    chosen = [entry.member for entry in tools.selNSGA2(_by_score_and_size([*distinct.values()]), k)]
    repeats = [m for m in population if distinct[get_bits(m).tobytes()] is not m]
    return (chosen + repeats)[:k]


def sel_crowded_tournament(population: Sequence[Any], k: int) -> list[Any]:
    """Draw parents by ``deap.tools.selTournamentDCD`` on score against size (Deb et al. 2002)."""
    entries = tools.selNSGA2(_by_score_and_size(population), len(population))
    # DEAP's tournament draws in fours, and no more than it is given.
    fours = -(-k // 4) * 4
    winners = tools.selTournamentDCD(entries * -(-fours // len(entries)), fours)
    return [entry.member for entry in winners[:k]]


def _by_score_and_size(population: Sequence[Any]) -> list[SimpleNamespace]:
    pairs = zip(population, fitnesses(population), strict=True)
    scores = np.array([getattr(member, "score", fitness) for member, fitness in pairs])
    sizes = np.array([size_of(member) for member in population])
    failed = ~(scores > -np.inf)
    scores[failed], sizes[failed] = scores[~failed].min(initial=0) - 1, sizes.max() + 1
    return [
        SimpleNamespace(member=member, fitness=_ScoreAndSize((score, size)))
        for member, score, size in zip(population, scores.tolist(), sizes.tolist(), strict=True)
    ]
