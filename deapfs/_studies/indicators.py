"""Hypervolume and IGD of the fronts of a study."""

from collections.abc import Sequence
from typing import Any

import moocore
import numpy as np
from numpy.typing import NDArray

INDICATORS = ("search_hv", "test_hv", "search_igd", "test_igd")
_WORST = (1.0, 1.0)


def indicators(
    fronts: Sequence[dict[str, Any]], is_rival: Sequence[bool], n_features: int
) -> list[dict[str, float]]:
    """Measure the fronts of one data set. Those of the rivals, pooled, are IGD's reference."""
    measured: list[dict[str, float]] = [{} for _ in fronts]
    for rows in ("search", "test") if fronts else ():
        found = [_unbeaten(_points(front, f"{rows}_score", n_features)) for front in fronts]
        rivals = [points for points, counts in zip(found, is_rival, strict=True) if counts]
        reference = _unbeaten(np.concatenate(rivals or found))
        for values, points in zip(measured, found, strict=True):
            values[f"{rows}_hv"] = moocore.hypervolume(points, ref=_WORST)
            values[f"{rows}_igd"] = moocore.igd(points, ref=reference)
    return measured


def _points(front: dict[str, Any], score: str, n_features: int) -> NDArray[np.float64]:
    """Return (share of features, error). A loss counts as a share of a constant predictor's."""
    scores, constant_loss = np.array(front[score], dtype=float), front["constant_loss"]
    errors = 1 - scores if constant_loss is None else scores / constant_loss
    return np.column_stack([[len(each) / n_features for each in front["selected"]], errors])


def _unbeaten(points: NDArray[np.float64]) -> NDArray[np.float64]:
    # Equal scores can differ in their last bits, and that must not add a point to a front.
    return moocore.filter_dominated(points.round(12))
