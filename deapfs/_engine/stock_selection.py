"""Some of DEAP's selections assume what DEAP's own scripts prepare for them."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from types import SimpleNamespace
from typing import Any

import numpy as np
from deap import tools

from deapfs._core.individual import MAXIMISED, fitnesses
from deapfs._core.introspection import undecorated

Select = Callable[[Sequence[Any]], Any]


@lru_cache(maxsize=32)
def selection_by(operator: Any) -> Callable[[Select, Sequence[Any]], Any]:
    """Return a function that applies this selection to individuals, prepared as it needs."""
    inside = list(undecorated(operator))
    if any(each in (tools.selRoulette, tools.selStochasticUniversalSampling) for each in inside):
        return _on_positive_fitness
    return _with_crowding if any(each is tools.selTournamentDCD for each in inside) else _as_is


def _as_is(select: Select, individuals: Sequence[Any]) -> Any:
    return select(individuals)


def _on_positive_fitness(select: Select, individuals: Sequence[Any]) -> Any:
    """Unless all are positive and maximised, move fitnesses until the worst is just above 0."""
    values = fitnesses(individuals)
    if values.min() > 0 and individuals[0].fitness.weights[0] > 0:
        return select(individuals)
    shares = (values - values[values > -np.inf].min(initial=0)).clip(0) + 1e-9
    stand_ins = [
        SimpleNamespace(member=member, fitness=MAXIMISED((share,)))
        for member, share in zip(individuals, shares.tolist(), strict=True)
    ]
    return [stand_in.member for stand_in in select(stand_ins)]


def _with_crowding(select: Select, individuals: Sequence[Any]) -> Any:
    if not all(hasattr(member.fitness, "crowding_dist") for member in individuals):
        tools.selNSGA2(individuals, len(individuals))
    return select(individuals)
