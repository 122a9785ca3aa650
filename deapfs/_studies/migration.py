"""From a store of format version 1 to today's. Doing it twice changes nothing."""

from typing import Any

import numpy as np

from deapfs._studies.curves import GUIDED


def migrated_contents(contents: dict[str, Any]) -> dict[str, Any]:
    return {"metrics": {}, "fronts": False} | contents


def migrated_record(record: dict[str, Any]) -> dict[str, Any]:
    """The first release kept a guide's values in a curve as if they were the model's."""
    curve = record.get("curve")
    if not curve or "diversity" in curve or (last := curve.get("best_score", [None])[-1]) is None:
        return record
    if np.isclose(last, record["search_score"], rtol=1e-6, atol=0):
        return record
    return record | {"curve": {GUIDED.get(name, name): values for name, values in curve.items()}}
