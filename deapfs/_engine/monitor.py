"""What happens between generations: the log, the callback, the progress, and the reasons to end."""

import math
import sys
import warnings
from contextlib import ExitStack
from typing import Any

import numpy as np
from tqdm import tqdm

from deapfs._engine.run import Run, Stop

COLUMNS = [
    *("gen", "evals", "best_fitness", "best_score", "best_size"),
    *("mean_fitness", "mean_size", "allowed", "diversity"),
]
_IDLE_GENERATIONS = 1000


class Monitor(ExitStack):
    def __init__(self, run: Run, search: Any) -> None:
        super().__init__()
        self.run, self.search, self.settings = run, search, run.plan.settings
        self.length, self.steering = run.plan.generations, run.plan.algorithm.steering
        self.callback_rng = np.random.default_rng([run.plan.seed, 1])
        self.logged_evals = self.logged_gains = self.start_evals = 0
        self.n_rows = self.n_stalled = self.n_idle = 0
        run.logbook.header = list(COLUMNS)
        self.callback(run.streams.leave)
        # Even a hidden bar would leave a thread and a semaphore behind.
        is_watched = self.settings.verbose and sys.stderr.isatty()
        self.bar = self.enter_context(tqdm(unit=" subsets", leave=False)) if is_watched else None

    def begin_generation(self) -> None:
        run, search = self.run, self.search
        if run.generation == 0:
            self.start_evals = run.n_evals
        if self.length is not None:
            search.generations, search.progress = self.length, run.generation / self.length
            return
        spent, budget = run.n_evals - self.start_evals, run.limit - self.start_evals
        each = spent / run.generation if spent else self.start_evals
        search.generations, search.progress = budget / max(1, each), spent / budget

    def end_generation(self) -> str | None:
        """Log a generation, or the start. Return the reason to end the run, if there is one."""
        run, settings = self.run, self.settings
        self.n_idle = self.n_idle + 1 if run.n_evals == self.logged_evals else 0
        n_gains, logged_gains = run.n_gains, self.logged_gains
        self.n_stalled = self.n_stalled + 1 if 0 < n_gains == logged_gains else 0
        self.logged_gains = n_gains
        self._record()
        if settings.callback and self._callback_stops(settings.callback):
            return "callback"
        if run.n_evals >= run.limit:
            return "max_evals"
        if self.length is not None and run.generation >= self.length:
            return "generations"
        if run.is_overdue:
            return "max_time"
        if settings.patience and self.n_stalled >= settings.patience:
            return "patience"
        return "idle" if self.n_idle >= _IDLE_GENERATIONS else None

    def end_run(self, reason: str) -> None:
        """Log a generation that was cut short, and say if the search hardly took place."""
        run, members = self.run, self.run.population.members
        if reason == "max_time" and run.generation == 0:
            warnings.warn(
                "max_time ended the search before it had finished one generation, so the result is "
                "little more than its starting point. Allow more time.",
                stacklevel=4,
            )
        if run.generation and run.n_evals == self.start_evals:
            rated = np.array([member for member in members if member.fitness.valid], bool)
            measure = self.steering.measure
            if len(rated) and not run.evaluator.has_measured(run.encoding.columns(rated), measure):
                warnings.warn(
                    "The steps set fitnesses themselves, and asked for no score. Such estimates "
                    "never become the result. In a step, score with search.evaluate(individuals).",
                    stacklevel=4,
                )
        if run.has_a_result and run.n_evals > self.logged_evals:
            self._record()
            if self.settings.callback and reason != "interrupted":
                self._callback_stops(self.settings.callback)

    def _callback_stops(self, callback: Any) -> bool:
        self.run.streams.leave()
        self.search.rng = self.callback_rng
        try:
            answer = callback(self.search)
        except Stop:
            return True
        finally:
            self.search.rng = self.run.rng
            self.run.streams.leave()
            self._absorb_users_rows()
        return isinstance(answer, bool | np.bool_) and bool(answer)

    def _record(self) -> None:
        run, members, n_bits = self.run, self.run.population.members, self.run.encoding.n_bits
        sign, best = run.goal(self.steering).sign, run.archives[self.steering].best
        merits = [merit for merit in map(_merit, members) if merit > -math.inf]
        n_ones, diversity = _ones_and_diversity(members, n_bits)
        mean_merit = sum(merits) / len(merits) if merits else math.nan
        row = {
            "gen": self.n_rows,
            "evals": run.n_evals,
            "best_fitness": sign * best.priority[0] if best else math.nan,
            "best_score": best.values[0] if best else math.nan,
            "best_size": best.size if best else math.nan,
            "mean_fitness": sign * mean_merit,
            "mean_size": n_ones / max(1, len(members)) + run.encoding.n_kept,
            "allowed": int(np.count_nonzero(run.population.allowed)),
            "diversity": diversity,
        }
        if self.bar is not None:
            self._show(self.bar, row)
        run.logbook.insert(self.n_rows, row | run.next_row)
        run.next_row.clear()
        run.generation, self.n_rows, self.logged_evals = self.n_rows, self.n_rows + 1, run.n_evals
        self._absorb_users_rows()

    def _absorb_users_rows(self) -> None:
        """Fold what a step or callback recorded, as DEAP's scripts do, into the latest row."""
        logbook, row = self.run.logbook, self.run.logbook[self.n_rows - 1]
        while len(logbook) > self.n_rows:
            # The list's own method, because the logbook's would also shorten its chapters.
            theirs = list.pop(logbook, self.n_rows)
            row.update({key: value for key, value in theirs.items() if key not in COLUMNS})
        if len(row) > len(COLUMNS) or logbook.chapters:
            keys = [*row, *logbook.chapters]
            logbook.header = list(dict.fromkeys([*(logbook.header or ()), *keys]))

    def _show(self, bar: tqdm, row: dict[str, Any]) -> None:
        bar.total = self.settings.max_evals
        if self.length and self.length < math.inf and self.n_rows:
            each = (row["evals"] - self.start_evals) / self.n_rows
            bar.total = round(self.start_evals + each * self.length)
        text = f"score {row['best_score']:.4g}, {row['best_size']} features"
        bar.set_postfix_str(text, refresh=False)
        bar.update(row["evals"] - bar.n)


def _ones_and_diversity(members: list[Any], n_bits: int) -> tuple[int, float]:
    """Return the number of ones, and the mean share of bits in which two members differ."""
    bits, count = np.frombuffer(b"".join(members), np.uint8), len(members)
    n_ones = int(np.count_nonzero(bits))
    if count < 2 or not n_bits:
        return n_ones, 0.0
    # The narrowest type that holds the sums is by far the quickest.
    ones = np.add.reduce(bits.reshape(count, n_bits), dtype=np.min_scalar_type(count))
    n_differences = count * n_ones - int(np.square(ones, dtype=np.int64).sum())
    return n_ones, n_differences / (count * (count - 1) // 2 * n_bits)


def _merit(member: Any) -> float:
    values = member.fitness.wvalues
    return getattr(member, "merit", values[0]) if values else -math.inf
