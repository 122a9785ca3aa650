"""The folder in which a study keeps its runs.

``runs.jsonl`` gains a line per finished run and never loses one. A line's ``key`` is a hash of
everything that decides its result. ``study.json`` says which key each data set and label stand
for at present, so the runs of a replaced recipe are out of sight until it is asked for again.
A run that gains a front or a metric is written again, and its last line counts.
A line ``{"retired": key}`` voids the earlier lines of a key, once they have proved out of date.
An older store is migrated in memory to be read, and in its folder before it is written to.
"""

import json
import os
import re
import warnings
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from deapfs._core.files import locked, naming, sync_folder
from deapfs._studies.migration import migrated_contents, migrated_record

Contents = dict[str, Any]
Records = dict[tuple[str, int], dict[str, Any]]

_FORMAT, _VERSION = "deapfs study", 2
_RETIRED = re.compile(rb'{"retired":"(\w+)"}')
_FIELDS = {"key", "run", "test_score"}
_OF_A_SEARCH = {"search_score", "fitness", "n_evals", "seconds", "selected", "curve"}


def searches_in(record: dict[str, Any]) -> list[dict[str, Any]]:
    """Return the record of each search: a run's own, or those of its ``folds``."""
    return record.get("folds", [record])


class Store:
    """A study's folder. Reading needs no lock; writing happens inside `writing`."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path).expanduser()
        self._contents = self.path / "study.json"
        self._runs = self.path / "runs.jsonl"

    @contextmanager
    def writing(self) -> Iterator["Store"]:
        if self.path.exists() and not self.path.is_dir():
            raise NotADirectoryError(f"The store must be a folder, but {self.path} is a file.")
        self.path.mkdir(parents=True, exist_ok=True)
        if self.contents() is None and self._runs.exists():
            self._check_orphaned_runs()
        with ExitStack() as stack:
            with naming(self.path):
                if_taken = f"Another study is writing to {self.path}."
                stack.enter_context(locked(self.path / ".lock", if_taken))
                self._end_torn_line()
            self._migrate()
            yield self

    def contents(self) -> Contents | None:
        """Return the table of contents, or None if nothing was stored here yet."""
        if not self._contents.exists():
            return None
        try:
            contents = json.loads(self._contents.read_bytes())
        except ValueError:
            contents = None
        if not isinstance(contents, dict) or contents.get("format") != _FORMAT:
            raise ValueError(f"{self._contents} is damaged, or is not a deapfs study.")
        if contents.get("version") not in range(1, _VERSION + 1):
            raise ValueError(
                f"{self.path} has format version {contents.get('version')}, and this deapfs "
                f"reads up to {_VERSION}. Upgrade deapfs."
            )
        return contents if contents["version"] == _VERSION else migrated_contents(contents)

    def declare(self, asked: Contents) -> None:
        """Enter a study in the table of contents, beside what was run on the same terms."""
        old, datasets = self.contents(), asked["datasets"]
        if old is not None and old["terms"] == asked["terms"]:
            datasets = dict(old["datasets"])
            for name, entry in asked["datasets"].items():
                if name in datasets and datasets[name]["data"] == entry["data"]:
                    earlier = datasets[name]["algorithms"]
                    entry = {**entry, "algorithms": {**earlier, **entry["algorithms"]}}
                datasets[name] = entry
            metrics, fronts = old["metrics"] | asked["metrics"], old["fronts"] or asked["fronts"]
            asked = asked | {"metrics": metrics, "fronts": fronts}
        self._replace_contents(asked | {"datasets": datasets})

    def records(self) -> Records:
        records = self._records_as_written()
        if self._is_old():
            return {run: migrated_record(record) for run, record in records.items()}
        return records

    def _is_old(self) -> bool:
        contents = self.contents()
        return contents is not None and contents["version"] < _VERSION

    def _migrate(self) -> None:
        """Lines are only added, and the version changes last, so a kill at any point is safe."""
        if self._is_old():
            for record in self._records_as_written().values():
                if (migrated := migrated_record(record)) != record:
                    self.append(migrated)
            self._replace_contents(self.contents() or {})

    def _replace_contents(self, contents: Contents) -> None:
        contents = {"format": _FORMAT} | contents | {"version": _VERSION}
        draft = self._contents.with_suffix(".json.new")
        _write(draft, "wb", json.dumps(contents, indent=1) + "\n")
        draft.replace(self._contents)
        sync_folder(self.path)

    def _records_as_written(self) -> Records:
        if not self._runs.exists():
            return {}
        records: Records = {}
        damaged = 0
        with self._runs.open("rb") as lines:
            for line in lines:
                if (record := _parse(line)) is not None:
                    records[record["key"], record["run"]] = record
                elif retired := _RETIRED.fullmatch(line.strip()):
                    _forget([retired[1].decode()], records)
                elif line.endswith(b"}\n"):
                    damaged += 1
        if damaged:
            warnings.warn(f"Skipped {damaged} damaged line(s) of {self._runs}.", stacklevel=4)
        return records

    def append(self, record: dict[str, Any]) -> None:
        _write(self._runs, "ab", json.dumps(record, separators=(",", ":")) + "\n")

    def retire(self, keys: Collection[str], records: Records) -> None:
        """Void the runs of these keys, in the folder and among the `records` read from it."""
        _write(self._runs, "ab", "".join(f'{{"retired":"{key}"}}\n' for key in keys))
        _forget(keys, records)

    def _check_orphaned_runs(self) -> None:
        with self._runs.open("rb") as lines:
            first = lines.readline()
        if first and _parse(first) is None:
            raise ValueError(f"{self._runs} is not a deapfs study's; choose another folder.")

    def _end_torn_line(self) -> None:
        # A kill in mid-write leaves half a line, which must not swallow the next record.
        with self._runs.open("a+b") as file:
            if file.tell():
                file.seek(-1, os.SEEK_END)
                if file.read(1) != b"\n":
                    file.write(b"\n")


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


def _write(path: Path, mode: str, text: str) -> None:
    with naming(path), path.open(mode) as file:
        file.write(text.encode())
        file.flush()
        os.fsync(file.fileno())
