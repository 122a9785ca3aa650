"""The state of a whole run, which all its populations share."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import takewhile
from operator import attrgetter
from typing import Any

import numpy as np
from deap import tools

from deapfs._core.individual import Individual, fitnesses, get_bits, snapshot
from deapfs._core.types import Bits, Masks, Vector
from deapfs._engine.archive import Archive, Entry, by_priority
from deapfs._engine.budget import Budget, Stop
from deapfs._engine.evaluator import GUIDE, SCORE
from deapfs._engine.goal import Goal, Problem
from deapfs._engine.streams import Streams

_HOPELESS_FAILURES = 200
_weighted_values = attrgetter("fitness.wvalues")


@dataclass
class Population:
    """Individuals that evolve together, with their mask and the best that they have found."""

    allowed: Bits
    members: list[Any] = field(default_factory=list)
    best: Any = None


class Run:
    def __init__(self, problem: Problem, budget: Budget, seed: int) -> None:
        self.problem, self.encoding, self.budget = problem, problem.encoding, budget
        self.rng, self.streams = np.random.default_rng(seed), Streams(seed)
        self.logbook, self.generation = tools.Logbook(), 0
        self.population = Population(np.ones(self.encoding.n_bits, bool))
        self.population.allowed.flags.writeable = False
        self.weights: dict[Any, Vector] = {}
        self.goals: dict[str, Goal] = {}
        self.archive = Archive(keeps_ties=False)
        self._has_a_score = False

    @property
    def steering(self) -> str:
        """The name of the measure that gives individuals their fitness."""
        return GUIDE if GUIDE in self.goals else SCORE

    @property
    def goal(self) -> Goal:
        return self.goals[self.steering]

    @property
    def n_gains(self) -> int:
        """How often the best has improved, or the front if the goal watches that."""
        return self.archive.n_records + self.archive.n_advances * self.goal.watches_front

    def settle_goal(self, first_individual: Any) -> None:
        """Fix the goal. It waits for an individual, whose ``creator`` fitness may decide it."""
        if not self.goals:
            self.goals = self.problem.goals(first_individual)
            self.archive = Archive(self.goal.keeps_ties)

    def charge(self, individuals: Sequence[Any], bits: Masks, reserve: int = 0) -> None:
        """Score individuals in order, as far as time and the budget less a reserve allow."""
        self.streams.leave()
        budget, name, done = self.budget, self.steering, 0
        while done < len(bits):
            count = budget.allowance(
                len(bits) - done, reserve, self.problem.evaluator.workers[name]
            )
            if self.archive.best and budget.is_overdue:
                raise Stop("max_time")
            some = slice(done, done + count)
            self._has_a_score |= self._score(individuals[some], bits[some], name, self.archive)
            self.population.best = self.archive.best and self.archive.best.individual
            budget.n_evals, done = budget.n_evals + count, done + count
            if not self._has_a_score and budget.n_evals >= _HOPELESS_FAILURES:
                raise self.error(name)
        self.streams.enter()

    def check_fitnesses_are_ours(self) -> None:
        """Refuse a step that scores individuals itself: the result would never hear of them."""
        best, members = self.population.best, self.population.members
        highest = max(map(_weighted_values, members), default=())
        if best and highest[:1] > best.fitness.wvalues[:1]:
            top = members[fitnesses(members).argmax()]
            columns = self.encoding.columns(get_bits(top)[None])
            known = (entry.individual.fitness.wvalues[0] for entry in self.archive.front)
            is_new = top.fitness.wvalues[0] > max(known)
            if is_new and not self.problem.evaluator.has_measured(columns, self.steering):
                raise ValueError(
                    "A step set an individual's fitness itself, which bypasses the budget and the "
                    "result. In a step, score with search.evaluate(individuals)."
                )

    def conclude(self, most_finalists: int | None) -> tuple[Entry, list[Entry]]:
        """Return the chosen subset and the front, with the values of the reported measure."""
        if self.archive.best is None:
            raise self.error(self.steering)
        is_scalar = len(self.goal.fitness_type.weights) == 1
        finalists = [self.archive.best, *self.archive.front] if is_scalar else self.archive.front
        finalists.sort(key=by_priority, reverse=True)
        if self.steering == SCORE:
            return finalists[0], self.archive.front
        # The model may fail on the guide's favourite; then the next in line is taken.
        for favourite in finalists:
            if scored := self._rescored([favourite]).best:
                break
        else:
            raise self.error(SCORE)
        wanted = _spread_by_size(favourite, finalists, most_finalists or len(finalists))
        if self.budget.deadline < math.inf:
            in_time = takewhile(lambda _: not self.budget.is_overdue, wanted[1:])
            wanted = [wanted[0], *(each for each in in_time if self._rescored([each]).best)]
        front = self._rescored(wanted).front
        return scored if is_scalar else max(front, key=by_priority), front

    def error(self, name: str) -> BaseException:
        """Return what to raise when no subset has a score."""
        return self.problem.evaluator.first_error(name) or ValueError(
            "The run ended before any subset was scored: its steps never called search.evaluate."
        )

    def _rescored(self, entries: list[Entry]) -> Archive:
        archive, individuals = Archive(keeps_ties=False), []
        for entry in entries:
            individuals.append(snapshot(entry.individual))
            individuals[-1][:] = Individual(entry.bits)
        self._score(individuals, np.array(individuals, bool), SCORE, archive)
        return archive

    def _score(self, individuals: Sequence[Any], bits: Masks, name: str, archive: Archive) -> bool:
        """Measure, set fitnesses and offer to an archive. Tell whether any got a score."""
        encoding, goal = self.encoding, self.goals[name]
        values = self.problem.evaluator(encoding.columns(bits), name)
        n_ones, costs = bits.sum(axis=1), encoding.cost(bits)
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
            return Entry(priority, values[row].tolist(), int(sizes[row]), bytes(kept), kept)

        archive.offer(rating, (is_scored & encoding.permits(n_ones, costs)).nonzero()[0], entry)
        return bool(n_scored)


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
