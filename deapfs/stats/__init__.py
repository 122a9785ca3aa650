"""Summaries, rank tests, stability and table export.

``results`` is always one of three things:

- a `deapfs.Study`;
- a tidy data frame with a row per run, the column ``algorithm``, the measure and, optionally,
  ``dataset`` and ``run``;
- a wide data frame with a column of numbers per algorithm, whose rows are paired.

``measure`` names a column. Greater is better, except for ``n_selected``, ``cost``, ``n_evals``,
``n_fits``, ``seconds``, ``cpu_seconds``, ``search_igd`` and ``test_igd``; ``greater_is_better``
overrides that. ``all features`` has no hypervolume, and is left out of that measure.
"""

from deapfs.stats._export import export
from deapfs.stats._friedman import friedman
from deapfs.stats._pairwise import pairwise, win_draw_loss
from deapfs.stats._stability import selection_frequency, stability
from deapfs.stats._summary import summary
from deapfs.stats._table import table

__all__ = [
    "export",
    "friedman",
    "pairwise",
    "selection_frequency",
    "stability",
    "summary",
    "table",
    "win_draw_loss",
]
