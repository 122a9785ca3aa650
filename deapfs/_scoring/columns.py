"""The columns that reach one part of a model, and which of them a subset leaves."""

import copy
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone

from deapfs._core.table import is_frame, take


class Input(NamedTuple):
    """What a part gets when nothing is left out, and the positions in it that remain."""

    X: Any
    kept: Sequence[int]
    renamed: Mapping[str, str] = {}
    """Made-up names, such as x4, depend on the subset."""


class KeptColumns:
    """It is lazy: behind a transformer it takes a fit to know them, and few models need to."""

    def __init__(
        self, source: Callable[[], Input], y: Any, names: Sequence[str] | None = None
    ) -> None:
        self._source, self._y, self._names = source, y, names

    @cached_property
    def _found(self) -> Input:
        return self._source()

    @property
    def X(self) -> Any:
        return self._found.X

    @property
    def count(self) -> int:
        return self.X.shape[1]

    @cached_property
    def kept(self) -> list[int]:
        return list(map(int, self._found.kept))

    @cached_property
    def names(self) -> list[Any]:
        return list(self._names or (self.X.columns if is_frame(self.X) else ()))

    @cached_property
    def _old_position(self) -> dict[Any, int]:
        # To XGBoost and LightGBM, the column with the label 0 is called "0".
        return {str(name): place for place, name in enumerate(self.names)}

    @cached_property
    def _new_position(self) -> dict[int, int]:
        return {old: new for new, old in enumerate(self.kept)}

    def listed(self, selection: Any) -> list[Any]:
        """Spell out a name, position, list, slice or mask as a list of names or positions."""
        if isinstance(selection, slice):
            if isinstance(selection.start, str) or isinstance(selection.stop, str):
                first, last = selection.start or self.names[0], selection.stop or self.names[-1]
                return self.names[self.names.index(first) : self.names.index(last) + 1]
            return list(range(self.count)[selection])
        members: list[Any] = [selection] if np.isscalar(selection) else list(selection)
        if members and all(isinstance(member, bool | np.bool_) for member in members):
            self.check_count(len(members))
            return np.flatnonzero(members).tolist()
        return members

    def has(self, names: Any) -> bool:
        """Tell whether these are all names of columns. Only text is worth a transformer's fit."""
        if getattr(names, "ndim", 1) != 1 or not len(names):
            return False
        with suppress(ValueError, TypeError):
            return all(isinstance(name, str) for name in names) and set(names) <= set(self.names)
        return False

    def are_passed_on_by(self, transformer: Any, besides: Collection[Any]) -> bool:
        """Tell whether a transformer leaves in place the columns that it is not told of."""
        output = clone(transformer).fit_transform(self._copy(), self._y)
        return is_frame(output) and set(self.names) - set(besides) <= set(output.columns)

    def _copy(self) -> Any:
        return take(self.X, np.arange(self.count), axis=1)

    def position(self, column: Any) -> int | None:
        if isinstance(column, Integral) and -self.count <= int(column) < self.count:
            return int(column) % self.count
        return self._old_position.get(column)

    def follow(self, selection: Any) -> list[Any]:
        """Return what remains of a selection: names as they are, and positions renumbered."""
        remaining = []
        for column in self.listed(selection):
            if (old := self.position(column)) is None:
                remaining.append(column)  # No such column: the model says so in its own words.
            elif old in self._new_position and isinstance(column, str):
                remaining.append(self._found.renamed.get(column, column))
            elif old in self._new_position:
                remaining.append(self._new_position[old])
        return remaining

    def check_count(self, count: int) -> None:
        if count != self.count:
            raise ValueError(f"it has {count} entries, but there are {self.count} columns")

    def named(self, names: Sequence[str]) -> "KeptColumns":
        return KeptColumns(lambda: self._found, self._y, names)

    def among(self, selection: Any) -> "KeptColumns":
        """Return those that a branch of a ``ColumnTransformer`` gets."""
        return self._part(lambda: self._positions(selection))

    def besides(self, selections: Sequence[Any]) -> "KeptColumns":
        """Return those that are left for its remainder."""
        return self._part(
            lambda: sorted(set(range(self.count)).difference(*map(self._positions, selections)))
        )

    def _positions(self, selection: Any) -> list[Any]:
        listed = self.listed(selection(self.X) if callable(selection) else selection)
        return list(map(self.position, listed))

    def _part(self, find: Callable[[], list[int]]) -> "KeptColumns":
        def source() -> Input:
            positions = find()
            kept = [place for place, old in enumerate(positions) if old in self._new_position]
            return Input(take(self.X, positions, axis=1), kept, self._found.renamed)

        return KeptColumns(source, self._y)

    def after(self, whole: Any, cut: Any) -> "KeptColumns":
        """Return those that come out of a transformer, given as it was and as it is cut."""
        return KeptColumns(lambda: self._transformed(clone(whole), clone(cut)), self._y)

    def _transformed(self, whole: Any, cut: Any) -> Input:
        output = whole.fit_transform(self._copy(), self._y)
        narrow = take(self.X, self.kept, axis=1)
        if renamed := self._found.renamed:
            narrow = copy.copy(narrow)
            narrow.columns = [renamed.get(name, name) for name in narrow.columns]
        narrow = cut.fit_transform(narrow, self._y)
        kept = self._matched(whole, cut, output, narrow)
        if not is_frame(output):
            return Input(output, kept)
        pairs = zip(np.array(output.columns, object)[kept], narrow.columns, strict=True)
        return Input(output, kept, {old: new for old, new in pairs if old != new})

    def _matched(self, whole: Any, cut: Any, output: Any, narrow: Any) -> list[int]:
        """Find the cut transformer's output columns among those of the whole one."""
        labels = list(getattr(whole, "feature_names_in_", (f"x{i}" for i in range(self.count))))
        try:
            places = {name: place for place, name in enumerate(whole.get_feature_names_out(labels))}
            names = cut.get_feature_names_out([labels[old] for old in self.kept])
            return [places[name] for name in names]
        except (AttributeError, KeyError, ValueError):
            n_whole, n_cut = output.shape[1], narrow.shape[1]
            if is_frame(self.X) and is_frame(output) and not self._found.renamed:
                places = {name: p for p, name in enumerate(output.columns) if isinstance(name, str)}
                if set(narrow.columns) <= set(places):
                    return [places[name] for name in narrow.columns]
            if n_cut == n_whole:
                return list(range(n_cut))
            if (n_whole, n_cut) == (self.count, len(self.kept)):
                return self.kept
        raise ValueError(
            f"it refers to the output of {type(whole).__name__}, whose columns cannot be matched "
            "from one subset to another. They are matched by get_feature_names_out"
        )
