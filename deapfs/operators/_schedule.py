"""Parameters that change during a run."""

from collections.abc import Callable
from dataclasses import dataclass

Scheduled = float | Callable[[float], float]


@dataclass(frozen=True)
class Linear:
    """A value that goes from `start` to `end` as progress goes from 0 to `until`, then stays.

    Parameters
    ----------
    start, end : float
        The first value and the last.
    until : float, default=1.0
        The progress at which it reaches `end`.

    Examples
    --------
    >>> Linear(0.9, 0.4)(0.5)
    0.65
    """

    start: float
    end: float
    until: float = 1.0

    def __call__(self, progress: float) -> float:
        return self.start + (self.end - self.start) * min(1.0, progress / self.until)


def value_at(parameter: Scheduled, progress: float) -> float:
    return parameter(progress) if callable(parameter) else parameter
