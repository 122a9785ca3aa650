"""Find the columns that a user names."""

from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from fnmatch import fnmatchcase
from unicodedata import normalize

from deapfs.datasets._table import quote, some


def find_column(names: Sequence[str], key: str | int, role: str) -> str:
    if not isinstance(key, str):
        if not -len(names) <= key < len(names):
            raise ValueError(f"{role}: there is no column {key} among {len(names)}")
        return names[key]
    if found := key if key in names else {as_seen(name): name for name in names}.get(as_seen(key)):
        return found
    close = near_name(key, names)
    hint = f"Did you mean {quote(close)}?" if close else f"It has {some(names)}"
    raise ValueError(f"{role}: there is no column {quote(key)}. {hint}")


def as_seen(text: str) -> str:
    """Even out what the eye cannot tell apart: runs of blanks, and how an accent is stored."""
    return normalize("NFC", " ".join(text.split()))


def near_name(key: str, names: Iterable[str]) -> str | None:
    by_lower_case = {name.lower(): name for name in names}
    close = get_close_matches(key.lower(), by_lower_case, n=1, cutoff=0.7)
    return by_lower_case[close[0]] if close else None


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
