"""Spreading whole runs over processes."""

from collections.abc import Generator, Sequence
from concurrent.futures import BrokenExecutor
from functools import lru_cache

import cloudpickle
from joblib import Parallel, delayed, effective_n_jobs

from deapfs._loop.workers import scoop_is_running
from deapfs._studies.problems import Problem
from deapfs._studies.trial import Failure, Outcome, Trial, attempt

Job = tuple[Trial, Problem]

_SHARE_TIMEOUT = 600
# SCOOP lets a name be set only once in its lifetime.
_shared_names: set[str] = set()


def spread(jobs: Sequence[Job], n_jobs: int | None) -> Generator[Outcome, None, None]:
    """Start the jobs in order and yield each outcome as soon as it is there."""
    if n_jobs is None and scoop_is_running():
        yield from _spread_by_scoop(jobs)
    else:
        yield from _spread_by_joblib(jobs, n_jobs)


def _spread_by_joblib(jobs: Sequence[Job], n_jobs: int | None) -> Generator[Outcome, None, None]:
    waiting = {(trial.key, trial.run): (trial, problem) for trial, problem in jobs}
    suspects = 0
    while waiting:
        # A dying worker takes the others' runs with it. To find the cause, these go one by one.
        batch = list(waiting.values())[: 1 if suspects else None]
        suspects = max(0, suspects - 1)
        parallel = Parallel(n_jobs, return_as="generator_unordered", batch_size=1)
        try:
            for outcome in parallel(delayed(attempt)(*job) for job in batch):
                del waiting[outcome.key, outcome.run]
                yield outcome
        except BrokenExecutor as error:
            if len(batch) > 1:
                suspects = effective_n_jobs(n_jobs)
            else:
                trial, _ = waiting.pop(next(iter(waiting)))
                yield Outcome(trial.key, trial.run, error=Failure.of(error))


class _Pickled(bytes):
    """A trial for SCOOP, which cannot pickle a lambda and prints a slow task's arguments."""

    def __repr__(self) -> str:
        return "<trial>"


def _spread_by_scoop(jobs: Sequence[Job]) -> Generator[Outcome, None, None]:
    from scoop import futures, shared

    names = [f"deapfs_study_{problem.key}" for _, problem in jobs]
    for name, (_, problem) in zip(names, jobs, strict=True):
        if name not in _shared_names:
            shared.setConst(**{name: cloudpickle.dumps(problem)})
            _shared_names.add(name)
    trials = [_Pickled(cloudpickle.dumps(trial)) for trial, _ in jobs]
    yield from futures.map_as_completed(_attempt_shared, trials, names)


def _attempt_shared(trial: bytes, name: str) -> Outcome:
    return attempt(cloudpickle.loads(trial), _shared_problem(name))


@lru_cache(maxsize=4)
def _shared_problem(name: str) -> Problem:
    from scoop import shared

    return cloudpickle.loads(shared.getConst(name, timeout=_SHARE_TIMEOUT))
