"""Handing the columns of a batch of subsets to compiled code."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from deapfs._core.types import Masks, Vector
from deapfs._families.preprocessing import BLOCK_CELLS, blocks
from deapfs._scoring.predictions import Unsupported

_LEAST_ALLOWANCE = 1 << 25


class Subsets(NamedTuple):
    """Subset s has the columns ``columns[starts[s] : starts[s + 1]]``."""

    starts: NDArray[np.intp]
    columns: NDArray[np.intp]

    @classmethod
    def of(cls, masks: Masks) -> "Subsets":
        cells, width = np.flatnonzero(masks), masks.shape[1]
        return cls(cells.searchsorted(np.arange(len(masks) + 1) * width), cells % width)


def allowance(values: Vector) -> int:
    """Return how many numbers one kind of table may hold, over all splits."""
    return max(_LEAST_ALLOWANCE, values.size)


def check_room(values: Vector, n_statistics: int) -> None:
    """Refuse a task that needs too many statistics of each column, over all splits."""
    if n_statistics * values.shape[1] > allowance(values):
        raise Unsupported("there are too many splits for so many columns")


def portions(masks: Masks, cells_a_subset: int, cells_a_column: int) -> Iterator[slice]:
    """Cut a batch into parts whose working memory is bounded."""
    most_columns = masks.sum(axis=1).max(initial=0) if cells_a_column else 0
    return blocks(len(masks), cells_a_subset + int(most_columns) * cells_a_column)


class ColumnStore:
    """Prepared columns, each as one contiguous row. They are kept, or made when asked for."""

    def __init__(
        self, make: Callable[[Any], Vector], n_rows: int, n_columns: int, keeps: bool
    ) -> None:
        self.make, self.kept = make, None
        if keeps:
            self.kept = np.empty((n_columns, n_rows))
            for columns in blocks(n_columns, n_rows):
                self.kept[columns] = make(columns).T

    def take(self, columns: NDArray[np.intp]) -> tuple[Vector, NDArray[np.intp]]:
        """Return an array that holds these columns, and the place of each in it."""
        if self.kept is not None:
            return self.kept, columns
        distinct, places = np.unique(columns, return_inverse=True)
        return np.ascontiguousarray(self.make(distinct).T), places

    def gather(self, columns: NDArray[np.intp]) -> Vector:
        """Return just these columns, in order."""
        return self.make(columns).T if self.kept is None else self.kept[columns]

    def compress(self, make_rows: Callable[[slice], Vector], n_rows: int, n_columns: int) -> None:
        """Keep the triangle of a QR factorisation: fewer rows, with the same inner products."""
        triangle: Any = np.empty((0, n_columns))
        step = max(2 * n_columns, BLOCK_CELLS // 16 // n_columns)
        for start in range(0, n_rows, step):
            rows = make_rows(slice(start, start + step))
            triangle = np.linalg.qr(np.vstack([triangle, rows]), mode="r")
        self.kept = np.ascontiguousarray(triangle.T)


class PerSplit(dict[Any, Any]):
    """Tables that are built on first use. A copy in another process builds its own."""

    def __reduce__(self) -> tuple[Any, ...]:
        return PerSplit, ()
