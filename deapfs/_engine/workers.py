"""Where a batch is scored: in this process, in threads, or by joblib, SCOOP or a user's map."""

import sys
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from typing import Any

import joblib
import numpy as np
from joblib.parallel import get_active_backend

from deapfs._core.introspection import unwrapped
from deapfs._core.types import Masks
from deapfs._engine.confinement import in_worker
from deapfs._engine.measure import Measure, Outcome
from deapfs._engine.remote import MapScorer, Report, ScoopScorer, timed
from deapfs._engine.shipping import scoop_is_running

# A chunk must be worth its dispatch; and SCOOP sends a task again when it takes seconds.
_LEAST_THREAD_SECONDS, _LEAST_PROCESS_SECONDS, _MOST_PROCESS_SECONDS = 0.001, 0.015, 1.5


class Workers(ExitStack):
    """Scores batches on the chosen back end, in chunks sized by their measured cost."""

    def __init__(self, measure: Measure, toolbox_map: Any, n_jobs: int | None) -> None:
        super().__init__()
        self.measure, self.name, self.count = measure, "this process", 1
        self.seconds_each: float | None = None
        self._least_seconds, self._chunks_each = _LEAST_PROCESS_SECONDS, 2
        self._send: Callable[[list[Masks]], list[Report]] | None = None
        if not (in_worker() or measure.is_cheap):
            self._choose(toolbox_map, n_jobs)

    def _choose(self, toolbox_map: Any, n_jobs: int | None) -> None:
        mapper = unwrapped(toolbox_map)
        wants_scoop = getattr(mapper, "__module__", None) == "scoop.futures"
        if mapper is not map and not wants_scoop:
            self.name, self.count = "the toolbox's map", joblib.cpu_count()
            self._least_seconds = 0
            self._send = MapScorer(self.measure, toolbox_map)
        elif scoop_is_running() and (wants_scoop or n_jobs is None):
            self.count = sys.modules["scoop"].SIZE
            self.name = f"{self.count} SCOOP workers"
            self._send = ScoopScorer(self.measure)
        elif (count := joblib.effective_n_jobs(n_jobs)) > 1:
            self.count = count
            backend, _ = get_active_backend(prefer="threads" if self.measure.releases_gil else None)
            if getattr(backend, "uses_threads", False):
                # joblib polls for results every 10 ms, which is as long as many a batch takes.
                pool = self.enter_context(ThreadPoolExecutor(count))
                self._send = lambda chunks: list(pool.map(partial(timed, self.measure), chunks))
                self.name = f"{count} threads"
                self._least_seconds, self._chunks_each = _LEAST_THREAD_SECONDS, 1
            else:
                mapper = partial(
                    _joblib_map, self.enter_context(joblib.Parallel(count, batch_size=1))
                )
                self._send = MapScorer(self.measure, mapper)
                self.name = f"{count} joblib workers"

    def score(self, masks: Masks) -> Sequence[Outcome]:
        if self._send and self.seconds_each is None and len(masks) > 1:
            # One subset shows the cost, and compiles the kernel before any worker needs it.
            return [*self.score(masks[:1]), *self.score(masks[1:])]
        n_chunks = self._n_chunks(len(masks))
        if self._send and (n_chunks > 1 or (not self._least_seconds and self.seconds_each)):
            reports = self._send(np.array_split(masks, n_chunks))
        else:
            reports = [timed(self.measure, masks)]
        self.seconds_each = max(1e-9, sum(seconds for _, seconds in reports) / len(masks))
        return [outcome for outcomes, _ in reports for outcome in outcomes]

    def _n_chunks(self, n_masks: int) -> int:
        seconds = n_masks * (self.seconds_each or 0)
        worthwhile = seconds / self._least_seconds if self._least_seconds else n_masks
        wanted = max(self.count * self._chunks_each, seconds / _MOST_PROCESS_SECONDS)
        n_chunks = int(min(worthwhile, wanted, n_masks))
        whole_rounds = n_chunks - n_chunks % self.count
        return max(1, whole_rounds if whole_rounds and n_chunks < n_masks else n_chunks)


def _joblib_map(parallel: Any, function: Any, tasks: Any) -> Any:
    return parallel(joblib.delayed(function)(task) for task in tasks)
