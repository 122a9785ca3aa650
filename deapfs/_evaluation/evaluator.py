"""The evaluator: every score of every subset is asked for here."""

import math
import os
import warnings
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from typing import Any

import numpy as np

from deapfs._core.types import Masks, Vector
from deapfs._evaluation.journal import open_journal
from deapfs._evaluation.measure import Failure, Measure, Outcome
from deapfs._evaluation.workers import Workers

SCORE, GUIDE = "score", "guide"
"""The measure that is reported, and the one that may steer a search in its place."""


class Evaluator(ExitStack):
    """Holds measures by name. Each measures a subset once, on workers, and into the journal."""

    def __init__(
        self, checkpoint: str | os.PathLike[str] | None = None, n_jobs: int | None = None
    ) -> None:
        super().__init__()
        self._journal, self._n_jobs = self.enter_context(open_journal(checkpoint)), n_jobs
        self.workers: dict[str, Workers] = {}
        self._caches: dict[str, _Cache] = {}

    @property
    def stored_seed(self) -> int | None:
        return self._journal.seed if self._journal else None

    def begin(self, seed: int, fingerprint: Callable[[], Mapping[str, str]]) -> None:
        """Start the journal, if there is one, or check that it is of the same problem."""
        if self._journal:
            self._journal.begin(seed, fingerprint())

    def add(self, name: str, measure: Measure, toolbox_map: Any = map) -> None:
        self.workers[name] = self.enter_context(Workers(measure, toolbox_map, self._n_jobs))
        cache = self._caches[name] = _Cache(measure)
        stored = self._journal.outcomes(measure.key) if self._journal else {}
        # Where nothing worked, the cause was probably outside the subsets: try them again.
        if not all(isinstance(outcome, Failure) for outcome in stored.values()):
            cache.update(stored)

    def __call__(self, masks: Masks, name: str = SCORE) -> Vector:
        """Return a row of values for each mask of columns. A failed subset's are NaN."""
        cache, keys = self._caches[name], _keys(masks)
        new = {key: row for row, key in enumerate(keys) if key not in cache.values}
        if new:
            workers = self.workers[name]
            outcomes = dict(zip(new, workers.score(masks[list(new.values())]), strict=True))
            cache.update(outcomes)
            if self._journal:
                self._journal.append(workers.measure.key, outcomes)
        return np.array([cache.values[key] for key in keys]).reshape(len(keys), cache.width)

    def has_measured(self, masks: Masks, name: str) -> bool:
        return self._caches[name].values.keys() >= set(_keys(masks))

    def first_error(self, name: str = SCORE) -> BaseException | None:
        failure = self._caches[name].first_failure
        return failure.error if failure else None

    def warn_of_failures(self) -> None:
        for cache in self._caches.values():
            if failure := cache.first_failure:
                summary = (
                    f"{cache.n_failures} of {len(cache.values)} subsets could not be scored, and "
                    f"were passed over. The first error was {failure.message}"
                )
                notes = getattr(failure.error, "__notes__", [])
                warnings.warn("\n".join([summary, *notes]), RuntimeWarning, stacklevel=5)


def _keys(masks: Masks) -> list[bytes]:
    packed = np.ascontiguousarray(np.packbits(masks, axis=1))
    return packed.view(f"V{packed.shape[1]}").ravel().tolist()


class _Cache:
    def __init__(self, measure: Measure) -> None:
        self.directions, self.width = measure.directions, len(measure.directions)
        self.values: dict[bytes, Any] = {}
        self.first_failure: Failure | None = None
        self.n_failures = 0

    def update(self, outcomes: dict[bytes, Outcome]) -> None:
        """Keep outcomes. One that is NaN, or infinitely bad, is turned into a failure."""
        for key, outcome in outcomes.items():
            if not isinstance(outcome, Failure):
                if self._is_sound(outcome):
                    self.values[key] = outcome
                    continue
                outcomes[key] = outcome = Failure(ValueError(f"The score is {outcome}."))
            self.first_failure = self.first_failure or outcome
            self.n_failures += 1
            self.values[key] = math.nan if self.width == 1 else [math.nan] * self.width

    def _is_sound(self, outcome: float | list[float]) -> bool:
        if not isinstance(outcome, list):
            return outcome * self.directions[0] > -math.inf
        return all(v * sign > -math.inf for v, sign in zip(outcome, self.directions, strict=True))
