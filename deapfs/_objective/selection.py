"""One search for a task's features, from the toolbox to the front of scored subsets."""

import sys
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from deap import base
from numpy.typing import NDArray

from deapfs._core.fingerprint import digest
from deapfs._loop.confinement import as_worker
from deapfs._loop.encoding import Encoding
from deapfs._loop.journal import Journal
from deapfs._loop.ledger import Problem
from deapfs._loop.loop import Outcome, evolve
from deapfs._loop.scores import Scores
from deapfs._loop.settings import Settings
from deapfs._loop.workers import Workers
from deapfs._objective.guide import guide_measure
from deapfs._objective.neighbours import choose_measure
from deapfs._objective.task import Task


class Selection(NamedTuple):
    subsets: pd.DataFrame
    """The best subset of each size: `n_selected`, `score`, `fitness` and `support`."""
    n_selected: int
    """The size of the one chosen."""
    outcome: Outcome
    path: str


def select(
    task: Task,
    toolbox: base.Toolbox,
    encoding: Encoding,
    size_weight: float,
    settings: Settings,
    journal: Journal | None,
) -> Selection:
    measure, path = choose_measure(task)
    fitness = partial(_fitness, size_weight, encoding.n_units, task.constant_loss())
    guide = getattr(toolbox, "guide", None)
    with ExitStack() as stack:
        workers = stack.enter_context(Workers(measure, toolbox.map, settings.n_jobs))
        plain = Scores(workers, journal)
        problem = Problem(encoding, plain, fitness, partial(_weigh, task))
        if guide:
            workers = Workers(guide_measure(guide, task), toolbox.map, settings.n_jobs)
            name = f"guide {digest([guide, task.shuffled, task.seed])}"
            guided = Scores(stack.enter_context(workers), journal, name)
            guided_fitness = partial(_fitness, size_weight, encoding.n_units, None)
            problem = Problem(encoding, guided, guided_fitness, problem.weigh)
        if settings.verbose:
            kind = f"classification, {task.n_classes} classes" if task.n_classes else "regression"
            print(f"Task: {kind}. Scoring: {path}, in {workers.name}.", file=sys.stderr)

        outcome = evolve(toolbox, problem, settings, task.seed)
        entries = outcome.best_by_size | {outcome.best.size: outcome.best}
        sizes = np.array(sorted(entries))
        supports = encoding.columns([np.frombuffer(entries[size].bits, bool) for size in sizes])
        best_first = np.argsort([-entries[size].fitness for size in sizes], kind="stable")
        # The model may fail on the guide's favourite; then the next in line is taken.
        chosen = next((i for i in best_first if not np.isnan(plain(supports[[i]])[0])), None)
        if chosen is None:
            raise plain.error()
        n_selected = int(sizes[chosen])
        if guide:
            worth_scoring = _improving(np.array([entries[size].score for size in sizes]))
            worth_scoring[chosen] = True
            sizes, supports = sizes[worth_scoring], supports[worth_scoring]
        scores = plain(supports)
    if guide:
        plain.warn_of_failures()
    table = {"n_selected": sizes, "score": scores, "fitness": fitness(scores, sizes)}
    return Selection(pd.DataFrame(table | {"support": list(supports)}), n_selected, outcome, path)


def front_of(subsets: pd.DataFrame) -> pd.DataFrame:
    """Keep the subsets that score higher than every smaller one."""
    return subsets[_improving(subsets["score"].to_numpy())].reset_index(drop=True)


def _improving(scores: NDArray[np.float64]) -> NDArray[np.bool_]:
    best_before = np.fmax.accumulate(np.concatenate([[-np.inf], scores[:-1]]))
    return scores - 1e-12 * np.abs(scores) > best_before


def _fitness(weight: float, n_units: int, loss: float | None, scores: Any, sizes: Any) -> Any:
    merit = scores if loss is None else 1 - scores / loss
    # Equal scores can differ in their last bits, and that must not decide between subsets.
    return np.round((1 - weight) * merit + weight * (1 - sizes / n_units), 12)


def _weigh(task: Task, weigh: Callable[..., Any]) -> Any:
    with as_worker():
        weights = task.apply("weigh", weigh)
    return weights[0] if isinstance(weights, tuple) and np.ndim(weights[0]) else weights
