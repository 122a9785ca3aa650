"""Populations that evolve side by side."""

from collections.abc import Sequence
from contextvars import copy_context
from dataclasses import dataclass
from functools import partial
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
from deap import base, tools
from greenlet import getcurrent, greenlet

from deapfs._core.checks import check_whole
from deapfs._core.individual import snapshot
from deapfs._engine.run import Population, Request, Stop
from deapfs._engine.search import Search
from deapfs.operators._state import personal_best
from deapfs.steps._combinators import every
from deapfs.steps._parts import Part, SignedLogbook, check_parts, note_best


@dataclass(eq=False, init=False)
class islands:
    """Run one generation of each toolbox, each on a population of its own.

    An island starts from its own ``population`` and ``start``, and has its own mask, best and
    ``state``. Its aliases, a ``guide`` included, stand in front of the outer toolbox's. What the
    islands propose is scored together, as one batch. The outer population is all their members. An
    island that converges rests until a migrant settles there; when all rest, the run ends.

    The logbook gains ``island_0_best_fitness``, ``island_0_best_size`` and so on, and what an
    island's steps record gets the same prefix.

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
        check_parts(self, toolboxes)
        if not 0 < interval <= 1:
            raise ValueError(f"interval is a share of the run in (0, 1], not {interval!r}.")
        self.toolboxes, self.interval = toolboxes, interval
        self.n_migrants = check_whole("n_migrants", n_migrants, least=0)

    def __call__(self, search: Search) -> None:
        if self not in search.state:
            ring = [Island(search, each, f"island_{n}_") for n, each in enumerate(self.toolboxes)]
            search.state[self] = ring, every(self.interval, partial(self._migrate, ring))
        ring, migration = search.state[self]
        advance_together(search, ring, migration)

    def _migrate(self, ring: Sequence["Island"], search: Search) -> None:
        parties = [island.emigrants(self.n_migrants) for island in ring]
        for (origin, destination), party in zip(pairwise([*ring, ring[0]]), parties, strict=True):
            for migrant in party:
                if destination.receive(migrant, origin.view):
                    destination.rests = False


class Island(Part):
    """A part with a population, mask, best and records of its own."""

    def __init__(self, outer: Search, toolbox: base.Toolbox, prefix: str) -> None:
        super().__init__(outer, toolbox)
        self.view._population, self.rests = Population(outer.allowed), False
        self.view._log_prefix += prefix
        self.view.logbook = SignedLogbook(outer._run.logbook, self.view._log_prefix)

    def charge(self, request: Request) -> None:
        """Pause this island's step until the batch of all islands has been scored."""
        hub: Any = getcurrent().parent
        hub.switch(request)
        note_best(self.view._population, request, self.view)

    def keep_to(self, allowed: Any) -> None:
        """Mask the other bits. If no subset within the limits is left, take the outer mask."""
        try:
            self.view.restrict(allowed)
        except ValueError:
            self.view._population.allowed = self.outer.allowed

    def advance(self) -> None:
        try:
            if self.view.population:
                self.view._generation()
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


def advance_together(search: Search, ring: Sequence[Island], exchange: Any = None) -> None:
    """Run the step `exchange`, and then the start or one generation of each island."""
    # The islands see what other steps have done to the outer population and its mask.
    edges = [0, *accumulate(len(island.view.population) for island in ring)]
    if edges[-1] == len(search.population):
        for island, (start, stop) in zip(ring, pairwise(edges), strict=True):
            island.view.population = search.population[start:stop]
    for island in ring:
        island.keep_to(search.allowed)
    try:
        if exchange:
            exchange(search)
        _interleave(search, [island for island in ring if not island.rests])
    finally:
        members = [member for island in ring for member in island.view.population]
        search.population = members or search.population
        for island in ring:
            island.log_best()
    if all(island.rests for island in ring):
        search.stop("converged")


def _interleave(search: Search, ring: list[Island]) -> None:
    """Run each island as a coroutine, until it asks for scores or ends its generation."""
    for island in ring:
        island.view.progress, island.view.generations = search.progress, search.generations
    running = [greenlet(island.advance) for island in ring]
    for coroutine in running:
        coroutine.gr_context = copy_context()
    try:
        while requests := [asked for each in running if not each.dead and (asked := each.switch())]:
            for steering in dict.fromkeys(request.steering for request in requests):
                alike = (request for request in requests if request.steering == steering)
                _, individuals, bits, reserves = zip(*alike, strict=True)
                batch = [individual for some in individuals for individual in some]
                search._charge(Request(steering, batch, np.concatenate(bits), max(reserves)))
    finally:
        for paused in filter(None, running):
            paused.throw()
