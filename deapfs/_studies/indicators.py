"""Hypervolume and IGD of the fronts of a study."""

from typing import Any

import moocore
import numpy as np
from numpy.typing import NDArray

from deapfs.stats._results import ALL_FEATURES

INDICATORS = ("search_hv", "test_hv", "search_igd", "test_igd")
_WORST = (1.0, 1.0)


def add_indicators(searches: list[dict[str, Any]]) -> None:
    """Measure the fronts of one data set. Those of the rivals, pooled, are IGD's reference."""
    for rows in ("search", "test") if searches else ():
        found = [(search, _unbeaten(_points(search, f"{rows}_score"))) for search in searches]
        rivals = [each for each in found if each[0]["algorithm"] != ALL_FEATURES]
        reference = _unbeaten(np.concatenate([points for _, points in rivals or found]))
        for search, points in found:
            search[f"{rows}_hv"] = moocore.hypervolume(points, ref=_WORST)
            search[f"{rows}_igd"] = moocore.igd(points, ref=reference)


def _points(search: dict[str, Any], score: str) -> NDArray[np.float64]:
    """Return (share of features, error). A loss counts as a share of a constant predictor's."""
    front, n_features = search["front"], search["n_features"]
    scores, constant_loss = np.array(front[score], dtype=float), front["constant_loss"]
    errors = 1 - scores if constant_loss is None else scores / constant_loss
    return np.column_stack([[len(each) / n_features for each in front["selected"]], errors])


def _unbeaten(points: NDArray[np.float64]) -> NDArray[np.float64]:
    # Equal scores can differ in their last bits, and that must not add a point to a front.
    return moocore.filter_dominated(points.round(12))
