"""`assess`: check what was asked, and settle the model, the scorer and the outer folds."""

from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np

from deapfs._assessment.gathering import gather
from deapfs._assessment.judge import choose_judge
from deapfs._assessment.repeat import Repeat, repeat_in_folds
from deapfs._assessment.report import Assessment
from deapfs._assessment.splits import affordable, outer_cv, units_of, with_every_class_trained
from deapfs._core.checks import check_jobs
from deapfs._core.seeding import draw_seed
from deapfs._core.task import Task
from deapfs._selector import FeatureSelector
from deapfs._studies.data import StudyData, checked_data
from deapfs._studies.folds import Folds
from deapfs._studies.models import model_of, scoring_of, selects, splitters_in


def assess(
    selector: Any,
    X: Any,
    y: Any,
    groups: Any = None,
    *,
    cv: Any = None,
    estimator: Any = None,
    scoring: Any = None,
    n_jobs: int | None = None,
    random_state: Any = None,
    verbose: bool | None = None,
) -> Assessment:
    """Find out what selecting is worth on new rows, and whether its choice would recur.

    The whole selection is repeated on the training rows of each outer fold. The model is then
    fitted to the selected columns, and to all of them, and tested on the fold's other rows.

    Parameters
    ----------
    selector : selector
        A `FeatureSelector`, anything with ``fit`` and ``get_support``, or a pipeline or grid
        search around one. Copies are fitted, so it may itself be fitted or not.
    X : array, sparse matrix or data frame
        The features.
    y : array, series, data frame or None
        The target.
    groups : array, default=None
        The group of each row. No group is on both sides of a fold.
    cv : int, splitter or list of splits, default=None
        The outer folds. A number, by default 10, means shuffled folds that are stratified for
        classes. If the selector's own splitter goes forward in time, that one is used instead.
    estimator : estimator, default=None
        The model to test. By default the selector's own, or the rest of its pipeline, or 5-NN.
    scoring : str or callable, default=None
        The scorer to test by. By default the selector's own, or else the model's.
    n_jobs : int, default=None
        Processes to spread the folds over. By default as many as a `FeatureSelector` has. With
        none, SCOOP is used if it is running.
    random_state : int or NumPy generator, default=None
        Seeds the folds and their searches. By default a `FeatureSelector`'s own seed.
    verbose : bool, default=None
        Whether to show a progress bar. By default it shows in a terminal or a notebook.

    Returns
    -------
    Assessment
        The held-out score and its gain over all features, with intervals; how often each
        feature is selected; and the held-out score at each size.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.feature_selection import SelectKBest
    >>> report = assess(SelectKBest(k=2), *load_iris(return_X_y=True), cv=3, random_state=0)
    >>> report.frequency.to_dict()
    {'x2': 1.0, 'x3': 1.0, 'x0': 0.0, 'x1': 0.0}
    >>> report.interval[0] < report.score < report.interval[1]
    True
    """
    if not selects(selector):
        raise TypeError(
            "selector must have fit and get_support, as FeatureSelector() does, or be a pipeline "
            f"or a grid search around such a selector, not {selector!r:.80}."
        )
    if any(np.iterable(each) and not isinstance(each, str) for each in splitters_in(selector)):
        raise TypeError(
            "The selector's cv is a list of splits, which cannot serve in folds of other rows. "
            "Give it a number of folds or a splitter."
        )
    if isinstance(selector, FeatureSelector):
        n_jobs = selector.n_jobs if n_jobs is None else n_jobs
        if random_state is None:
            random_state = getattr(selector, "seed_", selector.random_state)
    check_jobs(n_jobs)
    data = checked_data(X, y, groups)
    task = outer_task(selector, data, cv, estimator, scoring, draw_seed(random_state))
    judge = choose_judge(task, units_of(data))
    repeat = Repeat(judge.method, uses_own_model=estimator is None)
    return gather(repeat_in_folds(selector, data, task, repeat, n_jobs, verbose), judge, data)


def outer_task(
    selector: Any, data: StudyData, cv: Any, estimator: Any, scoring: Any, seed: int
) -> Task:
    """Settle the model, the scorer and the outer folds, on all rows."""
    estimator = model_of(selector) if estimator is None else estimator
    scoring = scoring_of(selector) if scoring is None else scoring
    are_ours, cv = isinstance(cv, Integral | None), outer_cv(cv, selector, data)
    task = Folds(data, estimator, scoring, cv, seed).task
    units = units_of(data)
    if isinstance(cv, Integral):
        task = replace(task, splits=with_every_class_trained(task, units))
    elif any(np.isin(units[test], units[train]).any() for train, test in task.splits):
        raise ValueError(
            f"cv tests on {'rows' if data.groups is None else 'groups'} that it also trains on, "
            "so nothing would be held out. Give a number of folds, or another splitter."
        )
    return replace(task, splits=affordable(task)) if are_ours else task
