"""The cache: each subset is measured once, and each result is journalled."""

import math
import warnings

import numpy as np
from numpy.typing import NDArray

from deapfs._loop.journal import Journal
from deapfs._loop.measure import Failure
from deapfs._loop.workers import Workers


class Scores:
    """Scores column masks; a failure is NaN. `name` tells measures apart in a journal."""

    def __init__(self, workers: Workers, journal: Journal | None, name: str = "score") -> None:
        self.workers, self._journal, self._name = workers, journal, name
        self._known: dict[bytes, float] = {}
        self._first_error: BaseException | None = None
        self._n_failures = 0
        stored = journal.outcomes[name] if journal else {}
        # Where nothing worked, the cause was probably outside the subsets: try them again.
        if not all(isinstance(outcome, str) for outcome in stored.values()):
            for key, outcome in stored.items():
                self._store(
                    key, Failure(RuntimeError(outcome)) if isinstance(outcome, str) else outcome
                )

    def __call__(self, masks: NDArray[np.bool_]) -> NDArray[np.float64]:
        keys = [row.tobytes() for row in np.packbits(masks, axis=1)]
        new = {key: row for row, key in enumerate(keys) if key not in self._known}
        if new:
            outcomes = dict(zip(new, self.workers.score(masks[list(new.values())]), strict=True))
            for key, outcome in outcomes.items():
                if not isinstance(outcome, Failure) and not outcome > -math.inf:
                    outcomes[key] = outcome = Failure(ValueError(f"The score is {outcome}."))
                self._store(key, outcome)
            if self._journal:
                plain = {k: str(v) if isinstance(v, Failure) else v for k, v in outcomes.items()}
                self._journal.append(self._name, plain)
        return np.array([self._known[key] for key in keys])

    def _store(self, key: bytes, outcome: float | Failure) -> None:
        if isinstance(outcome, Failure):
            self._first_error = self._first_error or outcome.error
            self._n_failures += 1
        self._known[key] = math.nan if isinstance(outcome, Failure) else outcome

    def error(self) -> BaseException:
        """Return what to raise when no subset has a score."""
        return self._first_error or ValueError(
            "The run ended before any subset was scored: its steps never called search.evaluate."
        )

    def warn_of_failures(self) -> None:
        if self._first_error:
            notes = getattr(self._first_error, "__notes__", [])
            summary = (
                f"{self._n_failures} of {len(self._known)} subsets could not be scored, and were "
                f"passed over. The first error was {Failure(self._first_error)}"
            )
            warnings.warn("\n".join([summary, *notes]), RuntimeWarning, stacklevel=4)
