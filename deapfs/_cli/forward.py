"""Splits that go forward in time.

A splitter sees only the rows of its own search, so each row's moment and group travel with it,
packed into one number, in the place of the groups.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from deapfs._core.types import Split
from deapfs._studies.data import StudyData
from deapfs._studies.protocols import Protocol, get_protocol

_GROUPS_PER_MOMENT = 2**32


def stamps(moments: np.ndarray, groups: np.ndarray | None) -> np.ndarray:
    """Pack two codes that count from 0."""
    return moments.astype(np.int64) * _GROUPS_PER_MOMENT + (0 if groups is None else groups + 1)


@dataclass
class ForwardSplit:
    """Cuts the last share of the moments into blocks, each tested after training on all before."""

    n_splits: int
    tested: float = 0.5

    def split(self, X: Any, y: Any, groups: Any) -> Iterator[Split]:
        moments, group = np.divmod(np.asarray(groups), _GROUPS_PER_MOMENT)
        distinct = np.unique(moments)
        if len(distinct) < 2:
            raise ValueError("--time has too few different values to test on later ones")
        later = distinct[1:][-max(self.n_splits, round(self.tested * len(distinct))) :]
        splits = []
        for block in np.array_split(later, min(self.n_splits, len(later))):
            train = moments < block[0]
            is_new = (group == 0) | ~np.isin(group, group[train])
            if (test := np.isin(moments, block) & is_new).any():
                splits.append((np.flatnonzero(train), np.flatnonzero(test)))
        if not splits:
            raise ValueError(
                "with --time and --groups, only groups that first appear later can be tested, and "
                "there are none. To predict the future of known groups, leave --groups out"
            )
        return iter(splits)

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        return self.n_splits if groups is None else len(list(self.split(X, y, groups)))


_OUTER_SPLITS = {"holdout": ForwardSplit(1, 0.3), "nested": ForwardSplit(5)}


def forward_protocol(name: str) -> Protocol:
    """Return a study's protocol with its test rows after its training rows."""
    protocol = get_protocol(name)
    if protocol.name not in _OUTER_SPLITS:
        raise ValueError(f"--protocol {name} shuffles; with --time, use holdout or nested")
    split = _InTurn(_OUTER_SPLITS[protocol.name])
    return replace(protocol, name=f"{protocol.name}, forward in time", split=split)


@dataclass(frozen=True)
class _InTurn:
    splitter: ForwardSplit

    def __call__(self, data: StudyData, stratify: bool, seed: int, run: int) -> Split:
        splits = list(self.splitter.split(data.X, data.y, data.groups))
        return splits[run % len(splits)]
