"""Scoring in other processes, to each of which the measure and its data travel once."""

import hashlib
import os
import socket
import time
import uuid
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from functools import cached_property
from typing import Any, NamedTuple, Self

import cloudpickle
import numpy as np
from numpy.typing import NDArray

from deapfs._loop.confinement import as_worker
from deapfs._loop.measure import Failure, Measure

Report = tuple[Sequence[float | Failure], float]
"""A chunk's outcomes, and the seconds that they took."""

_KEPT_MEASURES = 4
_SCOOP_PATIENCE = 300

_own: dict[str, Measure] = {}
_received: dict[str, Measure] = {}
_broadcast: set[str] = set()


def timed(measure: Measure, masks: NDArray[np.bool_]) -> Report:
    started = time.perf_counter()
    with nullcontext() if measure.releases_gil else as_worker():
        return measure.score(masks), time.perf_counter() - started


class _Task(NamedTuple):
    key: str
    masks: NDArray[np.bool_]
    parcel: bytes | None = None
    is_broadcast: bool = False


def _work(task: _Task) -> Report | Failure | str:
    """Score a chunk. A worker that lacks the measure answers with its own name."""
    try:
        measure = _own.get(task.key) or _received.get(task.key)
        if measure is None:
            parcel = _from_scoop(task.key) if task.is_broadcast else task.parcel
            if parcel is None:
                return f"{socket.gethostname()} {os.getpid()}"
            for stale in list(_received)[: 1 - _KEPT_MEASURES]:
                _received.pop(stale, None)
            measure = _received[task.key] = cloudpickle.loads(parcel)
        return timed(measure, task.masks)
    except Exception as error:
        return Failure(error)


def _from_scoop(key: str) -> bytes:
    from scoop import shared

    parcel = shared.getConst(key, timeout=_SCOOP_PATIENCE)
    if parcel is None:
        raise TimeoutError(f"The data did not reach a SCOOP worker in {_SCOOP_PATIENCE} seconds.")
    return parcel


def _checked(answer: Any) -> Any:
    if isinstance(answer, Failure):
        raise answer.error
    return answer


class Courier:
    """Sends chunks through any map, and the measure only to workers that ask for it."""

    def __init__(self, measure: Measure, mapper: Callable[..., Any] = map) -> None:
        self._measure, self._map, self._key = measure, mapper, uuid.uuid4().hex

    def __enter__(self) -> Self:
        _own[self._key] = self._measure
        return self

    def __exit__(self, *_: Any) -> None:
        _own.pop(self._key, None)

    @cached_property
    def _parcel(self) -> bytes:
        return cloudpickle.dumps(self._measure)

    def send(self, chunks: list[NDArray[np.bool_]]) -> list[Report]:
        answers: list[Any] = [None] * len(chunks)
        waiting, n_parcels = list(range(len(chunks))), 0
        while waiting:
            tasks = [
                _Task(self._key, chunks[chunk], self._parcel if place < n_parcels else None)
                for place, chunk in enumerate(waiting)
            ]
            for chunk, answer in zip(waiting, self._map(_work, tasks), strict=True):
                answers[chunk] = _checked(answer)
            waiting = [chunk for chunk in waiting if isinstance(answers[chunk], str)]
            n_parcels = len({answers[chunk] for chunk in waiting})
        return answers


class ScoopCourier(Courier):
    """Broadcasts the measure as a SCOOP constant, when the first chunk is worth sending."""

    def send(self, chunks: list[NDArray[np.bool_]]) -> list[Report]:
        from scoop import futures, shared

        if self._key not in _broadcast:
            # A constant can be set only once and is never freed, so equal measures share one.
            del _own[self._key]
            self._key = f"deapfs_{hashlib.sha256(self._parcel).hexdigest()}"
            _own[self._key] = self._measure
            if self._key not in _broadcast:
                shared.setConst(**{self._key: self._parcel})
                _broadcast.add(self._key)
        tasks = [_Task(self._key, chunk, is_broadcast=True) for chunk in chunks]
        return [_checked(answer) for answer in list(futures.map(_work, tasks))]
