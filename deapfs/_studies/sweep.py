"""Turning recipes and a grid of their parameters into one variant for each setting."""

import inspect
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from sklearn.model_selection import ParameterGrid

from deapfs import algorithms
from deapfs._core.text import canonical


class Variant(NamedTuple):
    """An algorithm as it was given, under its label, with the parameters to build it with."""

    recipe: str
    item: Any
    parameters: dict[str, Any]

    @property
    def shown(self) -> dict[str, Any]:
        """The parameters as values that a table and a store can hold."""
        return {name: _plain(value) for name, value in self.parameters.items()}

    @property
    def label(self) -> str:
        settings = ", ".join(
            f"{name}={value:.12g}" if isinstance(value, float) else f"{name}={value}"
            for name, value in self.shown.items()
        )
        return f"{self.recipe}({settings})" if settings else self.recipe


def variants(labelled: list[tuple[str, Any]], sweep: Any) -> list[Variant]:
    """Give each recipe every setting of the swept parameters that it takes."""
    grids = _grids(sweep)
    swept = {name for grid in grids for name in grid}
    for name in sorted(swept.difference(*(_takes(item) for _, item in labelled))):
        takes = dict.fromkeys(each for _, item in labelled for each in _takes(item))
        raise ValueError(
            f"No algorithm takes the swept parameter {name!r}. A sweep builds the recipes that "
            f"are given by name or as functions, and these take: {', '.join(takes) or 'nothing'}."
        )
    found = []
    for label, item in labelled:
        own = [{name: grid[name] for name in grid if name in _takes(item)} for grid in grids]
        settings = ParameterGrid(
            [grid for i, grid in enumerate(own) if grid and grid not in own[:i]] or {}
        )
        found += [Variant(label, item, parameters) for parameters in settings]
    return found


def _grids(sweep: Any) -> list[dict[str, list[Any]]]:
    if sweep is None:
        return []
    grids = sweep if isinstance(sweep, list | tuple) else [sweep]
    if not all(isinstance(grid, Mapping) for grid in grids):
        raise TypeError("sweep must map parameters to lists of values, such as {'mu': [0.1, 0.5]}.")
    ParameterGrid(grids)  # It refuses values that are no list, or an empty one.
    return [{name: list(values) for name, values in grid.items()} for grid in grids]


def _takes(item: Any) -> list[str]:
    if isinstance(item, str) and canonical(item) in algorithms.names():
        item = getattr(algorithms, canonical(item))
    is_recipe = callable(item) and not hasattr(item, "fit")
    return list(inspect.signature(item).parameters) if is_recipe else []


def _plain(value: Any) -> Any:
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, bool | int | float | str):
        return value
    return getattr(value, "__name__", None) or repr(value)
