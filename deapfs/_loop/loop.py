"""The generational loop."""

import copy
import math
import sys
import time
import warnings
from collections.abc import Callable
from contextlib import nullcontext
from typing import Any, NamedTuple

import numpy as np
from deap import base, tools
from tqdm import tqdm

from deapfs._core.individual import Individual, fitnesses
from deapfs._loop.aliases import check_step, registered
from deapfs._loop.ledger import Entry, Ledger, Problem, Stop
from deapfs._loop.search import Search
from deapfs._loop.settings import Settings

_IDLE_GENERATIONS = 1000
_LOG_COLUMNS = [
    *("gen", "evals", "best_fitness", "best_score", "best_size"),
    *("mean_fitness", "mean_size", "allowed"),
]


class Outcome(NamedTuple):
    best: Entry
    best_by_size: dict[int, Entry]
    logbook: tools.Logbook
    n_evals: int
    stop_reason: str


def evolve(toolbox: base.Toolbox, problem: Problem, settings: Settings, seed: int) -> Outcome:
    """Run a toolbox until something stops it."""
    return _Loop(toolbox, problem, settings, seed).run()


class _Loop:
    def __init__(self, toolbox: Any, problem: Problem, settings: Settings, seed: int) -> None:
        registered(toolbox, "population")
        check_step(registered(toolbox, "generation"), "'generation'")
        self.length = None if settings.max_evals else registered(toolbox, "generations")()
        self.settings, self.ledger = settings, Ledger(problem, settings)
        self.search = Search(toolbox, self.ledger, seed)
        self.search.logbook.header = _LOG_COLUMNS
        self.callback_rng = np.random.default_rng([seed, 1])
        self.logged_evals = self.start_evals = self.n_stalled = self.n_idle = 0
        self.logged_record: Entry | None = None
        # Even a hidden bar would leave a thread and a semaphore behind.
        is_watched = settings.verbose and sys.stderr.isatty()
        self.bar = tqdm(unit=" subsets", leave=False) if is_watched else None

    def run(self) -> Outcome:
        search, ledger = self.search, self.ledger
        with nullcontext() if self.bar is None else self.bar:
            try:
                reason = self._generations()
                if ledger.record is None and ledger.n_evals < ledger.budget:
                    self._advance(lambda: search.evaluate(copy.deepcopy(search.population[:1])))
            except KeyboardInterrupt:
                if ledger.record is None:
                    raise
                reason = "interrupted"
                message = "The search was interrupted and cut short; the result is the best so far."
                warnings.warn(message, UserWarning, stacklevel=5)
        if ledger.record is None:
            raise ledger.problem.scores.error()
        if ledger.n_evals > self.logged_evals:
            self._log()
            if self.settings.callback and reason != "interrupted":
                self._callback_stops(self.settings.callback)
        ledger.problem.scores.warn_of_failures()
        return Outcome(ledger.record, ledger.best_by_size, search.logbook, ledger.n_evals, reason)

    def _generations(self) -> str:
        search = self.search
        reason = self._advance(self._start) or self._end_generation()
        self.start_evals = search.n_evals
        while not reason:
            self._set_progress()
            reason = self._advance(self._generation) or self._end_generation()
        return reason

    def _start(self) -> None:
        search = self.search
        if search.max_size == 0:
            search.population = [Individual(bytes(search.n_bits))]
            search.evaluate(search.population)
            search.stop("converged")
        search.population = search.new_population()
        if hasattr(search.toolbox, "start"):
            search.toolbox.start(search)
        else:
            search.evaluate(search.population)

    def _generation(self) -> None:
        returned = self.search.toolbox.generation(self.search)
        if callable(returned):
            raise TypeError(
                "'generation' must be a step, but it returned one. Register the result."
            )

    def _advance(self, step: Callable[[], None]) -> str | None:
        """Run a step on the run's own random streams; return the reason if it ends the run."""
        try:
            self.search._streams.enter()
            step()
        except Stop as stop:
            return str(stop)
        finally:
            self.search._streams.leave()
        return None

    def _set_progress(self) -> None:
        search = self.search
        if self.length is not None:
            search.generations, search.progress = self.length, search.generation / self.length
            return
        spent, budget = search.n_evals - self.start_evals, self.ledger.budget - self.start_evals
        each = spent / search.generation if spent else self.start_evals
        search.generations, search.progress = budget / max(1, each), spent / budget

    def _end_generation(self) -> str | None:
        search, settings, record = self.search, self.settings, self.ledger.record
        self.n_idle = self.n_idle + 1 if search.n_evals == self.logged_evals else 0
        self.n_stalled = self.n_stalled + 1 if record and record is self.logged_record else 0
        self._log()
        if settings.callback and self._callback_stops(settings.callback):
            return "callback"
        if search.n_evals >= self.ledger.budget:
            return "max_evals"
        if self.length is not None and search.generation >= self.length:
            return "generations"
        if time.monotonic() > self.ledger.deadline:
            return "max_time"
        if settings.patience and self.n_stalled >= settings.patience:
            return "patience"
        return "idle" if self.n_idle >= _IDLE_GENERATIONS else None

    def _callback_stops(self, callback: Callable[[Search], Any]) -> bool:
        search = self.search
        own_rng, search.rng = search.rng, self.callback_rng
        try:
            answer = callback(search)
        except Stop:
            return True
        finally:
            search.rng = own_rng
            search._streams.leave()
        return isinstance(answer, bool | np.bool_) and bool(answer)

    def _show_progress(self, bar: tqdm) -> None:
        search, record = self.search, self.ledger.record
        bar.total = self.settings.max_evals
        if self.length and self.length < math.inf and search.logbook:
            each = (search.n_evals - self.start_evals) / len(search.logbook)
            bar.total = round(self.start_evals + each * self.length)
        if record:
            bar.set_postfix_str(f"score {record.score:.4g}, {record.size} features", refresh=False)
        bar.update(search.n_evals - bar.n)

    def _log(self) -> None:
        search, record = self.search, self.ledger.record
        if self.bar is not None:
            self._show_progress(self.bar)
        self.logged_evals, self.logged_record = search.n_evals, record
        fitness = fitnesses(search.population)
        scored = fitness[fitness > -np.inf]
        n_ones = np.count_nonzero(np.frombuffer(b"".join(search.population), np.uint8))
        search.generation = len(search.logbook)
        search.logbook.record(
            gen=search.generation,
            evals=search.n_evals,
            best_fitness=record.fitness if record else math.nan,
            best_score=record.score if record else math.nan,
            best_size=record.size if record else math.nan,
            mean_fitness=float(scored.mean()) if len(scored) else math.nan,
            mean_size=int(n_ones) / max(1, len(fitness)) + self.ledger.problem.encoding.n_kept,
            allowed=int(np.count_nonzero(search.allowed)),
        )
