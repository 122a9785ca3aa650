"""Populations that evolve side by side."""

import math
from collections.abc import Sequence
from contextvars import copy_context
from dataclasses import dataclass, field
from functools import partial
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
from deap import base, tools
from greenlet import getcurrent, greenlet

from deapfs._core.checks import check_whole
from deapfs._core.individual import snapshot
from deapfs._core.types import Masks
from deapfs._engine.budget import Stop
from deapfs._engine.run import Population
from deapfs._engine.search import Search
from deapfs.operators._state import is_better, personal_best
from deapfs.steps._combinators import every


@dataclass(eq=False, init=False)
class islands:
    """Run one generation of each toolbox, each on a population of its own.

    An island starts from its own ``population`` and ``start``, and has its own mask, best and
    ``state``. Its aliases stand in front of the outer toolbox's. What the islands propose is scored
    together, as one batch. The outer population is all their members. An island that converges
    rests until a migrant settles there; when all rest, the run ends.

    Parameters
    ----------
    *toolboxes : deap.base.Toolbox
        One for each island. They form a ring, in this order.
    interval : float, default=0.1
        The share of the run between migrations.
    n_migrants : int, default=1
        How many of its best each island then copies to the next, where they replace worse members.
    """

    toolboxes: tuple[base.Toolbox, ...]
    interval: float = 0.1
    n_migrants: int = 1

    def __init__(
        self, *toolboxes: base.Toolbox, interval: float = 0.1, n_migrants: int = 1
    ) -> None:
        if not toolboxes or not all(hasattr(toolbox, "generation") for toolbox in toolboxes):
            raise TypeError("islands() takes toolboxes that have the alias 'generation'.")
        if not 0 < interval <= 1:
            raise ValueError(f"interval is a share of the run in (0, 1], not {interval!r}.")
        self.toolboxes, self.interval = toolboxes, interval
        self.n_migrants = check_whole("n_migrants", n_migrants, least=0)

    def __call__(self, search: Search) -> None:
        if self not in search.state:
            ring = [_Island.found(search, toolbox) for toolbox in self.toolboxes]
            search.state[self] = ring, every(self.interval, partial(self._migrate, ring))
        ring, migration = search.state[self]
        _hand_back(search.population, ring)
        migration(search)
        try:
            _advance_together(search, [island for island in ring if not island.rests])
        finally:
            members = [member for island in ring for member in island.view.population]
            search.population = members or search.population
        if all(island.rests for island in ring):
            search.stop("converged")

    def _migrate(self, ring: list["_Island"], search: Search) -> None:
        parties = [island.emigrants(self.n_migrants) for island in ring]
        for (origin, destination), party in zip(pairwise([*ring, ring[0]]), parties, strict=True):
            for migrant in party:
                if origin.view.space != destination.view.space:
                    for name in ("position", "decoded"):
                        vars(migrant).pop(name, None)
                destination.receive(migrant)


@dataclass
class _Island:
    view: Search = field(init=False)
    population: Population
    rests: bool = False

    @classmethod
    def found(cls, search: Search, toolbox: base.Toolbox) -> "_Island":
        island = cls(Population(search.allowed))
        island.view = search._view(toolbox, island.population, island._propose)
        if not hasattr(toolbox, "start"):
            vars(island.view.toolbox).pop("start", None)
        return island

    def advance(self) -> None:
        try:
            if self.view.population:
                self.view.toolbox.generation(self.view)
            else:
                self.view._start()
        except Stop as stop:
            if str(stop) != "converged":
                raise
            self.rests = True

    def emigrants(self, count: int) -> list[Any]:
        bests = [personal_best(member) for member in self.view.population]
        has_several = bests and len(bests[0].fitness.weights) > 1
        select = tools.selNSGA2 if has_several else tools.selBest
        return [snapshot(each) for each in select([b for b in bests if b.fitness.valid], count)]

    def receive(self, migrant: Any) -> None:
        members = self.view.population
        is_masked = (np.array(migrant, bool) & ~self.view.allowed).any()
        if is_masked or not members or migrant in members:
            return
        worst = min(range(len(members)), key=lambda i: personal_best(members[i]).fitness.wvalues)
        old, new = personal_best(members[worst]).fitness, migrant.fitness
        if not old.valid or (old != new and not old.dominates(new)):
            members[worst], self.rests = migrant, False
            self._note([migrant], np.array([migrant], bool))

    def _propose(self, individuals: Sequence[Any], bits: Masks, reserve: int) -> None:
        """Pause this island's step until the batch of all islands has been scored."""
        hub: Any = getcurrent().parent
        hub.switch(individuals, bits, reserve)
        self._note(individuals, bits)

    def _note(self, individuals: Sequence[Any], bits: Masks) -> None:
        best = self.population.best
        for row in self.view._encoding.is_feasible(bits).nonzero()[0]:
            candidate = individuals[row]
            if candidate.merit > -math.inf and (best is None or is_better(candidate, best)):
                best = self.population.best = snapshot(candidate)


def _hand_back(members: list[Any], ring: list[_Island]) -> None:
    """Let the islands see what other steps have done to the outer population."""
    edges = [0, *accumulate(len(island.view.population) for island in ring)]
    if edges[-1] == len(members):
        for island, (start, stop) in zip(ring, pairwise(edges), strict=True):
            island.view.population = members[start:stop]


def _advance_together(search: Search, ring: list[_Island]) -> None:
    """Run each island as a coroutine, until it asks for scores or ends its generation."""
    for island in ring:
        island.view.progress, island.view.generations = search.progress, search.generations
    running = [greenlet(island.advance) for island in ring]
    for coroutine in running:
        coroutine.gr_context = copy_context()
    try:
        while requests := [request for each in running if (request := _resume(each))]:
            individuals, bits, reserves = zip(*requests, strict=True)
            batch = [individual for some in individuals for individual in some]
            search._charge(batch, np.concatenate(bits), max(reserves))
    finally:
        for paused in filter(None, running):
            paused.throw()


def _resume(coroutine: greenlet) -> Any:
    return None if coroutine.dead else coroutine.switch()
