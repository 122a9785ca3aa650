"""The generational loop."""

import copy
import math
import sys
import warnings
from collections.abc import Callable
from contextlib import nullcontext
from typing import Any, NamedTuple

import numpy as np
from deap import base, tools
from tqdm import tqdm

from deapfs._core.individual import Individual
from deapfs._engine.aliases import check_step, registered
from deapfs._engine.archive import Entry
from deapfs._engine.budget import Budget, Stop
from deapfs._engine.confinement import in_worker
from deapfs._engine.goal import Problem
from deapfs._engine.log import Log
from deapfs._engine.run import Run
from deapfs._engine.search import Search
from deapfs._engine.settings import Settings

_IDLE_GENERATIONS = 1000


class Ending(NamedTuple):
    best: Entry
    front: list[Entry]
    logbook: tools.Logbook
    n_evals: int
    stop_reason: str


def evolve(toolbox: base.Toolbox, problem: Problem, settings: Settings, seed: int) -> Ending:
    """Run a toolbox until something stops it."""
    run = Run(problem, Budget(settings.max_evals, settings.deadline), seed)
    loop = _Loop(toolbox, run, settings, seed)
    reason = loop.go()
    if reason == "max_time" and loop.n_finished == 0:
        warnings.warn(
            "max_time ended the search before it had finished one generation, so the result is "
            "little more than its starting point. Allow more time.",
            stacklevel=4,
        )
    best, front = run.conclude(toolbox.finalists() if hasattr(toolbox, "finalists") else None)
    problem.evaluator.warn_of_failures()
    return Ending(best, front, run.logbook, run.budget.n_evals, reason)


class _Loop:
    def __init__(self, toolbox: Any, run: Run, settings: Settings, seed: int) -> None:
        registered(toolbox, "population")
        check_step(registered(toolbox, "generation"), "'generation'")
        self.length = None if settings.max_evals else registered(toolbox, "generations")()
        self.run, self.settings, self.search = run, settings, Search(run, toolbox)
        self.log = Log(run)
        self.callback_rng = np.random.default_rng([seed, 1])
        self.logged_evals = self.logged_gains = self.start_evals = self.n_stalled = self.n_idle = 0
        self.n_finished = 0
        # Even a hidden bar would leave a thread and a semaphore behind.
        is_watched = settings.verbose and sys.stderr.isatty()
        self.bar = tqdm(unit=" subsets", leave=False) if is_watched else None

    def go(self) -> str:
        run, search = self.run, self.search
        with nullcontext() if self.bar is None else self.bar:
            try:
                reason = self._generations()
                if run.archive.best is None and not run.budget.is_spent:
                    self._advance(lambda: search.evaluate(copy.deepcopy(search.population[:1])))
            except KeyboardInterrupt:
                # Inside a study, the best so far must not pass for a finished search.
                if run.archive.best is None or in_worker():
                    raise
                reason = "interrupted"
                message = "The search was interrupted and cut short; the result is the best so far."
                warnings.warn(message, UserWarning, stacklevel=5)
        if run.archive.best and search.n_evals > self.logged_evals:
            self._record()
            if self.settings.callback and reason != "interrupted":
                self._callback_stops(self.settings.callback)
        return reason

    def _generations(self) -> str:
        reason = self._advance(self._start) or self._end_generation()
        self.start_evals = self.search.n_evals
        while not reason:
            self._set_progress()
            reason = self._advance(self._generation) or self._end_generation()
        return reason

    def _start(self) -> None:
        search = self.search
        if search.max_size == 0:
            search.population = [Individual(bytes(search.n_bits))]
            self.run.settle_goal(search.population[0])
            search.evaluate(search.population)
            search.stop("converged")
        search._start()

    def _generation(self) -> None:
        returned = self.search.toolbox.generation(self.search)
        if callable(returned):
            raise TypeError(
                "'generation' must be a step, but it returned one. Register the result."
            )
        self.n_finished += 1

    def _advance(self, step: Callable[[], None]) -> str | None:
        """Run a step on the run's own random streams; return the reason if it ends the run."""
        try:
            self.run.streams.enter()
            step()
        except Stop as stop:
            return str(stop)
        finally:
            self.run.streams.leave()
        return None

    def _set_progress(self) -> None:
        search = self.search
        if self.length is not None:
            search.generations, search.progress = self.length, search.generation / self.length
            return
        spent, budget = search.n_evals - self.start_evals, self.run.budget.limit - self.start_evals
        each = spent / search.generation if spent else self.start_evals
        search.generations, search.progress = budget / max(1, each), spent / budget

    def _end_generation(self) -> str | None:
        search, settings, budget = self.search, self.settings, self.run.budget
        self.run.check_fitnesses_are_ours()
        self.n_idle = self.n_idle + 1 if search.n_evals == self.logged_evals else 0
        self.n_stalled = self.n_stalled + 1 if 0 < self.run.n_gains == self.logged_gains else 0
        self._record()
        if settings.callback and self._callback_stops(settings.callback):
            return "callback"
        if budget.is_spent:
            return "max_evals"
        if self.length is not None and search.generation >= self.length:
            return "generations"
        if budget.is_overdue:
            return "max_time"
        if settings.patience and self.n_stalled >= settings.patience:
            return "patience"
        return "idle" if self.n_idle >= _IDLE_GENERATIONS else None

    def _callback_stops(self, callback: Callable[[Search], Any]) -> bool:
        search = self.search
        search.rng = self.callback_rng
        try:
            answer = callback(search)
        except Stop:
            return True
        finally:
            search.rng = self.run.rng
            self.run.streams.leave()
            self.log.absorb_users_rows()
        return isinstance(answer, bool | np.bool_) and bool(answer)

    def _record(self) -> None:
        if self.bar is not None:
            self._show_progress(self.bar)
        self.logged_evals, self.logged_gains = self.search.n_evals, self.run.n_gains
        self.log.record()

    def _show_progress(self, bar: tqdm) -> None:
        search, best = self.search, self.run.archive.best
        bar.total = self.settings.max_evals
        if self.length and self.length < math.inf and self.log.n_rows:
            each = (search.n_evals - self.start_evals) / self.log.n_rows
            bar.total = round(self.start_evals + each * self.length)
        if best:
            bar.set_postfix_str(f"score {best.values[0]:.4g}, {best.size} features", refresh=False)
        bar.update(search.n_evals - bar.n)
