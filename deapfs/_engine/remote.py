"""Scoring chunks of a batch in other processes."""

import os
import socket
import time
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from functools import cached_property
from typing import Any, NamedTuple

import cloudpickle

from deapfs._core.types import Masks
from deapfs._engine.confinement import as_worker
from deapfs._engine.measure import Failure, Measure, Outcome
from deapfs._engine.shipping import broadcast, find, from_broadcast, new_key

Report = tuple[Sequence[Outcome], float]
"""A chunk's outcomes, and the seconds that they took."""


def timed(measure: Measure, masks: Masks) -> Report:
    started = time.perf_counter()
    with nullcontext() if measure.releases_gil else as_worker():
        return measure.score(masks), time.perf_counter() - started


class _Chunk(NamedTuple):
    key: str
    masks: Masks
    pickled_measure: bytes | None = None
    is_broadcast: bool = False

    def __repr__(self) -> str:  # SCOOP prints the arguments of a slow task.
        return f"<{len(self.masks)} subsets>"


def _work(chunk: _Chunk) -> Report | Failure | str:
    """Score a chunk. A worker that lacks the measure answers with its own name."""
    try:
        key = chunk.key
        measure = from_broadcast(key) if chunk.is_broadcast else find(key, chunk.pickled_measure)
        if measure is None:
            return f"{socket.gethostname()} {os.getpid()}"
        return timed(measure, chunk.masks)
    except Exception as error:
        return Failure(error)


def _checked(answer: Any) -> Any:
    if isinstance(answer, Failure):
        raise answer.error
    return answer


class MapScorer:
    """Sends chunks through any map, and the measure only to workers that ask for it."""

    def __init__(self, measure: Measure, mapper: Callable[..., Any]) -> None:
        self._measure, self._map, self._key = measure, mapper, new_key(measure)

    @cached_property
    def _pickled(self) -> bytes:
        return cloudpickle.dumps(self._measure)

    def __call__(self, chunks: list[Masks]) -> list[Report]:
        answers: list[Any] = [None] * len(chunks)
        waiting, n_lacking = list(range(len(chunks))), 0
        while waiting:
            tasks = [
                _Chunk(self._key, chunks[chunk], self._pickled if place < n_lacking else None)
                for place, chunk in enumerate(waiting)
            ]
            for chunk, answer in zip(waiting, self._map(_work, tasks), strict=True):
                answers[chunk] = _checked(answer)
            waiting = [chunk for chunk in waiting if isinstance(answers[chunk], str)]
            n_lacking = len({answers[chunk] for chunk in waiting})
        return answers


class ScoopScorer:
    """Sends chunks to SCOOP, and broadcasts the measure when the first is worth sending."""

    def __init__(self, measure: Measure) -> None:
        self._measure, self._key = measure, ""

    def __call__(self, chunks: list[Masks]) -> list[Report]:
        from scoop import futures

        self._key = self._key or broadcast(self._measure)
        tasks = [_Chunk(self._key, masks, is_broadcast=True) for masks in chunks]
        return [_checked(answer) for answer in list(futures.map(_work, tasks))]
