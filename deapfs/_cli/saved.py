"""The JSON file in which ``select --save`` keeps a selection for ``deapfs apply``."""

import json
from dataclasses import asdict, dataclass, fields
from importlib.metadata import version
from pathlib import Path
from typing import Any

from deapfs._cli.output import replacing

_FORMAT, _VERSION = "deapfs-selection", 1
_RECORDED = ("dataset", "task", "algorithm", "estimator", "scoring", "positive", "seed", "score")


@dataclass(frozen=True)
class Selection:
    """What it takes to reduce another table. The fields are keys of the file."""

    selected: list[str]
    targets: list[str]
    groups: list[str]
    nominal: list[str]
    n_nameless_columns: int

    def save(self, path: Path, result: dict[str, Any]) -> None:
        origin = {key: result[key] for key in _RECORDED} | {"deapfs": version("deapfs")}
        content = {"format": _FORMAT, "version": _VERSION, **asdict(self), "origin": origin}
        with replacing(path) as draft:
            draft.write_text(json.dumps(content, indent=2, ensure_ascii=False) + "\n", "utf-8")

    @classmethod
    def read(cls, path: Path) -> "Selection":
        refusal = f"{path} is not a selection written by deapfs select --save"
        try:
            content = json.loads(path.read_bytes())
        except (ValueError, RecursionError) as error:
            raise ValueError(f"{refusal} ({error})") from None
        if not isinstance(content, dict) or content.get("format") != _FORMAT:
            raise ValueError(refusal)
        if content.get("version") != _VERSION:
            raise ValueError(
                f"{path} has format version {content.get('version')!r}, and this deapfs reads "
                f"version {_VERSION}; upgrade deapfs"
            )
        for field in fields(cls):
            value = content.get(field.name)
            is_names = isinstance(value, list) and all(isinstance(name, str) for name in value)
            if not (isinstance(value, int) if field.type is int else is_names):
                raise ValueError(f"{path}: {field.name!r} is missing or of the wrong type")
        if not content["selected"]:
            raise ValueError(f"{path} selects no column")
        return cls(**{field.name: content[field.name] for field in fields(cls)})
