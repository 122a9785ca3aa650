"""The selector's score, for other people's loops."""

import math
import sys
import warnings
from functools import cached_property
from typing import Any

import cloudpickle
import numpy as np

from deapfs._core.seeding import draw_seed
from deapfs._core.table import as_rows_and_columns
from deapfs._core.task import Task
from deapfs._core.types import Masks, Split, Vector
from deapfs._engine.evaluator import SCORE, Evaluator
from deapfs._engine.measure import Failure
from deapfs._engine.shipping import broadcast, find, from_broadcast, new_key, scoop_is_running
from deapfs._families import choose_measure, make_task
from deapfs._scoring.constant import constant_score


class Objective:
    """A model's cross-validated score as a function of a subset, to be maximised.

    Call it with a sequence of zeros and ones, and it returns ``(score,)``, as DEAP's ``evaluate``
    does. It takes the selector's fast paths, scores no subset twice in one process, and pickles.
    Under SCOOP, its data travel to each worker once.

    An empty subset gets a constant predictor's score. One that cannot be scored gets ``-inf``, and
    the first such error is shown as a warning.

    Parameters
    ----------
    X, y : arrays or data frames
        The features and the target, as `FeatureSelector.fit` takes them.
    estimator, scoring, cv
        As in `FeatureSelector`.
    groups : array, optional
        The group of each row, for the splitter.
    random_state : int or NumPy generator, optional
        Seeds the folds and an unseeded estimator, as in `FeatureSelector`.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> objective = Objective(*load_iris(return_X_y=True), random_state=0)
    >>> objective([0, 0, 1, 1])[0] > objective([0, 1, 0, 0])[0]
    True
    """

    # Toolbox.register copies a callable's __dict__, which would then be pickled with every task.
    __slots__ = ("_key", "_known_scorer", "_scoop_key")

    def __init__(
        self,
        X: Any,
        y: Any,
        estimator: Any = None,
        *,
        scoring: Any = None,
        cv: Any = 5,
        groups: Any = None,
        random_state: Any = None,
    ) -> None:
        X, seed = as_rows_and_columns(X), draw_seed(random_state)
        self._known_scorer: Any = _Scorer(make_task(X, y, estimator, scoring, cv, seed, groups))
        self._key, self._scoop_key = new_key(self._known_scorer), ""

    @property
    def splits(self) -> list[Split]:
        """The folds: the training rows and the test rows of each."""
        return self._scorer.task.splits

    def __call__(self, bits: Any) -> tuple[float]:
        return (float(self.scores([bits])[0]),)

    def scores(self, masks: Any) -> Vector:
        """Return the scores of a batch of subsets, which is quicker than one at a time.

        Parameters
        ----------
        masks : array of shape (subsets, features)
            Zeros and ones, or booleans.
        """
        given, n_columns = np.asarray(masks), self._scorer.task.X.shape[1]
        if given.shape == (0,):
            return np.empty(0)
        if given.ndim != 2 or given.shape[1] != n_columns:
            raise ValueError(
                f"A subset is {n_columns} zeros and ones, one for each column, and a batch has a "
                f"row for each subset; this batch's shape is {given.shape}."
            )
        masks = given.astype(bool)
        if (wrong := given[masks != given]).size:
            raise ValueError(f"A subset holds only zeros and ones, not {wrong[0]}. Round it first.")
        return self._scorer(masks)

    def __getstate__(self) -> tuple[str, str, bytes | None]:
        # Only SCOOP's own pickles may leave the data out: one in a user's file must stand alone.
        if sys._getframe(1).f_globals.get("__name__", "").startswith("scoop."):
            if not self._scoop_key and scoop_is_running():
                self._scoop_key = broadcast(self._scorer)
            if self._scoop_key:
                return self._key, self._scoop_key, None
        return self._key, "", cloudpickle.dumps(self._scorer)

    def __setstate__(self, state: tuple[str, str, bytes | None]) -> None:
        self._key, self._scoop_key, pickled = state
        self._known_scorer = find(self._key, pickled)

    @property
    def _scorer(self) -> "_Scorer":
        # SCOOP unpickles a task while it reads its sockets, which is no time to wait on them.
        self._known_scorer = self._known_scorer or from_broadcast(self._scoop_key)
        return self._known_scorer


class _Scorer:
    """What all copies of an objective in one process share, with its cache."""

    def __init__(self, task: Task) -> None:
        self.task, self.measure = task, choose_measure(task)[0]

    def __getstate__(self) -> dict[str, Any]:
        return {"task": self.task, "measure": self.measure}

    @cached_property
    def evaluator(self) -> Evaluator:
        evaluator = Evaluator(n_jobs=1)
        evaluator.add(SCORE, self.measure)
        return evaluator

    @cached_property
    def empty_score(self) -> float:
        return constant_score(self.task) if self.task.target.is_plain else math.nan

    def __call__(self, masks: Masks) -> Vector:
        is_filled, had_failed = masks.any(axis=1), self.evaluator.first_error()
        scores = np.full(len(masks), math.nan if is_filled.all() else self.empty_score)
        scores[is_filled] = self.evaluator(masks[is_filled])[:, 0]
        if had_failed is None and (error := self.evaluator.first_error()) is not None:
            message = f"A subset could not be scored, and gets -inf. {Failure(error).message}"
            warnings.warn(message, RuntimeWarning, stacklevel=3)
        return np.fmax(scores, -np.inf)
