"""A whole algorithm inside another, as a phase or an island."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from deap import base

from deapfs._core.describe import registrations
from deapfs._core.individual import get_bits, size_of, snapshot
from deapfs._engine.monitor import COLUMNS
from deapfs._engine.run import Population, Request
from deapfs._engine.search import Search
from deapfs.operators._state import is_better, personal_best


def check_parts(combinator: Any, toolboxes: Sequence[Any]) -> None:
    are_toolboxes = toolboxes and all(isinstance(each, base.Toolbox) for each in toolboxes)
    if not (are_toolboxes and all("generation" in vars(each) for each in toolboxes)):
        name = type(combinator).__name__
        raise TypeError(f"{name}() takes toolboxes that have the alias 'generation'.")


class Part:
    """A toolbox's own `view` of a run. Its aliases stand in front of the `outer` view's."""

    def __init__(self, outer: Search, toolbox: base.Toolbox) -> None:
        known = outer._algorithm.parts.get(id(toolbox))
        algorithm = known or outer._run.plan.read_part(toolbox, outer._steering)
        view = Search(outer._run, algorithm)
        vars(view.toolbox).update(vars(outer.toolbox) | registrations(algorithm.toolbox))
        view._population, view._charge, view.logbook = outer._population, self.charge, outer.logbook
        view._offers, view._log_prefix = outer._offers, outer._log_prefix
        self.outer, self.view = outer, view

    def charge(self, request: Request) -> None:
        self.outer._charge(request)

    def log_best(self, prefix: str = "") -> None:
        if best := (view := self.view).best:
            run, prefix = view._run, view._log_prefix + prefix
            run.next_row[f"{prefix}best_fitness"] = run.goal(view._steering).sign * best.merit
            run.next_row[f"{prefix}best_size"] = size_of(best) + run.encoding.n_kept

    def receive(self, newcomer: Any, origin: Search) -> bool:
        """Let a copy of another view's individual replace the worst member, unless it is worse."""
        view, members = self.view, self.view.population
        if not members or newcomer in members or (get_bits(newcomer) & ~view.allowed).any():
            return False
        newcomer = snapshot(newcomer)
        if origin.space != view.space:
            for name in ("position", "decoded"):
                vars(newcomer).pop(name, None)
        self.rate([newcomer])
        worst = min(range(len(members)), key=lambda i: personal_best(members[i]).fitness.wvalues)
        old, new = personal_best(members[worst]).fitness, newcomer.fitness
        if is_welcome := not old.valid or (old != new and not old.dominates(new)):
            members[worst] = newcomer
            note_best(view._population, _request(view, [newcomer]), view)
        return is_welcome

    def rate(self, individuals: Sequence[Any]) -> None:
        """Give individuals this view's fitness. That is free if their subsets are measured."""
        run, request = self.view._run, _request(self.view, individuals)
        columns, measure = run.encoding.columns(request.bits), request.steering.measure
        if run.evaluator.has_measured(columns, measure):
            run.rate(request.steering, individuals, request.bits, run.evaluator(columns, measure))
        else:
            self.outer._charge(request)


def _request(view: Search, individuals: Sequence[Any]) -> Request:
    return Request(view._steering, individuals, np.array(individuals, bool), 0)


def note_best(population: Population, scored: Request, view: Search) -> None:
    best = population.bests.get(scored.steering)
    for row in view._encoding.is_feasible(scored.bits).nonzero()[0]:
        candidate = scored.individuals[row]
        if candidate.merit > -math.inf and (best is None or is_better(candidate, best)):
            best = population.bests[scored.steering] = snapshot(candidate)


class SignedLogbook:
    """The run's logbook, in which what is recorded gets a prefix to tell it from others'."""

    def __init__(self, logbook: Any, prefix: str) -> None:
        self._logbook, self._prefix = logbook, prefix

    def record(self, **entries: Any) -> None:
        own = {key: value for key, value in entries.items() if key not in COLUMNS[:2]}
        self._logbook.record(**{self._prefix + key: value for key, value in own.items()})

    def __getattr__(self, name: str) -> Any:
        return getattr(self._logbook, name)

    def __getitem__(self, rows: Any) -> Any:
        return self._logbook[rows]

    def __len__(self) -> int:
        return len(self._logbook)
