"""The loop without scikit-learn, for any bit-string problem."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from deap import base, tools
from numpy.typing import NDArray

from deapfs._core.checks import check_whole
from deapfs._core.fingerprint import digest
from deapfs._core.individual import Individual
from deapfs._core.introspection import open_parameters
from deapfs._loop.aliases import registered
from deapfs._loop.encoding import Encoding
from deapfs._loop.journal import open_journal
from deapfs._loop.ledger import Problem
from deapfs._loop.loop import evolve
from deapfs._loop.measure import Measure
from deapfs._loop.scores import Scores
from deapfs._loop.search import Search
from deapfs._loop.settings import Settings
from deapfs._loop.streams import global_states_kept
from deapfs._loop.workers import Workers


@dataclass(frozen=True)
class Result:
    """What `run` found: the best individual and its fitness, and how the run went."""

    best: Individual
    fitness: float
    logbook: tools.Logbook
    n_evals: int
    stop_reason: str


def run(
    toolbox: base.Toolbox,
    n_bits: int,
    *,
    max_evals: int | None = None,
    max_time: float | None = None,
    patience: int | None = None,
    min_features: int = 1,
    max_features: int | None = None,
    keep: Sequence[int] | None = None,
    feature_groups: Sequence[Sequence[int]] | None = None,
    callback: Callable[[Search], Any] | None = None,
    checkpoint: str | os.PathLike[str] | None = None,
    n_jobs: int | None = None,
    random_state: Any = None,
    verbose: int = 0,
) -> Result:
    """Maximise ``toolbox.evaluate(individual)[0]`` over strings of `n_bits` bits.

    The keywords are those of `FeatureSelector`. ``evaluate`` gets a list of zeros and ones, once
    for each string, and never one of all zeros. ``weigh`` is called without arguments; one that
    needs data, as in ``isbpso``, gives equal weights here, and a ``guide`` that does is left out.

    >>> from deapfs import algorithms
    >>> toolbox = algorithms.sbpso()
    >>> toolbox.register("evaluate", lambda bits: (sum(bits[::2]) - sum(bits[1::2]),))
    >>> run(toolbox, 6, random_state=0).best
    Individual([1, 0, 1, 0, 1, 0])
    """
    if not isinstance(toolbox, base.Toolbox):
        raise TypeError(f"run takes a Toolbox, such as algorithms.isbpso(), not {toolbox!r}.")
    check_whole("n_bits", n_bits, least=1)
    settings = Settings(
        *(max_evals, max_time, patience, min_features, max_features),
        *(callback, checkpoint, n_jobs, random_state, verbose),
    )
    encoding = Encoding(n_bits, min_features, max_features, keep, feature_groups)
    evaluate, guide = registered(toolbox, "evaluate"), getattr(toolbox, "guide", None)
    guide = None if guide is None or "y" in open_parameters(guide, 0) else guide

    def weigh(operator: Any) -> Any:
        return np.ones(n_bits) if "y" in open_parameters(operator, 0) else operator()

    with global_states_kept(), open_journal(checkpoint) as journal:
        seed = settings.seed(journal.seed if journal else None)
        if journal:
            journal.begin(seed, {"n_bits": str(n_bits), "evaluate": digest(evaluate)})
        measure = _Registered("guide", guide) if guide else _Registered("evaluate", evaluate)
        with Workers(measure, toolbox.map, n_jobs) as workers:
            scores = Scores(workers, journal, f"guide {digest(guide)}" if guide else "score")
            problem = Problem(encoding, scores, lambda scores, sizes: scores, weigh)
            outcome = evolve(toolbox, problem, settings, seed)
        columns = encoding.columns(np.frombuffer(outcome.best.bits, bool))
        fitness = (
            _Registered("evaluate", evaluate).score_one(columns) if guide else outcome.best.score
        )
    best = Individual(columns)
    best.fitness.values = (fitness,)
    return Result(best, fitness, outcome.logbook, outcome.n_evals, outcome.stop_reason)


class _Registered(Measure):
    def __init__(self, alias: str, function: Callable[..., Any]) -> None:
        self.alias, self.function = alias, function

    def score_one(self, mask: NDArray[np.bool_]) -> float:
        values = self.function(mask.astype(int).tolist())
        if not hasattr(values, "__len__"):
            raise TypeError(
                f"'{self.alias}' must return a tuple, as in DEAP, but returned {values!r}. "
                "End it with `return (value,)`."
            )
        return float(values[0])
