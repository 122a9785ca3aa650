"""The results of a comparison."""

import os
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from deapfs import stats
from deapfs._studies.entrants import ALL_FEATURES
from deapfs._studies.store import Contents, Records, Store
from deapfs._studies.trial import CURVE_FIELDS

_RUN = ["dataset", "algorithm", "run"]
_MEASURES = {
    "search_score": float,
    "test_score": float,
    "fitness": float,
    "n_selected": int,
    "n_features": int,
    "n_evals": float,
    "seconds": float,
}


class Study:
    """The runs of a comparison. Get one from `compare` or `Study.open`.

    Attributes
    ----------
    results : DataFrame
        A row per finished run: ``dataset``, ``algorithm``, ``run``, ``search_score`` (the
        cross-validated score on the rows that the search saw, which is optimistic),
        ``test_score`` (on held-out rows), ``fitness``, ``n_selected``, ``n_features``,
        ``n_evals`` (NaN for selectors that do not count them) and ``seconds``.
    failures : DataFrame
        A row per failed run: ``dataset``, ``algorithm``, ``run``, ``error``, ``traceback``.
        Failures are not stored, so the next call tries them again.
    interrupted : bool
        Whether Ctrl-C ended the study before all runs were made.
    settings : dict
        The ``seed``; the ``protocol``, ``estimator``, ``scoring``, ``cv`` and ``max_evals`` as
        text; and in ``scores``, the name of the score on each data set.
    """

    def __init__(
        self,
        contents: Contents,
        records: Records,
        failures: Sequence[tuple[str, str, int, str, str]] = (),
        interrupted: bool = False,
    ) -> None:
        self._datasets = contents["datasets"]
        self._records: dict[str, list[dict[str, Any]]] = {}
        for key, run in sorted(records):
            self._records.setdefault(key, []).append(records[key, run])
        self.settings = dict(contents["settings"])
        self.settings["scores"] = {name: entry["score"] for name, entry in self._datasets.items()}
        self.interrupted = interrupted
        self.failures = pd.DataFrame(failures, columns=[*_RUN, "error", "traceback"])
        self.results = pd.DataFrame(self._rows(), columns=[*_RUN, *_MEASURES]).astype(_MEASURES)

    @classmethod
    def open(cls, store: str | os.PathLike[str]) -> "Study":
        """Read a study from its store, without running anything.

        It holds every run of the latest recipe under each label, on every data set that was
        run on the latest terms. A study that is still running can be opened too.

        Parameters
        ----------
        store : path
            The folder that was given to `compare`.
        """
        folder = Store(store)
        contents = folder.contents()
        if contents is None:
            raise FileNotFoundError(f"There is no study in {folder.path}.")
        return cls(contents, folder.records())

    @cached_property
    def curves(self) -> pd.DataFrame:
        """The progress of each search, at up to 128 of its generations.

        The columns are ``dataset``, ``algorithm``, ``run``, ``evals``, ``best_fitness``,
        ``best_score``, ``best_size`` and ``mean_size``.
        """
        rows = [
            (dataset, label, record["run"], *point)
            for dataset, label, record in self._runs()
            if record["curve"]
            for point in zip(*(record["curve"][field] for field in CURVE_FIELDS), strict=True)
        ]
        curves = pd.DataFrame(rows, columns=[*_RUN, *CURVE_FIELDS])
        return curves.astype({**dict.fromkeys(CURVE_FIELDS, float), "evals": int})

    def supports(self, dataset: str, algorithm: str) -> pd.DataFrame:
        """Return what an algorithm selected: a row per run, a boolean column per feature."""
        entry = _look_up(self._datasets, dataset, "data set")
        key = _look_up(entry["algorithms"], algorithm, "algorithm")["key"]
        records = self._records.get(key, [])
        supports = np.zeros((len(records), len(entry["features"])), dtype=bool)
        for support, record in zip(supports, records, strict=True):
            support[record["selected"]] = True
        runs = pd.Index([record["run"] for record in records], name="run")
        return pd.DataFrame(supports, index=runs, columns=entry["features"])

    def summary(self, measure: str = "test_score") -> pd.DataFrame:
        """Return `deapfs.stats.summary` of the results."""
        return stats.summary(self.results, measure)

    def describe(self, dataset: str) -> dict[str, str]:
        """Return the recipe and settings behind each label on this data set, as text."""
        algorithms = _look_up(self._datasets, dataset, "data set")["algorithms"]
        return {label: entry["description"] for label, entry in algorithms.items()}

    def report(
        self,
        path: str | os.PathLike[str],
        *,
        title: str | None = None,
        reference: str | None = None,
    ) -> None:
        """Write tables, tests and plots as one self-contained HTML page.

        Parameters
        ----------
        path : path
            The file to write.
        title : str, optional
            The page's heading.
        reference : str, optional
            The algorithm that the others are tested against. By default the first.
        """
        # Importing matplotlib takes a while, and every worker imports this module.
        from deapfs.plots._study_report import study_report

        study_report(self, path, title, reference)

    def __repr__(self) -> str:
        counts = self.results[["algorithm", "dataset"]].nunique()
        failed = f", {len(self.failures)} failed" if len(self.failures) else ""
        return (
            f"<Study: {counts['algorithm']} algorithms, {counts['dataset']} data sets, "
            f"{len(self.results)} runs{failed}>"
        )

    def _runs(self) -> Iterator[tuple[str, str, dict[str, Any]]]:
        for dataset, entry in self._datasets.items():
            for label in sorted(entry["algorithms"], key=lambda label: label == ALL_FEATURES):
                for record in self._records.get(entry["algorithms"][label]["key"], []):
                    yield dataset, label, record

    def _rows(self) -> list[dict[str, Any]]:
        return [
            {
                **record,
                "dataset": dataset,
                "algorithm": label,
                "n_selected": len(record["selected"]),
                "n_features": len(self._datasets[dataset]["features"]),
            }
            for dataset, label, record in self._runs()
        ]


def _look_up(entries: dict[str, Any], name: str, kind: str) -> Any:
    if name not in entries:
        raise ValueError(f"The study has no {kind} {name!r}. It has: {', '.join(entries)}.")
    return entries[name]
