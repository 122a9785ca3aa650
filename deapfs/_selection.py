"""One search for a task's features: its measures, its goal, and the table of what it found."""

import math
import sys
import warnings
from dataclasses import dataclass, replace
from difflib import get_close_matches
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from deap import base
from sklearn.metrics import get_scorer_names

from deapfs._core.checks import check_whole
from deapfs._core.individual import MAXIMISED, fitness_type
from deapfs._core.task import Task
from deapfs._core.types import Split, Vector
from deapfs._engine.aliases import users_fitness_type
from deapfs._engine.archive import Entry
from deapfs._engine.encoding import Encoding
from deapfs._engine.evaluator import GUIDE, SCORE, Evaluator
from deapfs._engine.goal import Goal, Problem, Rating
from deapfs._engine.loop import Ending, evolve
from deapfs._engine.settings import Settings
from deapfs._families import choose_measure
from deapfs._scoring.constant import constant_loss
from deapfs._scoring.context import Context
from deapfs._scoring.guidance import column_weights, guide_measure
from deapfs._scoring.sampling import on_rows, sample_rows

_MINIMISED = ("size", "cost")
_SCORE_AND_SIZE = ("score", "size")


class Findings(NamedTuple):
    subsets: pd.DataFrame
    """The front by rising size, then the chosen subset, with a column ``fitness``."""
    ending: Ending
    scoring_path: str
    splits: list[Split]


def select(
    task: Task, toolbox: Any, goal: "SelectionGoal", evaluator: Evaluator, settings: Settings
) -> Findings:
    if not goal.objectives and hasattr(toolbox, "objectives"):
        goal = replace(goal, objectives=read_objectives(toolbox.objectives(), goal.encoding))
    splits = task.splits
    if hasattr(toolbox, "rows") and task.X.shape[0] > check_whole("'rows'", toolbox.rows(), 1):
        rows = sample_rows(task, toolbox.rows())
        task = on_rows(task, rows)
        splits = [(rows[train], rows[test]) for train, test in task.splits]
    measure, path = choose_measure(task, goal.scorers)
    evaluator.add(SCORE, measure, toolbox.map)
    if settings.verbose:
        on = f", on a sample of {task.X.shape[0]:,} rows" * bool(task.sample)
        workers = evaluator.workers[SCORE].name
        print(f"Task: {task.target}{on}. Scoring: {path}, in {workers}.", file=sys.stderr)

    kept = goal.encoding.columns(np.zeros(goal.encoding.n_bits)).nonzero()[0].tolist()
    context = Context(task, evaluator, toolbox.map, settings.max_features or math.inf, kept)
    changes: dict[str, dict[str, Any]] = {SCORE: {"loss": constant_loss(task)}}
    # A guide replaces the model, so it is of no use while other scorers need the model anyway.
    if hasattr(toolbox, "guide") and task.target.coded is not None and not goal.scorers:
        evaluator.add(GUIDE, guide_measure(context, toolbox.guide), toolbox.map)
        parsimony = toolbox.parsimony() if hasattr(toolbox, "parsimony") else 1
        changes[GUIDE] = {"size_weight": _eased(goal.size_weight, parsimony)}

    def goals(first_individual: Any) -> dict[str, Goal]:
        settled = goal.for_fitness(users_fitness_type(first_individual))
        return {name: replace(settled, **change) for name, change in changes.items()}

    problem = Problem(goal.encoding, evaluator, goals, partial(column_weights, context))
    ending = evolve(toolbox, problem, settings, task.seed)
    front = sorted(ending.front, key=lambda entry: (entry.size, -entry.values[0]))
    subsets = pd.DataFrame(map(goal.describe, [*front, ending.best]))
    return Findings(subsets, ending, path, splits)


def _eased(size_weight: float, parsimony: float) -> float:
    """Return the weight under which a feature costs `parsimony` times as much score."""
    if not parsimony > 0:
        raise ValueError(f"'parsimony' must return a positive number, not {parsimony!r}.")
    cost = parsimony * size_weight
    return size_weight if parsimony == 1 else cost / (1 - size_weight + cost)


def read_objectives(objectives: Any, encoding: Encoding) -> tuple[str, ...]:
    names = tuple(objectives) if isinstance(objectives, list | tuple | np.ndarray) else ()
    if not (all(isinstance(name, str) for name in names) and 2 <= len(set(names)) == len(names)):
        raise ValueError(
            "objectives must be a list of two or more different names, such as "
            f"['score', 'size'], not {objectives!r}."
        )
    known = ["score", *_MINIMISED, *get_scorer_names()]
    for name in (name for name in names if name not in known):
        similar = "".join(
            f" Did you mean {match!r}?" for match in get_close_matches(name, known, 1)
        )
        raise ValueError(
            f"objectives has {name!r}, which is not 'score', 'size', 'cost' or the name of one of "
            f"scikit-learn's scorers.{similar}"
        )
    if "cost" in names and not encoding.costs:
        raise ValueError("objectives has 'cost', which needs costs: one number for each column.")
    return names


@dataclass(frozen=True)
class SelectionGoal:
    """The merit is the weighted sum. So is the fitness, unless there are `objectives`."""

    encoding: Encoding
    size_weight: float
    objectives: tuple[str, ...] = ()
    watches_front: bool = False
    loss: float | None = None
    """A constant predictor's score, if the score is a loss."""
    fitness_type: type[base.Fitness] = MAXIMISED
    sign = 1.0
    keeps_ties = False

    @property
    def scorers(self) -> list[str]:
        return [name for name in self.objectives if name not in ("score", *_MINIMISED)]

    def for_fitness(self, users_type: Any) -> "SelectionGoal":
        """Choose the fitness class, which is the user's own if its weights suit."""
        signs = tuple(np.sign(users_type.weights)) if users_type else ()
        objectives = self.objectives or (_SCORE_AND_SIZE if signs == (1, -1) else ())
        weights = tuple(-1.0 if name in _MINIMISED else 1.0 for name in objectives) or (1.0,)
        if len(signs) > 1 and signs != weights:
            raise ValueError(
                f"'population' makes individuals with the weights {users_type.weights}, but the "
                f"selector's fitness has {weights}. Name what they stand for in objectives."
            )
        if signs == (-1,):
            warnings.warn(
                "'population' makes individuals that minimise, but the selector's fitness is "
                "maximised. To minimise a function of your own, use deapfs.run.",
                stacklevel=2,
            )
        chosen = users_type if signs == weights else fitness_type(weights)
        return replace(self, objectives=objectives, fitness_type=chosen)

    def merit(self, scores: Any, sizes: Any, costs: Any = None) -> Any:
        """Return the weighted sum."""
        total = self.encoding.costs.total if self.encoding.costs else self.encoding.n_units
        share = (sizes if costs is None else costs) / total
        scores = scores if self.loss is None else 1 - scores / self.loss
        # Equal scores can differ in their last bits, and that must not decide between subsets.
        return np.round((1 - self.size_weight) * scores + self.size_weight * (1 - share), 12)

    def rate(self, values: Vector, sizes: Any, costs: Any) -> Rating:
        merit = self.merit(values[:, 0], sizes, costs)
        gains = dict(zip(["score", *self.scorers], values.T, strict=True))
        gains |= {"size": -sizes, "cost": None if costs is None else -costs}
        criteria = np.array([gains[name] for name in self.objectives or _SCORE_AND_SIZE]).T
        fitness = (
            criteria * np.abs(self.fitness_type.weights) if self.objectives else merit[:, None]
        )
        mantissa, exponent = np.frexp(criteria)
        return Rating(fitness, np.array([merit, -sizes]).T, np.ldexp(mantissa.round(12), exponent))

    def describe(self, entry: Entry) -> dict[str, Any]:
        bits = np.frombuffer(entry.bits, bool)
        row = {"n_selected": entry.size, "score": entry.values[0]}
        row |= {"cost": float(self.encoding.cost(bits))} if self.encoding.costs else {}
        row |= zip(self.scorers, entry.values[1:], strict=True)
        return row | {"support": self.encoding.columns(bits).copy(), "fitness": entry.priority[0]}
