"""The accounts of a run, which all its populations share: the budget, and the best so far."""

import math
import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from deap import tools

from deapfs._core.individual import Individual, sizes_of, snapshot
from deapfs._core.types import Bits, Masks, Vector
from deapfs._engine.archive import Archive, Entry, by_priority
from deapfs._engine.evaluator import SCORE
from deapfs._engine.history import History
from deapfs._engine.plan import Goal, Plan, Steering
from deapfs._engine.streams import Streams

_HOPELESS_FAILURES = 200
_SECONDS_BETWEEN_CLOCK_CHECKS = 0.5


class Stop(BaseException):
    """Unwinds the steps when the run is over. A step's `except Exception` does not catch it."""


class Request(NamedTuple):
    """Individuals that are to be scored, with their bits as one array."""

    steering: Steering
    individuals: Sequence[Any]
    bits: Masks
    reserve: int
    """How many evaluations must be left afterwards."""


@dataclass
class Population:
    """Individuals that evolve together: the run's, or an island's. Phases take turns on one."""

    allowed: Bits
    members: list[Any] = field(default_factory=list)
    bests: dict[Steering, Any] = field(default_factory=dict)


class Run:
    def __init__(self, plan: Plan) -> None:
        self.plan, self.encoding, self.evaluator = plan, plan.encoding, plan.evaluator
        self.rng, self.streams = np.random.default_rng(plan.seed), Streams(plan.seed)
        self.logbook, self.generation, self.n_evals = tools.Logbook(), 0, 0
        self.limit, self.deadline = plan.settings.max_evals or math.inf, plan.settings.deadline
        self.population = Population(np.ones(self.encoding.n_bits, bool))
        self.population.allowed.flags.writeable = False
        self.next_row: dict[str, Any] = {}  # What phases and islands add to the logbook.
        self.weights: dict[Any, Vector] = {}
        self.goals: dict[Steering, Goal] = {}
        self.archives: dict[Steering, Archive] = {}
        self.histories: dict[str, History] = defaultdict(lambda: History(plan.encoding.n_bits))
        self._first_individual: Any = None
        self._has_a_score = False

    def goal(self, steering: Steering, individual: Any = None) -> Goal:
        """Return a goal. It waits for an individual, whose ``creator`` fitness may decide it."""
        if steering not in self.goals:
            if self._first_individual is None:
                self._first_individual = individual
            goal = self.goals[steering] = self.plan.problem.goal(steering, self._first_individual)
            self.archives[steering] = Archive(goal.keeps_ties)
        return self.goals[steering]

    @property
    def has_a_result(self) -> bool:
        return any(archive.best for archive in self.archives.values())

    @property
    def is_overdue(self) -> bool:
        return time.monotonic() > self.deadline

    @property
    def n_gains(self) -> int:
        """How often a best has improved, or a front that its goal watches."""
        return sum(
            archive.n_records + archive.n_advances * self.goals[steering].watches_front
            for steering, archive in self.archives.items()
        )

    def allowance(self, wanted: int, reserve: int, measure: str) -> int:
        """Return how many subsets may be scored before the next look at the clock."""
        left = self.limit - reserve - self.n_evals
        if left <= 0:
            raise Stop("max_evals")
        if self.deadline < math.inf:
            if self.has_a_result and self.is_overdue:
                raise Stop("max_time")
            if not (workers := self.evaluator.workers[measure]).measure.is_cheap:
                each = _SECONDS_BETWEEN_CLOCK_CHECKS / (workers.seconds_each or math.inf)
                left = min(left, workers.count * max(1, each))
        return int(min(wanted, left))

    def book(
        self, steering: Steering, individuals: Sequence[Any], bits: Masks, values: Vector
    ) -> None:
        """Give measured individuals their fitness, and count them against the budget."""
        reported = self.plan.reported
        if steering.measure == SCORE and steering != reported:  # A real score always counts.
            self.rate(reported, individuals, bits, values)
        self._has_a_score |= self.rate(steering, individuals, bits, values)
        self.histories[steering.measure]._add(bits, values)
        self.n_evals += len(bits)
        if not self._has_a_score and self.n_evals >= _HOPELESS_FAILURES:
            raise self._error(steering.measure)

    def rate(
        self,
        steering: Steering,
        individuals: Sequence[Any],
        bits: Masks,
        values: Vector,
        archive: Archive | None = None,
    ) -> bool:
        """Set fitnesses, and offer them to an archive. Tell whether any subset got a score."""
        encoding, goal = self.encoding, self.goal(steering)
        n_ones, costs = sizes_of(bits), encoding.cost(bits)
        sizes = n_ones + encoding.n_kept
        rating, scores = goal.rate(values, sizes, costs), values[:, 0]
        is_scored = scores == scores
        if (n_scored := np.count_nonzero(is_scored)) < len(scores):
            rating.fitness[~is_scored] = -np.inf
        fitness_type = goal.fitness_type
        columns = rating.fitness.tolist(), scores.tolist(), rating.priority[:, 0].tolist()
        for individual, fitness, score, merit in zip(individuals, *columns, strict=True):
            if type(individual.fitness) is not fitness_type:
                individual.fitness = fitness_type()
            individual.fitness.wvalues = tuple(fitness)
            individual.score, individual.merit = score, merit

        def entry(row: int) -> Entry:
            priority, kept = rating.priority[row].tolist(), snapshot(individuals[row])
            measured = kept.fitness.wvalues, values[row].tolist()
            return Entry(priority, *measured, int(sizes[row]), bytes(kept), kept)

        rows = (is_scored & encoding.permits(n_ones, costs)).nonzero()[0]
        (archive or self.archives[steering]).offer(rating, rows, entry)
        if best := self.archives[steering].best:
            self.population.bests[steering] = best.individual
        return bool(n_scored)

    def conclude(self) -> tuple[Entry, list[Entry]]:
        """Return the chosen subset and the front, with the values of the reported measure."""
        if not self.has_a_result:
            raise self._error(self.plan.algorithm.steering.measure)
        is_scalar = len(self.goal(self.plan.reported).fitness_type.weights) == 1
        reported = self.archives[self.plan.reported]
        favourites = [reported.best]
        for steering, archive in self.archives.items():
            if steering.measure != SCORE and archive.best:
                entries = [archive.best, *archive.front] if is_scalar else archive.front
                favourites.append(self._judge(entries, steering.finalists))
        if reported.best is None:
            raise self._error(SCORE)
        candidates = filter(None, favourites) if is_scalar else reported.front
        return max(candidates, key=by_priority), reported.front

    def _judge(self, entries: list[Entry], most_finalists: int | None) -> Entry | None:
        """Give a guide's finalists their real scores, and return its favourite with its own."""
        entries.sort(key=by_priority, reverse=True)
        # The model may fail on the guide's favourite; then the next in line is taken.
        for favourite in [*entries, *self.plan.runners_up]:
            self._rescore([favourite], alone := Archive(keeps_ties=False))
            if alone.best:
                break
        else:
            return None
        finalists = _spread_by_size(favourite, entries, most_finalists or len(entries))
        for batch in [[each] for each in finalists] if self.deadline < math.inf else [finalists]:
            self._rescore(batch)
            if self.is_overdue:
                break
        return alone.best

    def _rescore(self, entries: list[Entry], archive: Archive | None = None) -> None:
        individuals = [snapshot(entry.individual) for entry in entries]
        for individual, entry in zip(individuals, entries, strict=True):
            individual[:] = Individual(entry.bits)
        bits = np.array(individuals, bool)
        values = self.evaluator(self.encoding.columns(bits))
        self.rate(self.plan.reported, individuals, bits, values, archive)

    def _error(self, measure: str) -> BaseException:
        """Return what to raise when no subset has a score."""
        return self.evaluator.first_error(measure) or ValueError(
            "The run ended before any subset was scored: its steps never called search.evaluate."
        )


def _spread_by_size(first: Entry, entries: list[Entry], count: int) -> list[Entry]:
    """Add to the first entry, one at a time, whichever is farthest from the others in log size."""
    if count >= len(entries):
        return [first, *entries]
    taken, logs = [first], np.log([entry.size for entry in entries])
    distances = abs(logs - math.log(first.size))
    while len(taken) < count and distances.any():
        taken.append(entries[farthest := int(distances.argmax())])
        distances = np.minimum(distances, abs(logs - logs[farthest]))
    return taken
