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
    by_line = {number: [cell.strip() for cell in cells] for number, cells in sample[1:3]}
    types, roles = (
        cells + [""] * (len(names) - len(cells))
        for cells in (by_line.get(line + 1, []), by_line.get(line + 2, []))
    )
    flags = [[word for word in cell.split() if not _ANNOTATION.match(word)] for cell in roles]
    if (
        len(types) == len(roles) == len(names)
        # A type with blanks in it lists the labels of a nominal column.
        and all(_TYPE.fullmatch(cell) or " " in cell or not cell for cell in types)
        and all(_ROLE.fullmatch(word) for words in flags for word in words)
        and (any(map(_TYPE.fullmatch, types)) or (any(types) and "class" in roles))
        and any(len(cell) != 1 for cell in roles)  # Rows of one-letter codes are data.
    ):
        return [sample[0], *(row for row in sample if row[0] > line + 2)], [
            Declaration("d" if " " in kind else kind.replace("text", "s")[:1], "".join(words)[:1])
            for kind, words in zip(types, flags, strict=True)
        ]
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
