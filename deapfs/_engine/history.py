"""What a step can learn from: the subsets that a run has scored, and its data."""

from copy import copy
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from deapfs._core.types import Masks, Vector


class Data(NamedTuple):
    """The features and the target as numbers, as ``weigh`` gets them."""

    X: Any
    y: Any

    @classmethod
    def read_only(cls, X: Any, y: Any) -> "Data":
        """Wrap an X that is the run's own copy already."""
        for values in (X.data if sparse.issparse(X) else X, y := copy(y)):
            if values is not None:
                _read_only(values)
        return cls(X, y)


class History:
    """Every distinct subset that a run has asked for, in order. Its arrays are read-only.

    It is not the evaluator's cache, which after a resume already holds what is yet to be asked for.
    """

    def __init__(self, n_bits: int) -> None:
        self._n_bits = n_bits
        self._filed: dict[bytes, list[float]] = {}
        self._batches: list[tuple[Any, Vector]] = []  # Most runs never look, so filing can wait.

    @property
    def _values(self) -> dict[bytes, list[float]]:
        for packed, values in self._batches:
            self._filed.update(zip(map(bytes, packed), values.tolist(), strict=True))
        self._batches.clear()
        return self._filed

    def __len__(self) -> int:
        return len(self._values)

    @property
    def masks(self) -> Masks:
        """A row of bits for each subset."""
        return self._latest(len(self))[0]

    @property
    def scores(self) -> Vector:
        """The score of each, without the size penalty; NaN if it failed."""
        return _read_only(np.array([values[0] for values in self._values.values()]))

    def _add(self, bits: Masks, values: Vector) -> None:
        self._batches.append((np.packbits(bits, axis=1), values))

    def _lacks(self, bits: Masks) -> Any:
        return np.array([bytes(row) not in self._values for row in np.packbits(bits, axis=1)])

    def _latest(self, count: int) -> tuple[Masks, Vector]:
        """Return the last subsets, and a row of all that was measured of each."""
        keys = list(self._values)[-count:]
        packed = np.frombuffer(b"".join(keys), np.uint8).reshape(len(keys), -(-self._n_bits // 8))
        masks = np.unpackbits(packed, axis=1, count=self._n_bits).view(bool)
        return _read_only(masks), np.array([self._filed[key] for key in keys])


def _read_only(array: Any) -> Any:
    array.flags.writeable = False
    return array
