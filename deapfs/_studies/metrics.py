"""The further scorers of a study, by which its subsets are only tested."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from sklearn.metrics import get_scorer

from deapfs._core.fingerprint import digest

_TAKEN = ("score", "hv", "igd")


class Metric(NamedTuple):
    """A column of the results, with the scorer behind it and that scorer's key in the store."""

    column: str
    key: str
    scorer: Any


def gather_metrics(given: Any) -> tuple[Metric, ...]:
    """Check whatever was passed as ``metrics``."""
    if not isinstance(given, Mapping):
        names = [] if given is None else list(given) if isinstance(given, list | tuple) else [given]
        if not all(isinstance(name, str) for name in names):
            raise TypeError(
                "metrics must list scorers' names. Give a scorer of your own a name: "
                "metrics={'mine': scorer}."
            )
        given = {name: name for name in names}
    for name, scorer in given.items():
        if name in _TAKEN:
            raise ValueError(f"The column test_{name} is taken. Give that metric another name.")
        if not (isinstance(scorer, str) or callable(scorer)):
            raise TypeError(f"The metric {name!r} must be a scorer or its name, not {scorer!r}.")
        get_scorer(scorer)
    return tuple(
        Metric(f"test_{name}", scorer if isinstance(scorer, str) else digest(scorer, True), scorer)
        for name, scorer in given.items()
    )
