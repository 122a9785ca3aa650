"""A run's own states of `random` and `numpy.random`, from which DEAP's operators draw."""

import random
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import ClassVar

import numpy as np

# Only the stubs of recent NumPy releases declare these two.
from numpy.random import (  # type: ignore[attr-defined, unused-ignore]
    get_bit_generator,
    set_bit_generator,
)

# Global generators belong to one run at a time, so concurrent runs stay reproducible.
_LOCK = threading.RLock()


class Streams:
    """Swaps a run's states in while its steps run, and out while anything else that draws does."""

    _lingering: ClassVar["Streams | None"] = None

    def __init__(self, seed: int) -> None:
        self._python = random.Random(seed).getstate()
        self._numpy: np.random.BitGenerator = np.random.MT19937(seed)
        self._inside = False

    def enter(self) -> None:
        _LOCK.acquire()
        self._inside = True
        if Streams._lingering is self:
            Streams._lingering = None
        else:
            Streams.clear_away()
            self._swap()

    def pause(self) -> None:
        """Let other runs in. Swapping is slow, so the states linger until they are in the way."""
        if self._inside:
            self._inside, Streams._lingering = False, self
            _LOCK.release()

    def leave(self) -> None:
        self.pause()
        if Streams._lingering is self:
            Streams.clear_away()

    @staticmethod
    def clear_away() -> None:
        with _LOCK:
            if streams := Streams._lingering:
                Streams._lingering = None
                streams._swap()

    def _swap(self) -> None:
        python, numpy = random.getstate(), get_bit_generator()
        random.setstate(self._python)
        set_bit_generator(self._numpy)
        self._python, self._numpy = python, numpy


@contextmanager
def global_states_kept() -> Iterator[None]:
    with _LOCK:
        Streams.clear_away()
        python, generator = random.getstate(), get_bit_generator()
        numpy = np.random.get_state(legacy=False)
    try:
        yield
    finally:
        with _LOCK:
            Streams.clear_away()
            random.setstate(python)
            set_bit_generator(generator)
            np.random.set_state(numpy)
