"""How many subsets a run may still ask for, and for how long."""

import math
import time

from deapfs._engine.workers import Workers

_SECONDS_BETWEEN_CLOCK_CHECKS = 0.5


class Stop(BaseException):
    """Unwinds the steps when the run is over. A step's `except Exception` does not catch it."""


class Budget:
    def __init__(self, max_evals: int | None, deadline: float) -> None:
        self.limit = math.inf if max_evals is None else max_evals
        self.deadline, self.n_evals = deadline, 0

    @property
    def is_spent(self) -> bool:
        return self.n_evals >= self.limit

    @property
    def is_overdue(self) -> bool:
        return time.monotonic() > self.deadline

    def allowance(self, wanted: int, reserve: int, workers: Workers) -> int:
        """Return how many subsets may be scored before the next look at the clock."""
        left = self.limit - reserve - self.n_evals
        if left <= 0:
            raise Stop("max_evals")
        if self.deadline < math.inf and not workers.measure.is_cheap:
            each = _SECONDS_BETWEEN_CLOCK_CHECKS / (workers.seconds_each or math.inf)
            left = min(left, workers.count * max(1, each))
        return int(min(wanted, left))
