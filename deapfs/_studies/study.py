"""The results of a comparison."""

import os
import warnings
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from deapfs import stats
from deapfs._studies import curves
from deapfs._studies.indicators import INDICATORS, indicators
from deapfs._studies.store import Contents, Records, Store, searches_in
from deapfs.stats._results import ALL_FEATURES, TOO_FEW

_RUN = ["dataset", "algorithm", "run"]
MEASURES = {
    "search_score": float,
    "test_score": float,
    "fitness": float,
    "n_selected": int,
    "n_features": int,
    "n_evals": float,
    "seconds": float,
    "cpu_seconds": float,
    "n_fits": float,
}
_OF_A_SEARCH = [name for name in MEASURES if name not in ("test_score", "n_features")]
COLUMNS = (*_RUN, *MEASURES, *INDICATORS, "recipe")


class Study:
    """The runs of a comparison. Get one from `compare` or `Study.open`.

    Attributes
    ----------
    results : DataFrame
        A row per finished run: ``dataset``, ``algorithm``, ``run``, ``search_score`` (the
        cross-validated score on the rows that the search saw, which is optimistic),
        ``test_score`` (on held-out rows), ``fitness``, ``n_selected``, ``n_features``,
        ``n_evals`` (NaN for selectors that do not count them), ``seconds``, ``cpu_seconds`` and
        ``n_fits`` (of the model; NaN where unknown). Under ``"tenfold"``, held-out scores are of
        the pooled predictions, and the rest are means over the run's ten searches. ``metrics``
        adds a column such as ``test_roc_auc`` for each; ``fronts`` adds ``search_hv``,
        ``test_hv``, ``search_igd`` and ``test_igd``; ``sweep`` adds ``recipe`` and its parameters.
    failures : DataFrame
        A row per failed run: ``dataset``, ``algorithm``, ``run``, ``error``, ``traceback``.
        Failures are not stored, so the next call tries them again.
    interrupted : bool
        Whether Ctrl-C ended the study before all runs were made.
    settings : dict
        The ``seed``; the ``protocol``, ``estimator``, ``scoring``, ``cv`` and ``max_evals`` as
        text; in ``scores``, the name of the score on each data set; and the columns that
        ``metrics`` and ``swept`` parameters have added.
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
        self._metrics, self._has_fronts = contents["metrics"], contents["fronts"]
        swept = (name for *_, entry in self._entries() for name in entry.get("parameters", ()))
        self.settings |= {"metrics": list(self._metrics), "swept": list(dict.fromkeys(swept))}
        self._levels = (
            ["run", "fold"] if any("folds" in record for *_, record in self._runs()) else ["run"]
        )
        self.interrupted = interrupted
        self.failures = pd.DataFrame(failures, columns=[*_RUN, "error", "traceback"])
        self.results = self._results()

    @classmethod
    def open(cls, store: str | os.PathLike[str]) -> "Study":
        """Read a study from its store, without running anything.

        It holds every run of the latest recipe under each label, on every data set that was
        run on the latest terms. A study that is still running can be opened too.

        Parameters
        ----------
        store : path
            The folder that was given to `compare`.

        Returns
        -------
        Study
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
        ``best_score``, ``best_size``, ``mean_size``, ``diversity``, and any number that a step or
        callback logged. Fitness and score are the model's even where a guide steered the search;
        the guide's own values are then in ``guide_fitness`` and ``guide_score``.
        Under ``"tenfold"``, a column ``fold`` tells the searches of a run apart.
        """
        rows, names = [], ["dataset", "algorithm", *self._levels]
        for place, search in self._searches():
            curve = search["curve"] or {}
            keys = [f"logged_{key}" if key in names else key for key in curve]
            points = zip(*curve.values(), strict=True)
            rows += [place | dict(zip(keys, point, strict=True)) for point in points]
        frame = pd.DataFrame(rows)
        numbers = list(dict.fromkeys([*curves.FIELDS, *frame.columns.drop(names, errors="ignore")]))
        frame = frame.reindex(columns=[*names, *numbers])
        return frame.astype({**dict.fromkeys(numbers, float), "evals": int})

    @cached_property
    def fronts(self) -> pd.DataFrame:
        """The subsets of each run that scored higher in the search than all its smaller ones.

        The columns are ``dataset``, ``algorithm``, ``run``, ``n_selected``, ``search_score``,
        ``test_score`` and ``support``, a boolean mask. A selector that gives one subset has one
        row. It needs ``compare(..., fronts=True)``. Under ``"tenfold"``, each ``fold`` has a front.
        """
        if not self._has_fronts:
            raise AttributeError("This study has no fronts. Pass fronts=True to compare.")
        rows = [
            (*place.values(), len(selected), *scores, self._mask(place["dataset"], selected))
            for place, search in self._searches()
            if (front := search.get("front"))
            for selected, *scores in zip(
                front["selected"], front["search_score"], front["test_score"], strict=True
            )
        ]
        columns = ["n_selected", "search_score", "test_score", "support"]
        return pd.DataFrame(rows, columns=["dataset", "algorithm", *self._levels, *columns])

    def supports(self, dataset: str, algorithm: str) -> pd.DataFrame:
        """Return what an algorithm selected: a row per run, a boolean column per feature.

        Under ``"tenfold"`` there is a row for each run and fold.

        Parameters
        ----------
        dataset : str
            The data set's name in the study.
        algorithm : str
            The algorithm's label.

        Returns
        -------
        DataFrame
        """
        entry = _look_up(self._datasets, dataset, "data set")
        _look_up(entry["algorithms"], algorithm, "algorithm")
        own = [
            each
            for each in self._searches()
            if (each[0]["dataset"], each[0]["algorithm"]) == (dataset, algorithm)
        ]
        index = (
            pd.DataFrame([place for place, _ in own], columns=self._levels)
            .set_index(self._levels)
            .index
        )
        supports = [self._mask(dataset, search["selected"]) for _, search in own]
        return pd.DataFrame(
            np.reshape(supports, (-1, len(entry["features"]))), index, entry["features"], bool
        )

    def summary(self, measure: str = "test_score") -> pd.DataFrame:
        """Return `deapfs.stats.summary` of the results.

        Parameters
        ----------
        measure : str, default="test_score"
            The column to describe.

        Returns
        -------
        DataFrame
        """
        return stats.summary(self.results, measure)

    def describe(self, dataset: str) -> dict[str, str]:
        """Return the recipe and settings behind each label on this data set, as text.

        Parameters
        ----------
        dataset : str
            The data set's name in the study.

        Returns
        -------
        dict
        """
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

        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", message=TOO_FEW)  # The page says so itself.
            study_report(self, path, title, reference)

    def __repr__(self) -> str:
        counts = self.results[["algorithm", "dataset"]].nunique()
        failed = f", {len(self.failures)} failed" if len(self.failures) else ""
        return (
            f"<Study: {counts['algorithm']} algorithms, {counts['dataset']} data sets, "
            f"{len(self.results)} runs{failed}>"
        )

    def _entries(self) -> Iterator[tuple[str, str, dict[str, Any]]]:
        for dataset, entry in self._datasets.items():
            for label in sorted(entry["algorithms"], key=lambda label: label == ALL_FEATURES):
                yield dataset, label, entry["algorithms"][label]

    def _runs(self) -> Iterator[tuple[str, str, dict[str, Any]]]:
        for dataset, label, entry in self._entries():
            for record in self._records.get(entry["key"], []):
                yield dataset, label, record

    def _searches(self) -> Iterator[tuple[dict[str, Any], dict[str, Any]]]:
        """Yield where each search belongs, and its record."""
        for dataset, label, record in self._runs():
            for fold, search in enumerate(searches_in(record)):
                numbers = dict(zip(self._levels, (record["run"], fold), strict=False))
                yield {"dataset": dataset, "algorithm": label} | numbers, search

    def _mask(self, dataset: str, selected: list[int]) -> np.ndarray:
        return np.isin(np.arange(len(self._datasets[dataset]["features"])), selected)

    def _results(self) -> pd.DataFrame:
        searches: list[dict[str, Any]] = [
            place | each | {"n_selected": len(each["selected"])} for place, each in self._searches()
        ]
        added = INDICATORS if self._has_fronts else ()
        for dataset, entry in self._datasets.items() if self._has_fronts else ():
            own = [row for row in searches if row["dataset"] == dataset and "front" in row]
            is_rival = [row["algorithm"] != ALL_FEATURES for row in own]
            measured = indicators([row["front"] for row in own], is_rival, len(entry["features"]))
            for row, values in zip(own, measured, strict=True):
                row |= values
        numbers = dict.fromkeys([*_OF_A_SEARCH, *added], float)
        means = (
            pd.DataFrame(searches, columns=[*_RUN, *numbers])
            .astype(numbers)
            .groupby(_RUN, sort=False)
            .mean()
        )
        rows = [self._row(*run) for run in self._runs()]
        results = pd.DataFrame(rows, columns=[*_RUN, *MEASURES, *self._metrics, *added])
        results[list(numbers)] = means.to_numpy()
        if swept := self.settings["swept"]:
            results["recipe"] = [row["recipe"] for row in rows]
            results[swept] = pd.DataFrame([row["parameters"] for row in rows], columns=swept)
        kinds = MEASURES | dict.fromkeys(self._metrics, float)
        return results.astype(kinds | (numbers if "fold" in self._levels else {}))

    def _row(self, dataset: str, label: str, record: dict[str, Any]) -> dict[str, Any]:
        entry = self._datasets[dataset]["algorithms"][label]
        return {
            **{name: record.get("metrics", {}).get(key) for name, key in self._metrics.items()},
            "dataset": dataset,
            "algorithm": label,
            "run": record["run"],
            "test_score": record["test_score"],
            "n_features": len(self._datasets[dataset]["features"]),
            "recipe": entry.get("recipe", label),
            "parameters": entry.get("parameters", {}),
        }


def _look_up(entries: dict[str, Any], name: str, kind: str) -> Any:
    if name not in entries:
        raise ValueError(f"The study has no {kind} {name!r}. It has: {', '.join(entries)}.")
    return entries[name]
