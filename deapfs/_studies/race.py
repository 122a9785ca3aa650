"""Making one of Optuna's trials: its runs in turn, for as long as it may be the best."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from deapfs._engine.measure import Failure
from deapfs._studies.plan import Plan, Terms
from deapfs._studies.running import make_runs
from deapfs._studies.spread import n_workers
from deapfs._studies.store import Records
from deapfs._studies.study import Study

_LABEL = "trial"


@dataclass
class Race:
    build: Callable[[Any], Any]
    terms: Terms
    measure: str
    n_jobs: int | None
    study: Any
    storage: Any
    warnings: dict[str, None] = field(default_factory=dict)
    _records: Records = field(default_factory=dict)
    """Finished runs, for when the same toolbox is proposed again."""

    def complete(self) -> list[Any]:
        return [each for each in self.study.get_trials(False) if each.state.name == "COMPLETE"]

    def rebuilt(self, trial: Any) -> Any:
        from optuna.trial import FixedTrial

        return self.build(FixedTrial(trial.params, trial.number))

    def check_stored_trials(self) -> None:
        for trial in self.complete():
            try:
                is_same = trial.user_attrs["key"] == self._key(self._plan(self.rebuilt(trial)))
            except Exception:
                is_same = False
            if not is_same:
                raise ValueError(
                    f"build does not give the algorithm that it gave in the store's trial "
                    f"{trial.number}, so the stored trials do not apply. Use another store."
                )

    def run(self, number: int) -> None:
        import optuna

        # A sampler for each trial, so that a resumed tuning proposes what an unbroken one does.
        seed = np.random.SeedSequence([self.terms.conditions.seed, number]).generate_state(1)[0]
        self.study.sampler = optuna.samplers.TPESampler(seed=int(seed))
        if number < len(self.study.get_trials(False)):  # It was cut short.
            study_id = self.storage.get_study_id_from_name(self.study.study_name)
            trial_id = self.storage.get_trial_id_from_study_id_trial_number(study_id, number)
            trial = optuna.Trial(self.study, trial_id)
        else:
            trial = self.study.ask()
        try:
            self.study.tell(trial, self._value(trial))
        except optuna.TrialPruned:
            self.study.tell(trial, state=optuna.trial.TrialState.PRUNED)
        except (Exception, SystemExit) as error:
            trial.set_user_attr("error", Failure(error).message)
            self.study.tell(trial, state=optuna.trial.TrialState.FAIL)

    def _value(self, trial: Any) -> float:
        from optuna import TrialPruned

        plan, values = self._plan(self.build(trial)), []
        # Data sets differ in level, so the pruner sees each run's gain over the first trial's.
        origin = next((each.user_attrs["values"] for each in self.complete()), None)
        n_reported = len(self.study.get_trials(False)[trial.number].intermediate_values)
        for step, value in enumerate(self._values(plan)):
            values.append(value)
            if step >= n_reported:
                trial.report(value - origin[step] if origin else 0.0, step)
            if step + 1 >= n_reported and trial.should_prune():
                raise TrialPruned
        trial.set_user_attr("key", self._key(plan))
        trial.set_user_attr("values", values)
        return float(np.mean(values))

    def _values(self, plan: Plan) -> Iterator[float]:
        """Yield each run's measure in turn. Workers make a few runs ahead, which changes none."""
        runs, ahead = list(plan.jobs), 2 * n_workers(self.n_jobs) - 1
        for start in range(0, len(runs), ahead):
            batch = runs[start : start + ahead]
            jobs = [plan.jobs[run] for run in batch if run not in self._records]
            made = make_runs(jobs, self.n_jobs, verbose=False)
            if made.interrupted:
                raise KeyboardInterrupt
            self._records |= made.records
            self.warnings |= made.warnings
            for run in batch:
                if run in made.errors:
                    raise made.errors[run].error
                value = Study(plan.contents, {run: self._records[run]}).results[self.measure][0]
                if not np.isfinite(value):
                    raise ValueError(f"This algorithm has no {self.measure}.")
                yield float(value)

    def _plan(self, algorithm: Any) -> Plan:
        return self.terms.plan({_LABEL: self.terms.entrants({_LABEL: algorithm})[_LABEL]})

    def _key(self, plan: Plan) -> str:
        return next(iter(plan.jobs))[0]
