"""What a selection costs, in units that every kind of selector shares."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from sklearn.feature_selection import RFE, RFECV, SelectFromModel

from deapfs._selector import FeatureSelector


@contextmanager
def timed() -> Iterator[dict[str, Any]]:
    """Yield a record, which holds the block's times once that has ended."""
    times: dict[str, Any] = {}
    wall, cpu = time.perf_counter(), time.process_time()
    yield times
    times.update(seconds=time.perf_counter() - wall, cpu_seconds=time.process_time() - cpu)


def n_fits(fitted: Any) -> int | None:
    """Return how many fits of its model a selection stands for, or None if that is not known."""
    if isinstance(fitted, FeatureSelector):
        return fitted.n_fits_
    if type(fitted) is RFECV:
        n_folds = sum(name.endswith("_test_score") for name in fitted.cv_results_) - 2
        return n_folds * len(fitted.cv_results_["n_features"]) + int(fitted.ranking_.max()) + 1
    if type(fitted) is RFE:
        return int(fitted.ranking_.max())
    if type(fitted) is SelectFromModel:
        return int(not fitted.prefit)
    is_filter = type(fitted).__module__.startswith("sklearn.feature_selection.")
    return 0 if fitted is None or (is_filter and not hasattr(fitted, "estimator")) else None
