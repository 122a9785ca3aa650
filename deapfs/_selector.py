"""The scikit-learn selector."""

import os
from collections.abc import Callable, Sequence
from dataclasses import fields
from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from deap.base import Toolbox
from numpy.typing import NDArray
from sklearn import get_config
from sklearn.base import BaseEstimator, MetaEstimatorMixin
from sklearn.feature_selection import SelectorMixin
from sklearn.metrics import check_scoring
from sklearn.utils import _safe_indexing
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping, process_routing
from sklearn.utils.validation import check_is_fitted, validate_data

from deapfs import algorithms
from deapfs._auto import recommend
from deapfs._core.table import as_pandas, as_rows_and_columns, is_frame
from deapfs._core.text import canonical
from deapfs._knn.estimators import KNNClassifier
from deapfs._loop.encoding import Encoding
from deapfs._loop.journal import open_journal
from deapfs._loop.search import Search
from deapfs._loop.settings import Settings
from deapfs._loop.streams import global_states_kept
from deapfs._objective.selection import front_of, select
from deapfs._objective.task import Task, accepts_missing, make_task


class FeatureSelector(SelectorMixin, MetaEstimatorMixin, BaseEstimator):
    """Select features by an evolutionary search on a model's cross-validated score.

    Parameters
    ----------
    estimator : estimator, optional
        The model or pipeline that scores subsets. None is `KNNClassifier`, or `KNNRegressor` for a
        numeric target with fractions or more than max(20, rows / 10) distinct values.
    algorithm : str or deap.base.Toolbox
        A name from `algorithms.names`, or a toolbox. "auto" may improve between releases.
    scoring, cv
        As in ``cross_val_score``. An int `cv` means shuffled folds, stratified for classes, and
        by group if `fit` is given groups. The splits stay fixed during a fit.
    size_weight : float
        The w in ``fitness = (1 - w) * score + w * (1 - selected / N)``. A loss enters as
        ``1 - score / b``, where b is a constant predictor's score.
    max_evals : int, optional
        The number of subsets to ask for. It sets the run's length, and is never exceeded.
    max_time : float, optional
        Seconds after which the search stops.
    patience : int, optional
        Generations without improvement after which it stops.
    min_features, max_features : int
        Limits on the size, kept features included.
    keep : list of str or int, optional
        Columns that are always selected.
    feature_groups : list of lists of str or int, optional
        Columns that are selected together. A group counts as one feature.
    callback : callable, optional
        Called with the `Search` after the start and each generation. Returning True stops it.
    checkpoint : path, optional
        A journal of scores. Fitting again with it resumes the run.
    n_jobs : int, optional
        The number of workers. Left unset under ``python -m scoop``, SCOOP's are used.
    random_state : int or NumPy generator, optional
        Seeds the search, the folds and an unseeded estimator.
    verbose : int
        Above 0, say how subsets are scored, and show a progress bar on a terminal.

    Attributes
    ----------
    support_ : ndarray of bool
        The selected columns.
    best_score_, best_fitness_ : float
        The mean cross-validated score of `support_`, and its fitness. The search has adapted to
        these folds, so the score is optimistic: judge the selection on held-out rows.
    front_ : DataFrame
        The subsets seen that beat all smaller ones: ``n_selected``, ``score`` and ``support``.
    n_evals_ : int
        The number of subsets asked for, cached or not.
    logbook_ : deap.tools.Logbook
        One row for the start, and one for each generation.
    splits_ : list of (train, test)
        The folds.
    stop_reason_ : str
        "generations", "max_evals", "max_time", "patience", "callback", "interrupted", "converged"
        or "idle".
    estimator_, task_, algorithm_, toolbox_, scoring_path_, seed_
        What was used: an unfitted, seeded clone of the model; "classification" or "regression";
        the algorithm's name and toolbox; the way that subsets were scored; and the seed.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> X, y = load_wine(return_X_y=True)
    >>> FeatureSelector(min_features=3, max_features=3).fit_transform(X, y).shape
    (178, 3)
    """

    __metadata_request__fit: ClassVar = {"groups": True}

    def __init__(
        self,
        estimator: Any = None,
        *,
        algorithm: str | Toolbox = "auto",
        scoring: Any = None,
        cv: Any = 5,
        size_weight: float = 0.1,
        max_evals: int | None = None,
        max_time: float | None = None,
        patience: int | None = None,
        min_features: int = 1,
        max_features: int | None = None,
        keep: Sequence[str | int] | None = None,
        feature_groups: Sequence[Sequence[str | int]] | None = None,
        callback: Callable[[Search], Any] | None = None,
        checkpoint: str | os.PathLike[str] | None = None,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        self.estimator = estimator
        self.algorithm = algorithm
        self.scoring = scoring
        self.cv = cv
        self.size_weight = size_weight
        self.max_evals = max_evals
        self.max_time = max_time
        self.patience = patience
        self.min_features = min_features
        self.max_features = max_features
        self.keep = keep
        self.feature_groups = feature_groups
        self.callback = callback
        self.checkpoint = checkpoint
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, X: Any, y: Any, groups: Any = None, **fit_params: Any) -> Self:
        """Search for a subset. `groups` go to the splitter, and `fit_params` to the estimator."""
        settings = Settings(**{f.name: getattr(self, f.name) for f in fields(Settings) if f.init})
        if not (isinstance(self.size_weight, Real) and 0 <= self.size_weight <= 1):
            raise ValueError(f"size_weight must lie in [0, 1], not at {self.size_weight!r}.")
        X = as_rows_and_columns(X)
        validate_data(self, X, skip_check_array=True)
        names = list(X.columns) if is_frame(X) else None
        encoding = Encoding(
            X.shape[1], self.min_features, self.max_features, self.keep, self.feature_groups, names
        )
        routed = self._route(groups, fit_params)
        with global_states_kept(), open_journal(self.checkpoint) as journal:
            seed = settings.seed(journal.seed if journal else None)
            task = make_task(X, y, self.estimator, self.scoring, self.cv, seed, routed)
            name, toolbox = self._toolbox(task)
            if journal:
                journal.begin(seed, task.fingerprint())
            subsets, n_selected, outcome, path = select(
                task, toolbox, encoding, self.size_weight, settings, journal
            )

        self.estimator_, self.splits_, self.seed_ = task.estimator, task.splits, seed
        self.task_ = "classification" if task.n_classes else "regression"
        self.algorithm_, self.toolbox_, self.scoring_path_ = name, toolbox, path
        self.logbook_, self.n_evals_ = outcome.logbook, outcome.n_evals
        self.stop_reason_ = outcome.stop_reason
        self.front_: pd.DataFrame = front_of(subsets).drop(columns="fitness")
        is_choice = subsets["n_selected"].isin([*self.front_["n_selected"], n_selected])
        self._choices: pd.DataFrame = subsets[is_choice].set_index("n_selected")
        return self.choose(n_selected)

    def choose(self, n_selected: int) -> Self:
        """Switch to the subset of that size in `front_`, without searching again."""
        check_is_fitted(self, "front_")
        if n_selected not in self._choices.index:
            sizes = ", ".join(map(str, self.front_["n_selected"]))
            raise ValueError(f"The front has no subset of size {n_selected!r}; it has {sizes}.")
        chosen = self._choices.loc[n_selected]
        self.support_ = chosen["support"].copy()
        self.best_score_, self.best_fitness_ = float(chosen["score"]), float(chosen["fitness"])
        return self

    def transform(self, X: Any) -> Any:
        """Return the selected columns. A frame with any that are not numbers stays a frame."""
        check_is_fitted(self, "support_")
        if is_frame(X):
            validate_data(self, X, skip_check_array=True, reset=False)
            selected = _safe_indexing(X, np.flatnonzero(self.support_), axis=1)
            kinds = as_pandas(selected).dtypes
            if not all(isinstance(kind, np.dtype) and kind.kind in "biuf" for kind in kinds):
                return selected
        return super().transform(X)

    def _get_support_mask(self) -> NDArray[np.bool_]:
        check_is_fitted(self, "support_")
        return self.support_

    def _toolbox(self, task: Task) -> tuple[str, Toolbox]:
        if isinstance(self.algorithm, str):
            name = canonical(self.algorithm)
            return name, recommend(task) if name == "auto" else algorithms.get(name)
        if not isinstance(self.algorithm, Toolbox):
            raise TypeError(
                "algorithm must be a name or a Toolbox, such as algorithms.isbpso(), "
                f"not {self.algorithm!r}."
            )
        if hasattr(self.algorithm, "evaluate"):
            raise ValueError(
                "The toolbox has its own 'evaluate', which the selector would not use. "
                "Unregister it, or run the toolbox with deapfs.run."
            )
        return "toolbox", self.algorithm

    def _route(self, groups: Any, fit_params: dict[str, Any]) -> dict[str, Any]:
        split = {} if groups is None else {"groups": groups}
        if not (fit_params and get_config()["enable_metadata_routing"]):
            return {"fit": fit_params, "score": {}, "split": split}
        routed = process_routing(self, "fit", **fit_params)
        return {
            "fit": dict(routed.estimator.fit),
            "score": dict(routed.scorer.score),
            "split": split,
        }

    def get_metadata_routing(self) -> MetadataRouter:
        """Route metadata to the estimator and the scorer, as ``cross_val_score`` does."""
        estimator = KNNClassifier() if self.estimator is None else self.estimator
        return (
            MetadataRouter(owner=type(self).__name__)
            .add_self_request(self)
            .add(
                estimator=estimator, method_mapping=MethodMapping().add(caller="fit", callee="fit")
            )
            .add(
                scorer=check_scoring(estimator, self.scoring),
                method_mapping=MethodMapping().add(caller="fit", callee="score"),
            )
        )

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.input_tags.allow_nan, tags.input_tags.sparse = accepts_missing(self.estimator), True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
