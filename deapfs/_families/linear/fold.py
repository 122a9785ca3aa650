"""One split's tables, from which any subset's system and predictions are read."""

from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from deapfs._core.types import Split, Vector
from deapfs._families.columns import ColumnStore, allowance
from deapfs._families.linear.designs import ColumnFacts, Design
from deapfs._families.preprocessing import Preprocessing, blocks


class MemoryPlan(NamedTuple):
    """Which tables fit in memory. It depends on shapes alone, so all workers compute alike."""

    keeps_products: bool
    keeps_design: bool
    keeps_tests: bool
    sums_errors: bool
    """Whether only the sum of the squared errors is wanted of the test rows."""

    @classmethod
    def of(cls, values: Vector, splits: list[Split], sums_errors: bool) -> "MemoryPlan":
        width = values.shape[1]
        room = allowance(values) // width
        n_trained = sum(_compressed(len(train), width) for train, _ in splits)
        n_tested = sum(_compressed(len(t), width) if sums_errors else len(t) for _, t in splits)
        # Products of many more columns than rows take longer to tabulate than they save.
        is_narrow = width <= 20 * values.shape[0] and len(splits) * width <= room
        return cls(is_narrow, n_trained <= room, n_tested <= room, sums_errors)


def _compressed(n_rows: int, width: int) -> int:
    return width if n_rows > 2 * width else n_rows


class Fold:
    def __init__(
        self,
        preprocessing: Preprocessing,
        design: Design,
        split: Split,
        plan: MemoryPlan,
        truth: Vector,
    ) -> None:
        self.design, self.plan, (self.train, self.test) = design, plan, split
        scaling, facts = preprocessing.fit(self.train, design.describe)
        self.scaled, self.facts = partial(preprocessing.scaled, scaling), ColumnFacts(*facts)
        self.width, self.rhs = len(self.facts.unit), np.ascontiguousarray(self.facts.rhs)
        self.noise = self.facts.level * np.sqrt(design.weights.sum())
        """The length of a design column's rounding errors, in units of the roundoff."""
        self.target_spread = design.sizes.min() / np.sqrt(design.weights.sum())
        self._store_tests(truth)

    @cached_property
    def products(self) -> Vector:
        """D'D, or an empty array if it is not kept."""
        if not self.plan.keeps_products:
            return np.empty((0, 0))
        parts = (self._design_rows(rows) for rows in blocks(len(self.train), self.width))
        products = (part.T @ part for part in parts)
        return sum(products, next(products))

    @cached_property
    def trained(self) -> ColumnStore:
        """The design, or fewer rows that stand for it."""
        n_rows, keeps = len(self.train), self.plan.keeps_design
        compresses = keeps and _compressed(n_rows, self.width) < n_rows
        make = partial(self._design_rows, slice(None))
        store = ColumnStore(make, n_rows, self.width, keeps and not compresses)
        if compresses:
            store.compress(self._design_rows, n_rows, self.width)
        return store

    def _store_tests(self, truth: Vector) -> None:
        """Set `tested`, each column's root mean square in it, and what its outputs should be."""
        n_rows, plan = len(self.test), self.plan
        compresses = plan.keeps_tests and plan.sums_errors and n_rows > 2 * self.width
        make = partial(self._test_rows, slice(None))
        self.tested = ColumnStore(make, n_rows, self.width, plan.keeps_tests and not compresses)
        if plan.sums_errors:
            self.wanted = np.ascontiguousarray((truth.reshape(n_rows, -1) - self.design.offsets).T)
        if compresses:
            self.tested.compress(self._tests_and_targets, n_rows, self.width + len(self.wanted))
            assert self.tested.kept is not None
            self.tested.kept, self.wanted = np.split(self.tested.kept, [self.width])
        kept = self.tested.kept
        parts = [kept] if kept is not None else (make(c).T for c in blocks(self.width, n_rows))
        squares = np.concatenate([np.einsum("ij,ij->i", part, part) for part in parts])
        self.test_size = np.sqrt(squares / n_rows)
        self.n_stored_tests = n_rows if kept is None else kept.shape[1]

    def _design_rows(self, rows: slice, columns: Any = slice(None)) -> Vector:
        block, groups = self.scaled(self.train[rows], columns), self.design.groups
        block -= self.facts.centres[:, columns][0 if groups is None else groups[rows]]
        block *= self.facts.unit[columns]
        block *= np.sqrt(self.design.weights[rows, None])
        return block

    def _test_rows(self, rows: slice, columns: Any = slice(None)) -> Vector:
        block = self.scaled(self.test[rows], columns)
        block -= self.facts.origin[columns]
        block *= self.facts.unit[columns]
        return block

    def _tests_and_targets(self, rows: slice) -> Vector:
        return np.hstack([self._test_rows(rows), self.wanted[:, rows].T])
