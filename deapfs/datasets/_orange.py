"""Orange's headers, which give each column a type and a role.

They are three lines (names, types, roles), or one line of names such as ``cD#kind``.
"""

import re
from dataclasses import dataclass

from deapfs.datasets._table import RawTable, Row, some, warn

_TYPE = re.compile(r"d|discrete|c|continuous|n|numeric|s|string|text|t|time")
_ROLE = re.compile(r"c|class|m|meta|i|ignore|w|weight")
_ANNOTATION = re.compile(r"\S+=\S*")
_PREFIXED = re.compile(r"([cmiw][CDST]|[CDST][cmiw]|[cmiwCDST])#(.+)")


@dataclass(frozen=True)
class Declaration:
    """The initials of a column's type and role, or empty strings."""

    type: str
    role: str


def without_orange_header(sample: list[Row]) -> tuple[list[Row], list[Declaration]]:
    """Return the rows under a plain header, and what Orange's declared, if it is one."""
    line, names = sample[0]
    if len(sample) > 2:
        types, roles = (
            [cell.strip() for cell in cells] + [""] * (len(names) - len(cells))
            for _, cells in sample[1:3]
        )
        if declarations := _declarations(types, roles, len(names)):
            return [sample[0], *sample[3:]], declarations
        # A line without any role is blank, and so is not among the rows.
        has_gap = sample[2][0] - sample[1][0] > sample[1][0] - line
        if has_gap and (declarations := _declarations(types, [""] * len(names), len(names))):
            return [sample[0], *sample[2:]], declarations
    prefixed = [_PREFIXED.fullmatch(name.strip()) for name in names]
    if 2 * sum(map(bool, prefixed)) <= len(names) and not any(
        match and len(match[1]) == 2 for match in prefixed
    ):
        return sample, []
    plain = [match[2] if match else name for match, name in zip(prefixed, names, strict=True)]
    prefixes = [match[1] if match else "" for match in prefixed]
    return [(line, plain), *sample[1:]], [
        Declaration(prefix.strip("cmiw").lower(), prefix.strip("CDST")) for prefix in prefixes
    ]


def _declarations(types: list[str], roles: list[str], width: int) -> list[Declaration]:
    flags = [[word for word in cell.split() if not _ANNOTATION.match(word)] for cell in roles]
    # Any other type lists the labels of a nominal column, with blanks between them.
    named = [bool(_TYPE.fullmatch(cell)) for cell in types]
    are_types = any(named) and all(
        is_named or " " in cell or not cell for cell, is_named in zip(types, named, strict=True)
    )
    if not (
        len(types) == len(roles) == width
        and all(_ROLE.fullmatch(word) for words in flags for word in words)
        and (are_types or "class" in roles)
        and any(len(cell) != 1 for cell in roles)  # Rows of one-letter codes are data.
    ):
        return []
    return [
        Declaration(
            cell.replace("text", "s")[:1] if is_named or not cell else "d", "".join(words)[:1]
        )
        for cell, is_named, words in zip(types, named, flags, strict=True)
    ]


def declare(table: RawTable, declarations: list[Declaration]) -> None:
    """Give each column of `table` its declared type and role."""
    declared = dict(zip(table.columns, declarations, strict=True))
    for name, column in declared.items():
        if column.type in ("d", "s"):
            table.nominal.add(name)
        if column.role == "c":
            table.targets.append(name)
        elif column.role or column.type == "s":
            table.not_features.add(name)
    if weights := [name for name, column in declared.items() if column.role == "w"]:
        warn(f"the row weights in {some(weights)} are not used")
