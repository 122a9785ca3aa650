"""Finding stored runs that today's code would not give, although their key is the same."""

import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.base import clone

from deapfs._core.fingerprint import digest
from deapfs._engine.confinement import as_worker
from deapfs._engine.measure import Failure
from deapfs._engine.streams import global_states_kept
from deapfs._engine.verification import discrepancy, telling_rows
from deapfs._selector import FeatureSelector
from deapfs._studies.conditions import Trial
from deapfs._studies.data import StudyData
from deapfs._studies.held_out import HeldOut
from deapfs._studies.metrics import Metric
from deapfs._studies.plan import Plan
from deapfs._studies.selecting import folds_of, select
from deapfs._studies.store import Records, Store

_REPLAYED_POINTS = 4


@dataclass(frozen=True)
class _StoredRun:
    trial: Trial
    data: StudyData
    record: dict[str, Any]

    @property
    def support(self) -> np.ndarray:
        return np.isin(np.arange(self.data.X.shape[1]), self.record["selected"])

    @property
    def own_terms(self) -> dict[str, Any]:
        """The estimator and scoring that its search had in the place of the study's."""
        selector = self.trial.entrant.selector
        names = ("estimator", "scoring") if isinstance(selector, FeatureSelector) else ()
        return {name: value for name in names if (value := getattr(selector, name)) is not None}

    @property
    def was_tested(self) -> bool:
        """Whether the stored subset is the one that was tested on held-out rows."""
        return not self.trial.conditions.protocol.searches_all_rows

    def held_out(self) -> HeldOut:
        return self.trial.held_out(self.data)

    def searched(self) -> StudyData:
        return self.held_out().train if self.was_tested else self.data

    def scores(self) -> list[float]:
        folds = replace(folds_of(self.trial, self.searched()), **self.own_terms)
        test = self.held_out().score(self.support) if self.was_tested else self.record["test_score"]
        return [folds.scores([self.support])[0][0], test]

    def metric(self, metric: Metric) -> list[Any]:
        return list(self.held_out().metrics(self.support, [metric]).values())

    def mean_sizes(self, evals: list[float], stored: list[float]) -> list[list[float]]:
        """Make the start of its search again, and return the mean size at these evaluations."""
        entrant, rows = self.trial.entrant, []
        selector = clone(entrant.selector)
        callback = selector.callback

        def watch(search: Any) -> Any:
            rows.append(search.logbook[-1])
            return search.n_evals > evals[-1] or (callback and callback(search))

        entrant = replace(entrant, selector=selector.set_params(callback=watch, max_time=None))
        select(replace(self.trial, entrant=entrant), self.searched())
        # Generations that score nothing share their count of evaluations.
        found = [[row["mean_size"] for row in rows if row["evals"] == at] for at in evals]
        return [
            [min(sizes, key=lambda size: abs(size - old), default=np.nan)]
            for sizes, old in zip(found, stored, strict=True)
        ]


def retire_stale_runs(plan: Plan, store: Store, stored: Records) -> list[str]:
    """Check a few stored runs of each data set, retire what has changed, and say so.

    `stored` holds the store's records, and is changed along with it.
    """
    messages: list[str] = []
    contents = store.contents() or plan.contents
    for name in plan.contents["datasets"]:
        try:
            labels = contents["datasets"][name]["algorithms"]
            keys = {entry["key"]: label for label, entry in labels.items()}
            messages.extend(_check(name, keys, plan, store, stored))
        except Exception as error:
            messages.append(
                f"The stored runs on {name!r} could not be checked, and are kept. They may be out "
                f"of date: {Failure(error).message}"
            )
    return messages


def _check(
    name: str, keys: dict[str, str], plan: Plan, store: Store, stored: Records
) -> Iterator[str]:
    asked = [run for run in plan.jobs if run[0] in keys and run in stored]
    runs = [_StoredRun(*plan.jobs[run], stored[run]) for run in asked]
    if _scores_differ([run for run in runs if not run.own_terms]):
        store.retire(keys, stored)
        yield f"The stored runs on {name!r} score differently now, so they were set aside."
        return
    for key, label in keys.items():
        own = [run for run in runs if run.trial.key == key]
        if own and ((own[0].own_terms and _scores_differ(own)) or _start_differs(own[0])):
            store.retire([key], stored)
            yield f"{label!r} behaves differently now, so its runs on {name!r} were set aside."
    runs = [run for run in runs if (run.trial.key, run.trial.run) in stored]
    for metric in runs[0].trial.conditions.metrics if runs else ():
        if _metric_differs(runs, metric):
            for record in stored.values():
                if record["key"] in keys and metric.key in record.get("metrics", {}):
                    del record["metrics"][metric.key]
                    store.append(record)
            yield f"{metric.column} on {name!r} has changed, so its stored values were set aside."


def _scores_differ(runs: list[_StoredRun]) -> bool:
    stored = [[run.record["search_score"], run.record["test_score"]] for run in runs]
    return _sample_differs(runs, stored, _StoredRun.scores)


def _metric_differs(runs: list[_StoredRun], metric: Metric) -> bool:
    runs = [run for run in runs if run.record.get("metrics", {}).get(metric.key) is not None]
    runs = [run for run in runs if run.was_tested]
    stored = [[run.record["metrics"][metric.key]] for run in runs]
    return _sample_differs(runs, stored, partial(_StoredRun.metric, metric=metric))


def _sample_differs(runs: list[_StoredRun], stored: Any, measure: Callable[[Any], Any]) -> bool:
    if not runs:
        return False
    values = np.array(stored, float)
    rows = telling_rows(values, np.array([run.support for run in runs]))
    return _differs(runs[0].trial, values[rows], lambda: [measure(runs[row]) for row in rows])


def _start_differs(run: _StoredRun) -> bool:
    """No score shows an edit to what an operator reads, but the first generations do."""
    selector, curve = run.trial.entrant.selector, run.record["curve"]
    if not curve or digest(selector.algorithm, code=True) == digest(selector.algorithm):
        return False
    # The last point may lie where the time ran out.
    evals, sizes = (curve[field][:-1][:_REPLAYED_POINTS] for field in ("evals", "mean_size"))
    stored = np.array(sizes, float)
    again = partial(run.mean_sizes, evals, stored.tolist())
    return bool(evals) and _differs(run.trial, stored[:, None], again)


def _differs(trial: Trial, stored: np.ndarray, measure: Callable[[], Any]) -> bool:
    with (
        warnings.catch_warnings(action="ignore"),
        as_worker(),
        global_states_kept(),
        config_context(**trial.conditions.config),
    ):
        return discrepancy(stored, lambda: np.array(measure(), float)) is not None
