"""The folder in which a study keeps its runs.

``runs.jsonl`` gains a line per finished run and never loses one. A line's ``key`` is a hash of
everything that decides its result. ``study.json`` says which key each data set and label stand
for at present, so the runs of a replaced recipe are out of sight until it is asked for again.
A run that gains a front or a metric is written again, and its last line counts.
A line ``{"retired": key}`` voids the earlier lines of a key, once they have proved out of date.
An older store is migrated as it is read. Its lines stay as they are, and its version rises when
it is written to.
"""

import json
import os
import re
import warnings
from collections.abc import Collection
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

import numpy as np

from deapfs._core.files import locked, naming, read_versioned, replacing
from deapfs._studies.curves import GUIDED

Contents = dict[str, Any]
Records = dict[tuple[str, int], dict[str, Any]]

_FORMAT, _VERSION = "deapfs study", 2
_RETIRED = re.compile(rb'{"retired":"(\w+)"}')
_FIELDS = {"key", "run", "test_score"}
_OF_A_SEARCH = {"search_score", "fitness", "n_evals", "seconds", "selected", "curve"}


def searches_in(record: dict[str, Any]) -> list[dict[str, Any]]:
    """Return the record of each search: a run's own, or those of its ``folds``."""
    return record.get("folds", [record])


def reserved(folder: Path) -> AbstractContextManager[None]:
    """Make the folder, and keep other studies out of it for the length of a block."""
    if folder.exists() and not folder.is_dir():
        raise NotADirectoryError(f"The store must be a folder, but {folder} is a file.")
    folder.mkdir(parents=True, exist_ok=True)
    return locked(folder / ".lock", f"Another study is writing to {folder}.")


class Store:
    """A study's folder. Reading needs no lock; writing happens while it is `reserved`."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path).expanduser()
        self._contents = self.path / "study.json"
        self._runs = self.path / "runs.jsonl"

    def contents(self) -> Contents | None:
        """Return the table of contents, or None if nothing was stored here yet."""
        if not self._contents.exists():
            return None
        refusal = "is damaged, or is not a deapfs study"
        contents = read_versioned(self._contents, _FORMAT, _VERSION, refusal)
        return {"metrics": {}, "fronts": False} | contents  # The first release had neither.

    def declare(self, asked: Contents) -> None:
        """Enter a study in the table of contents, beside what was run on the same terms."""
        old, datasets = self.contents(), asked["datasets"]
        with naming(self._runs), self._runs.open("a+b") as file:
            file.seek(0)
            if old is None and (first := file.readline()) and _parse(first) is None:
                raise ValueError(f"{self._runs} is not a deapfs study's; choose another folder.")
            # A kill in mid-write leaves half a line, which must not swallow the next record.
            file.seek(max(0, file.seek(0, os.SEEK_END) - 1))
            if file.read() not in (b"", b"\n"):
                file.write(b"\n")
        if old is not None and old["terms"] == asked["terms"]:
            datasets = dict(old["datasets"])
            for name, entry in asked["datasets"].items():
                if name in datasets and datasets[name]["data"] == entry["data"]:
                    earlier = datasets[name]["algorithms"]
                    entry = {**entry, "algorithms": {**earlier, **entry["algorithms"]}}
                datasets[name] = entry
            metrics, fronts = old["metrics"] | asked["metrics"], old["fronts"] or asked["fronts"]
            asked = asked | {"metrics": metrics, "fronts": fronts}
        contents = {"format": _FORMAT, "version": _VERSION} | asked | {"datasets": datasets}
        with replacing(self._contents) as draft:
            draft.write_text(json.dumps(contents, indent=1) + "\n", "utf-8")

    def records(self) -> Records:
        if not self._runs.exists():
            return {}
        records: Records = {}
        damaged = 0
        with self._runs.open("rb") as lines:
            for line in lines:
                if (record := _parse(line)) is not None:
                    records[record["key"], record["run"]] = _migrated(record)
                elif retired := _RETIRED.fullmatch(line.strip()):
                    _forget([retired[1].decode()], records)
                elif line.endswith(b"}\n"):
                    damaged += 1
        if damaged:
            warnings.warn(f"Skipped {damaged} damaged line(s) of {self._runs}.", stacklevel=3)
        return records

    def append(self, record: dict[str, Any]) -> None:
        with naming(self._runs), self._runs.open("ab") as file:
            file.write(json.dumps(record, separators=(",", ":")).encode() + b"\n")
            file.flush()
            os.fsync(file.fileno())

    def retire(self, keys: Collection[str], records: Records) -> None:
        """Void the runs of these keys, in the folder and among the `records` read from it."""
        for key in keys:
            self.append({"retired": key})
        _forget(keys, records)


def _forget(keys: Collection[str], records: Records) -> None:
    for run in [run for run in records if run[0] in keys]:
        del records[run]


def _parse(line: bytes) -> dict[str, Any] | None:
    try:
        record = json.loads(line)
    except ValueError:
        return None
    if not (isinstance(record, dict) and record.keys() >= _FIELDS):
        return None
    return record if all(each.keys() >= _OF_A_SEARCH for each in searches_in(record)) else None


def _migrated(record: dict[str, Any]) -> dict[str, Any]:
    """The first release, which logged no diversity, kept a guide's values as the model's."""
    curve = record.get("curve")
    if not curve or "diversity" in curve or (last := curve.get("best_score", [None])[-1]) is None:
        return record
    if np.isclose(last, record["search_score"], rtol=1e-6, atol=0):
        return record
    return record | {"curve": {GUIDED.get(name, name): values for name, values in curve.items()}}
