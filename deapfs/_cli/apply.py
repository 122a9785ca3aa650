"""``deapfs apply``."""

import warnings
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from deapfs._cli.reading import layout_options

if TYPE_CHECKING:
    from deapfs._cli.saved import Selection
    from deapfs.datasets._table import Options, RawTable


@click.command()
@click.argument("saved", metavar="SELECTION", type=click.Path(path_type=Path))
@click.argument("source", metavar="DATA")
@click.option(
    "--output",
    required=True,
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="The reduced table: .csv, .tsv, .xlsx or .parquet.",
)
@click.option(
    "--carry", multiple=True, metavar="COLUMNS", help="Copy these too, such as an identifier."
)
@layout_options
def apply(saved: Path, source: str, output: Path, carry: tuple[str, ...], **layout: Any) -> None:
    """Reduce a table to the features that select --save wrote to SELECTION.

    DATA may have its columns in any order, and need not have the target.
    """
    from deapfs._cli.drift import warn_of_drift
    from deapfs._cli.output import check_destinations, is_text, write_table
    from deapfs._cli.reading import input_files
    from deapfs._cli.saved import Selection
    from deapfs.datasets._columns import find_columns
    from deapfs.datasets._load import read_source
    from deapfs.datasets._table import errors_in
    from deapfs.datasets._written import tidied

    check_destinations({"--output": output}, [saved, *input_files([source], layout)])
    as_text = is_text(output)
    selection = Selection.read(saved)
    expected = (*selection.selected, *(["f1"] if "f1" in selection.targets else []))
    read = read_source(source, expected=expected, keeps_rows=True, **layout)
    saved_names = [*selection.groups, *selection.selected, *selection.targets]
    with errors_in(read.place):
        table = _spelt_as(saved_names, _with_saved_places(read.table, selection))
        _check_columns(table, selection.selected, saved_names)
        carried = find_columns(list(table.columns), carry, "--carry")
        carried = [name for name in carried if name not in saved_names]
        present = [name for name in saved_names if name in table.columns]
        numeric = [name for name in present if name not in selection.nominal]
        options = _with_decimal_mark(table, numeric, selection.nominal, read.options)
        for name, column in tidied(
            table, selection.selected, options, numeric, as_text=True
        ).items():
            warn_of_drift(column, name in selection.nominal, selection.columns.get(name, {}))
        reduced = tidied(
            table, carried + present, options, numeric, as_text=as_text, identifiers=carried
        )
    write_table(reduced, output)
    click.echo(f"Wrote {len(reduced):,} rows and {reduced.shape[1]:,} columns to {output}")


def _with_decimal_mark(
    table: "RawTable", numeric: list[str], nominal: list[str], options: "Options"
) -> "Options":
    """Where the selected columns leave the mark in doubt, the others show it, as in a search."""
    import pyarrow as pa

    from deapfs.datasets._cells import with_decimal_mark

    texts = [name for name, cells in table.columns.items() if isinstance(cells, pa.Array)]
    try:
        return with_decimal_mark(table, [name for name in numeric if name in texts], options)
    except ValueError:
        return with_decimal_mark(table, [name for name in texts if name not in nominal], options)


def _spelt_as(names: list[str], table: "RawTable") -> "RawTable":
    from deapfs.datasets._columns import as_seen

    absent = {as_seen(name): name for name in names if name not in table.columns}
    columns = {absent.get(as_seen(name), name): cells for name, cells in table.columns.items()}
    return replace(table, columns=columns)


def _with_saved_places(table: "RawTable", selection: "Selection") -> "RawTable":
    """Make columns that are called by their place or index mean what they did in the search."""
    import numpy as np

    if table.omits_zero_columns:
        absent = [name for name in selection.selected if name[:1] == "f" and name[1:].isdigit()]
        return replace(
            table, columns=dict.fromkeys(absent, np.zeros(table.n_rows, int)) | table.columns
        )
    n_then, n_now = selection.n_nameless_columns, table.n_nameless
    if not n_then or n_now in (0, n_then):
        return table
    unlabelled = [f"f{n}" for n in range(1, n_then + 1) if f"f{n}" not in selection.targets]
    if n_now != len(unlabelled):
        raise ValueError(
            f"its columns have no names, so they go by their place, but it has {n_now} where "
            f"the selection was made from {n_then}"
        )
    warnings.warn(
        f"the table has {n_now} columns without names, not {n_then}; it was taken to lack the "
        "target and nothing else",
        stacklevel=2,
    )
    names = [*unlabelled, *list(table.columns)[n_now:]]
    return replace(table, columns=dict(zip(names, table.columns.values(), strict=True)))


def _check_columns(table: "RawTable", selected: list[str], saved_names: list[str]) -> None:
    from deapfs.datasets._columns import near_name
    from deapfs.datasets._table import quote, some

    if absent := [name for name in selected if name not in table.columns]:
        others = [name for name in table.columns if name not in saved_names]
        hints = [
            f"Is {quote(name)} now called {quote(close)}?"
            for name in absent[:5]
            if (close := near_name(name, others))
        ]
        raise ValueError(
            f"it lacks {len(absent)} of the selected columns: {', '.join(map(quote, absent))}. "
            + (" ".join(hints) or f"It has {some(table.columns)}")
        )
