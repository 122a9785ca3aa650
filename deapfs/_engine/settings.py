"""The keywords that govern a search, checked before it starts."""

import os
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from numbers import Real
from typing import Any

import numpy as np

from deapfs._core.checks import check_jobs, check_whole


@dataclass(frozen=True)
class Settings:
    max_evals: int | None
    max_time: float | None
    patience: int | None
    min_features: int
    max_features: int | None
    callback: Callable[[Any], Any] | None
    checkpoint: str | os.PathLike[str] | None
    n_jobs: int | None
    verbose: int
    started: float = field(default_factory=time.monotonic, init=False)

    def __post_init__(self) -> None:
        check_whole("min_features", self.min_features, least=1)
        for name in ("max_evals", "patience", "max_features"):
            if getattr(self, name) is not None:
                check_whole(name, getattr(self, name), least=1)
        if self.max_time is not None and not (
            isinstance(self.max_time, Real) and self.max_time > 0
        ):
            raise ValueError(f"max_time must be a positive number of seconds: {self.max_time!r}.")
        check_jobs(self.n_jobs)
        if self.callback is not None and not callable(self.callback):
            raise TypeError(f"callback must be a function of the search, not {self.callback!r}.")
        if not isinstance(self.checkpoint, str | os.PathLike | None):
            raise TypeError(f"checkpoint must be a path, not {self.checkpoint!r}.")

    @property
    def deadline(self) -> float:
        return self.started + (np.inf if self.max_time is None else self.max_time)
