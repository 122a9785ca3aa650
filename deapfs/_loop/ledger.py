"""The books of a run: its budget, its best subset and the best score at each size."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from deapfs._core.individual import snapshot
from deapfs._loop.encoding import Encoding
from deapfs._loop.scores import Scores
from deapfs._loop.settings import Settings

Vector = NDArray[np.float64]

_SECONDS_BETWEEN_CLOCK_CHECKS = 0.5
_HOPELESS_FAILURES = 200


class Stop(BaseException):
    """Unwinds the steps when the run is over. A step's `except Exception` does not catch it."""


@dataclass(frozen=True)
class Problem:
    """All that the loop knows of what it is solving."""

    encoding: Encoding
    scores: Scores
    fitness: Callable[[Vector, NDArray[np.intp]], Vector]
    """Turns scores and sizes into fitnesses."""
    weigh: Callable[[Any], Any]
    """Calls the operator ``weigh``, for one weight per column."""


class Entry(NamedTuple):
    fitness: float
    score: float
    size: int
    bits: bytes


class Ledger:
    def __init__(self, problem: Problem, settings: Settings) -> None:
        self.problem, self.deadline = problem, settings.deadline
        self.budget = np.inf if settings.max_evals is None else settings.max_evals
        self.n_evals, self._has_a_score = 0, False
        self.record: Entry | None = None
        self.best: Any = None
        self.best_by_size: dict[int, Entry] = {}

    def charge(self, individuals: Sequence[Any], bits: NDArray[np.bool_], reserve: int = 0) -> None:
        """Score individuals in order, as far as time and the budget less a reserve allow."""
        done = 0
        while done < len(bits):
            if self.n_evals + reserve >= self.budget:
                raise Stop("max_evals")
            if self.record and time.monotonic() > self.deadline:
                raise Stop("max_time")
            end = done + int(min(len(bits), self.budget - reserve - self.n_evals, self._stride()))
            self._enter(individuals[done:end], bits[done:end])
            done = end

    def _stride(self) -> float:
        workers = self.problem.scores.workers
        if self.deadline == np.inf:
            return np.inf
        each = _SECONDS_BETWEEN_CLOCK_CHECKS / (workers.seconds_each or np.inf)
        return workers.count * max(1, each)

    def _enter(self, individuals: Sequence[Any], bits: NDArray[np.bool_]) -> None:
        encoding = self.problem.encoding
        scores, sizes = self.problem.scores(encoding.columns(bits)), bits.sum(axis=1)
        fitnesses = np.fmax(self.problem.fitness(scores, sizes + encoding.n_kept), -np.inf)
        self.n_evals += len(bits)
        self._has_a_score = self._has_a_score or not np.isnan(scores).all()
        if not self._has_a_score and self.n_evals >= _HOPELESS_FAILURES:
            raise self.problem.scores.error()
        for individual, fitness, score, size in zip(
            individuals, fitnesses.tolist(), scores.tolist(), sizes.tolist(), strict=True
        ):
            individual.fitness.wvalues, individual.score = (fitness,), score
            if fitness == -np.inf or not encoding.min_size <= size <= encoding.max_size:
                continue
            size += encoding.n_kept
            rival, record = self.best_by_size.get(size), self.record
            if rival is None or fitness > rival.fitness or score > rival.score + 1e-12:
                entry = self.best_by_size[size] = Entry(fitness, score, size, bytes(individual))
                if record is None or (fitness, -size) > (record.fitness, -record.size):
                    self.record, self.best = entry, snapshot(individual)
