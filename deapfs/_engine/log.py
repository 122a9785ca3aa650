"""The logbook: one row for the start of a run, and one for each generation."""

import math
from typing import Any

import numpy as np

from deapfs._engine.run import Run

_COLUMNS = [
    *("gen", "evals", "best_fitness", "best_score", "best_size"),
    *("mean_fitness", "mean_size", "allowed", "diversity"),
]


class Log:
    def __init__(self, run: Run) -> None:
        self._run, self._logbook, self.n_rows = run, run.logbook, 0
        self._logbook.header = list(_COLUMNS)

    def record(self) -> None:
        run, best, members = self._run, self._run.archive.best, self._run.population.members
        merits = [merit for merit in map(_merit, members) if merit > -math.inf]
        bits = np.frombuffer(b"".join(members), np.uint8)
        counts = np.add.reduce(bits.reshape(len(members), run.encoding.n_bits), dtype=np.int32)
        n_ones, n_pairs = int(np.count_nonzero(bits)), len(members) * (len(members) - 1) // 2
        wide = counts.astype(np.int64)
        n_differences = len(members) * n_ones - int(wide.dot(wide))
        mean_merit = float(np.add.reduce(merits)) / len(merits) if merits else math.nan
        self._logbook.record(
            gen=self.n_rows,
            evals=run.budget.n_evals,
            best_fitness=run.goal.sign * best.priority[0] if best else math.nan,
            best_score=best.values[0] if best else math.nan,
            best_size=best.size if best else math.nan,
            mean_fitness=run.goal.sign * mean_merit,
            mean_size=n_ones / max(1, len(members)) + run.encoding.n_kept,
            allowed=int(np.count_nonzero(run.population.allowed)),
            diversity=n_differences / max(1, n_pairs * run.encoding.n_bits),
        )
        self._logbook.insert(self.n_rows, list.pop(self._logbook))
        run.generation, self.n_rows = self.n_rows, self.n_rows + 1
        self.absorb_users_rows()

    def absorb_users_rows(self) -> None:
        """Fold what a step or callback recorded, as DEAP's scripts do, into the latest row."""
        logbook, row = self._logbook, self._logbook[self.n_rows - 1]
        while len(logbook) > self.n_rows:
            # The list's own method, because the logbook's would also shorten its chapters.
            theirs = list.pop(logbook, self.n_rows)
            row.update({key: value for key, value in theirs.items() if key not in _COLUMNS})
        if len(row) > len(_COLUMNS) or logbook.chapters:
            keys = [*row, *logbook.chapters]
            logbook.header = list(dict.fromkeys([*(logbook.header or ()), *keys]))


def _merit(member: Any) -> float:
    values = member.fitness.wvalues
    return getattr(member, "merit", values[0]) if values else -math.inf
