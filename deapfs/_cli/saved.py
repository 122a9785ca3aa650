"""The JSON file in which ``select --save`` keeps a selection for ``deapfs apply``."""

import json
from dataclasses import asdict, dataclass, field
from importlib.metadata import version
from pathlib import Path
from typing import Any

from deapfs._cli.drift import Summary, is_summary
from deapfs._core.files import read_versioned, replacing

_FORMAT, _VERSION = "deapfs-selection", 2
_RECORDED = ("dataset", "task", "algorithm", "estimator", "scoring", "positive", "seed", "score")


@dataclass(frozen=True)
class Selection:
    """What it takes to reduce another table. The fields are keys of the file."""

    selected: list[str]
    targets: list[str]
    groups: list[str]
    nominal: list[str]
    n_nameless_columns: int
    columns: dict[str, Summary] = field(default_factory=dict)

    def save(self, path: Path, result: dict[str, Any]) -> None:
        origin = {key: result[key] for key in _RECORDED} | {"deapfs": version("deapfs")}
        content = {"format": _FORMAT, "version": _VERSION, **asdict(self), "origin": origin}
        with replacing(path) as draft:
            draft.write_text(json.dumps(content, indent=2, ensure_ascii=False) + "\n", "utf-8")

    @classmethod
    def read(cls, path: Path) -> "Selection":
        refusal = "is not a selection written by deapfs select --save"
        content = read_versioned(path, _FORMAT, _VERSION, refusal)
        if content["version"] == 1:
            content["columns"] = {}
        for key, is_valid in _CHECKS.items():
            if not is_valid(content.get(key)):
                raise ValueError(f"{path}: {key!r} is missing or of the wrong type")
        if not content["selected"]:
            raise ValueError(f"{path} selects no column")
        return cls(**{key: content[key] for key in _CHECKS})


def _are_names(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(name, str) for name in value)


_CHECKS = dict.fromkeys(["selected", "targets", "groups", "nominal"], _are_names) | {
    "n_nameless_columns": lambda value: isinstance(value, int),
    "columns": lambda value: isinstance(value, dict) and all(map(is_summary, value.values())),
}
