"""Scoring chunks of a batch elsewhere: in threads, or by joblib, SCOOP or a user's map."""

import os
import socket
import sys
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, nullcontext
from functools import cached_property, partial
from typing import Any, NamedTuple

import cloudpickle
import joblib
from joblib.parallel import get_active_backend

from deapfs._core.introspection import unwrapped
from deapfs._core.types import Masks
from deapfs._engine.confinement import as_worker
from deapfs._engine.measure import Failure, Measure, Outcome
from deapfs._engine.shipping import broadcast, find, from_broadcast, new_key, scoop_is_running

Report = tuple[Sequence[Outcome], float]
"""A chunk's outcomes, and the seconds that they took."""


# A chunk must be worth its dispatch.
_LEAST_THREAD_SECONDS, _LEAST_PROCESS_SECONDS = 0.001, 0.015


class Backend(NamedTuple):
    name: str = "this process"
    n_workers: int = 1
    send: Callable[[list[Masks]], list[Report]] | None = None
    least_seconds: float = _LEAST_PROCESS_SECONDS
    chunks_each: int = 2


def choose_backend(
    measure: Measure, toolbox_map: Any, n_jobs: int | None, stack: ExitStack
) -> Backend:
    """Return where a measure's batches go. What must be closed is left on the `stack`."""
    mapper = unwrapped(toolbox_map)
    wants_scoop = getattr(mapper, "__module__", None) == "scoop.futures"
    if mapper is not map and not wants_scoop:
        return Backend("the toolbox's map", joblib.cpu_count(), _MapScorer(measure, toolbox_map), 0)
    if scoop_is_running() and (wants_scoop or n_jobs is None):
        # Given a host file without counts, SCOOP reports 0 and starts a worker for each core.
        count = sys.modules["scoop"].SIZE or joblib.cpu_count()
        return Backend(f"{count} SCOOP workers", count, _ScoopScorer(measure))
    if (count := joblib.effective_n_jobs(n_jobs)) == 1:
        return Backend()
    backend, _ = get_active_backend(prefer="threads" if measure.releases_gil else None)
    if getattr(backend, "uses_threads", False):
        # joblib polls for results every 10 ms, which is as long as many a batch takes.
        pool = stack.enter_context(ThreadPoolExecutor(count))

        def send(chunks: list[Masks]) -> list[Report]:
            return list(pool.map(partial(_timed, measure), chunks))

        return Backend(f"{count} threads", count, send, _LEAST_THREAD_SECONDS, 1)
    mapper = partial(_joblib_map, stack.enter_context(joblib.Parallel(count, batch_size=1)))
    return Backend(f"{count} joblib workers", count, _MapScorer(measure, mapper))


def _joblib_map(parallel: Any, function: Any, tasks: Any) -> Any:
    return parallel(joblib.delayed(function)(task) for task in tasks)


def _timed(measure: Measure, masks: Masks) -> Report:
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
        return _timed(measure, chunk.masks)
    except Exception as error:
        return Failure(error)


def _checked(answer: Any) -> Any:
    if isinstance(answer, Failure):
        raise answer.error
    return answer


class _MapScorer:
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


class _ScoopScorer:
    """Sends chunks to SCOOP, and broadcasts the measure when the first is worth sending."""

    def __init__(self, measure: Measure) -> None:
        self._measure, self._key = measure, ""

    def __call__(self, chunks: list[Masks]) -> list[Report]:
        from scoop import futures

        self._key = self._key or broadcast(self._measure)
        tasks = [_Chunk(self._key, masks, is_broadcast=True) for masks in chunks]
        return [_checked(answer) for answer in list(futures.map(_work, tasks))]
