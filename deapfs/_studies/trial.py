"""One run of one algorithm on one data set."""

import random
import threading
import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn import config_context

from deapfs._engine.confinement import as_worker
from deapfs._engine.measure import Failure
from deapfs._engine.streams import global_states_kept
from deapfs._families.neighbours.estimators import KNNClassifier, KNNRegressor
from deapfs._selector import FeatureSelector
from deapfs._studies.conditions import Trial
from deapfs._studies.data import StudyData
from deapfs._studies.folds import Folds
from deapfs._studies.held_out import HeldOut
from deapfs._studies.selecting import fit_entrant, folds_of, select, warm_up

# A run seeds the global generators, so the runs of one process take turns.
_TURN = threading.RLock()
_HIDDEN_BY_PYTHON = (DeprecationWarning, PendingDeprecationWarning, ImportWarning, ResourceWarning)


@dataclass(frozen=True)
class Attempt:
    """A finished run's record or a failed run's error; neither after Ctrl-C."""

    key: str
    run: int
    record: dict[str, Any] | None = None
    error: Failure | None = None
    warnings: tuple[str, ...] = ()


def attempt(trial: Trial, data: StudyData) -> Attempt:
    """Make the run. Errors and warnings come back in a form that any back end can carry."""
    record = error = None
    with _TURN, warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("default")
        try:
            with as_worker(), global_states_kept(), config_context(**trial.conditions.config):
                record = _perform(trial, data)
        except KeyboardInterrupt:
            return Attempt(trial.key, trial.run)
        except (Exception, SystemExit) as raised:
            error = Failure(raised)
    shown = [warning for warning in caught if not issubclass(warning.category, _HIDDEN_BY_PYTHON)]
    messages = tuple(dict.fromkeys(str(warning.message) for warning in shown))
    return Attempt(trial.key, trial.run, record, error, messages)


def _perform(trial: Trial, data: StudyData) -> dict[str, Any]:
    conditions, held_out = trial.conditions, trial.held_out(data)
    train = held_out.train
    if isinstance(conditions.estimator, KNNClassifier | KNNRegressor):
        warm_up(data.continuous)
    # SelectKBest(mutual_info_classif), for one, has no seed but the global one.
    random.seed(trial.seed)
    np.random.seed(trial.seed)
    if trial.examine:
        return trial.examine(fit_entrant(trial, train)[0], held_out)
    stored = trial.stored or {}
    if _can_be_completed(trial):
        support = data.mask(stored["selected"])
        record, candidates = dict(stored), [support]
    else:
        support, candidates, record = select(trial, train)
        record["test_score"] = held_out.score(support)
        if conditions.protocol.searches_all_rows:
            record |= select(trial, data).record
        if record["selected"] == stored.get("selected"):
            record = stored | record
    if metrics := conditions.metrics_missing_from(record):
        record["metrics"] = record.get("metrics", {}) | held_out.metrics(support, metrics)
    if conditions.fronts and "front" not in record:
        record["front"] = _front(candidates, folds_of(trial, train), held_out)
    return record


def _can_be_completed(trial: Trial) -> bool:
    """Tell whether the stored run has every subset that is to be tested."""
    if trial.stored is None or trial.conditions.protocol.searches_all_rows:
        return False
    lacks_front = trial.conditions.fronts and "front" not in trial.stored
    return not (lacks_front and isinstance(trial.entrant.selector, FeatureSelector))


def _front(candidates: list[np.ndarray], folds: Folds, held_out: HeldOut) -> dict[str, Any]:
    """Take the front by the study's own score and size, whatever the selector strove for."""
    (scores, loss), sizes = folds.scores(candidates), np.sum(candidates, axis=1)
    members: list[int] = []
    best = -np.inf
    for index in np.lexsort((-scores, sizes)):
        if scores[index] - 1e-12 * abs(scores[index]) > best:
            members.append(index)
            best = scores[index]
    return {
        "selected": [np.flatnonzero(candidates[index]).tolist() for index in members],
        "search_score": scores[members].tolist(),
        "test_score": [held_out.score(candidates[index]) for index in members],
        "constant_loss": loss,
    }
