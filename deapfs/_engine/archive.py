"""The best subset of a run, and its front: those that no other beats in every respect."""

from collections.abc import Callable
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from deapfs._core.types import Vector


class Rating(NamedTuple):
    """A row for each subset of a batch. Everywhere, more is better."""

    fitness: Vector
    """DEAP's weighted values."""
    priority: Vector
    """The best subset has the greatest row. The first column, its merit, goes to the log."""
    criteria: Vector
    """What the front is taken over."""


class Entry(NamedTuple):
    priority: list[float]
    fitness: tuple[float, ...]
    values: list[float]
    """What was measured. The first is the score."""
    size: int
    bits: bytes
    individual: Any
    """Steps see it as the best, and may change it. The fields above stay as measured."""


by_priority = attrgetter("priority")


class Archive:
    def __init__(self, keeps_ties: bool) -> None:
        self.best: Entry | None = None
        self.n_records = self.n_advances = 0
        self._keeps_ties = keeps_ties
        self._points: Any = None
        self._members: dict[tuple[float, ...], dict[bytes, Entry]] = {}

    @property
    def front(self) -> list[Entry]:
        return [entry for tied in self._members.values() for entry in tied.values()]

    def offer(self, rating: Rating, rows: NDArray[np.intp], entry: Callable[[int], Entry]) -> None:
        """Consider these rows of a batch, in order. `entry` records one that is worth keeping."""
        if not len(rows):
            return
        some = slice(None) if len(rows) == len(rating.priority) else rows
        priorities, criteria = rating.priority[some].tolist(), rating.criteria[some]
        highest = max(priorities)
        if self.best is None or highest > self.best.priority:
            self.best = entry(rows[priorities.index(highest)])
            self.n_records += 1
        if self._points is None:
            self._points = criteria[:0]
        # NumPy is slow to reduce a short last axis, so the criteria come first.
        is_as_good = np.greater_equal(self._points.T[..., None], criteria.T[:, None], order="C")
        is_covered = np.logical_or.reduce(np.logical_and.reduce(is_as_good)).tolist()
        for place, point in enumerate(map(tuple, criteria.tolist())):
            if tied := self._members.get(point):
                if self._keeps_ties:
                    newcomer = entry(rows[place])
                    tied.setdefault(newcomer.bits, newcomer)
                elif priorities[place] > tied[b""].priority:
                    tied[b""] = entry(rows[place])
            elif not is_covered[place] and self._make_room(criteria[place]):
                newcomer = entry(rows[place])
                self._members[point] = {newcomer.bits if self._keeps_ties else b"": newcomer}

    def _make_room(self, point: Any) -> bool:
        """Add a point and drop those that it beats, unless one of them is as good."""
        if (self._points >= point).all(axis=1).any():
            return False
        is_beaten = (self._points <= point).all(axis=1)
        for beaten in self._points[is_beaten].tolist():
            del self._members[tuple(beaten)]
        self._points = np.concatenate([self._points[~is_beaten], point[None]])
        self.n_advances += 1
        return True
