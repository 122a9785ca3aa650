"""Find the columns that a user names."""

from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from fnmatch import fnmatchcase

from deapfs.datasets._table import quote, some


def find_column(names: Sequence[str], key: str | int, role: str) -> str:
    if not isinstance(key, str):
        if not -len(names) <= key < len(names):
            raise ValueError(f"{role}: there is no column {key} among {len(names)}")
        return names[key]
    for name in (key, " ".join(key.split())):
        if name in names:
            return name
    by_lower_case = {name.lower(): name for name in names}
    close = get_close_matches(key.lower(), by_lower_case, n=1, cutoff=0.75)
    hint = f"Did you mean {quote(by_lower_case[close[0]])}?" if close else f"It has {some(names)}"
    raise ValueError(f"{role}: there is no column {quote(key)}. {hint}")


def find_columns(names: Sequence[str], keys: Iterable[str | int], role: str) -> list[str]:
    """Return the columns that `keys` match, in the table's order."""
    found = match_columns(names, keys, role)
    return [name for name in names if name in found]


def match_columns(names: Sequence[str], keys: Iterable[str | int], role: str) -> dict[str, bool]:
    """Resolve keys, each a column, else a comma-separated list, else a shell-style pattern.

    The result has the columns in the order asked for, and says of each whether it was named
    outright.
    """
    found: dict[str, bool] = {}
    for key in keys:
        if not isinstance(key, str) or key in names or " ".join(key.split()) in names:
            matches = {}
        elif "," in key:
            matches = match_columns(names, map(str.strip, key.split(",")), role)
        else:
            matches = {name: False for name in names if fnmatchcase(name, key)}
        for name, outright in (matches or {find_column(names, key, role): True}).items():
            found[name] = outright or found.get(name, False)
    return found
