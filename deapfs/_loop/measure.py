"""What the loop needs of an objective: scores for a batch of subsets."""

import pickle
import traceback
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray


class Failure:
    """An error in place of a score. It crosses processes with its traceback as text."""

    def __init__(self, error: BaseException) -> None:
        self.error = error

    def __str__(self) -> str:
        return f"{type(self.error).__name__}: {self.error}"

    def __reduce__(self) -> tuple[Any, ...]:
        try:
            pickled = pickle.dumps(self.error)
        except Exception:
            pickled = b""
        return _received, (pickled, str(self), "".join(traceback.format_exception(self.error)))


def _received(pickled: bytes, message: str, trace: str) -> Failure:
    try:
        error = pickle.loads(pickled)
    except Exception:  # Many exceptions cannot be rebuilt, and that would end a SCOOP run.
        error = RuntimeError(message)
    error.add_note(f"In a worker:\n{trace}")
    return Failure(error)


class Measure:
    """Scores column masks. A subclass defines `score_one`, or `score` for a whole batch."""

    releases_gil = False
    """Whether it is all compiled code that runs on one thread, and so suits a thread pool."""

    def score(self, masks: NDArray[np.bool_]) -> Sequence[float | Failure]:
        outcomes: list[float | Failure] = []
        for mask in masks:
            try:
                outcomes.append(float(self.score_one(mask)))
            except Exception as error:
                outcomes.append(Failure(error))
        return outcomes

    def score_one(self, mask: NDArray[np.bool_]) -> float:
        raise NotImplementedError
