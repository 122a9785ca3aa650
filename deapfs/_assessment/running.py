"""Running the outer folds as the runs of a study are run."""

import sys
import warnings
from contextlib import closing
from typing import Any

from sklearn import get_config
from sklearn.base import clone
from sklearn.model_selection import check_cv
from tqdm import tqdm

from deapfs._assessment.repeat import Repeat
from deapfs._core.task import Task
from deapfs._scoring.preparation import default_estimator
from deapfs._selector import FeatureSelector
from deapfs._studies.conditions import Conditions, Trial
from deapfs._studies.data import StudyData
from deapfs._studies.entrants import Entrant
from deapfs._studies.protocols import get_protocol
from deapfs._studies.spread import spread

Records = list[dict[str, Any]]


def repeat_in_folds(
    selector: Any,
    data: StudyData,
    task: Task,
    repeat: Repeat,
    n_jobs: int | None,
    verbose: bool | None,
) -> Records:
    selector = clone(selector, safe=False)
    if isinstance(selector, FeatureSelector) and selector.estimator is None:
        # The task is read from all rows: a training part alone might be read as the other task.
        selector.set_params(estimator=default_estimator(data.y, data.labels))
    protocol = get_protocol(check_cv(task.splits))
    shared = Conditions(
        protocol, task.estimator, task.scoring, None, task.seed, (), False, get_config()
    )
    trials = [
        Trial("fold", fold, Entrant(selector, 0.0), shared, examine=repeat)
        for fold in range(len(task.splits))
    ]
    records, messages = {}, dict[str, None]()
    progress = tqdm(total=len(trials), unit="fold", leave=False, disable=_is_hidden(verbose))
    outcomes = spread([(trial, data) for trial in trials], n_jobs)
    with warnings.catch_warnings(), progress, closing(outcomes):
        # joblib remarks on the tasks that it cancels.
        warnings.filterwarnings("ignore", message=r"\d+ tasks ")
        for outcome in outcomes:
            if outcome.error is not None:
                raise ValueError(
                    f"Outer fold {outcome.run + 1} of {len(trials)} failed. {outcome.error.message}"
                ) from outcome.error.error
            if outcome.record is None:
                raise KeyboardInterrupt
            records[outcome.run] = outcome.record
            messages.update(dict.fromkeys(outcome.warnings))
            progress.update()
    for message in messages:
        warnings.warn(message, stacklevel=4)
    return [records[fold] for fold in range(len(trials))]


def _is_hidden(verbose: bool | None) -> bool | None:
    if verbose is None and "ipykernel" in sys.modules:
        return False
    return None if verbose is None else not verbose
