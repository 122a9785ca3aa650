"""Seeding a user's estimator."""

from typing import Any

from sklearn.base import clone


def seeded(estimator: Any, seed: int) -> Any:
    """Return a clone in which every unset ``random_state``, however deep, is `seed`."""
    estimator = clone(estimator)
    for name, value in estimator.get_params().items():
        if name.rpartition("__")[2] == "random_state" and value is None:
            estimator.set_params(**{name: seed})
        elif hasattr(value, "split") and getattr(value, "random_state", 0) is None:
            value.random_state = seed  # An inner splitter, which the clone has copied.
    return estimator
