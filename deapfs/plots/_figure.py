"""The figure that a plot makes when it is given no axes."""

from typing import Any

from matplotlib import rc_context
from matplotlib.backends.backend_pdf import PdfPages
from matplotlib.figure import Figure

_TRUETYPE: Any = {"pdf.fonttype": 42, "ps.fonttype": 42}


class PaperFigure(Figure):
    """A figure that is saved with TrueType fonts, since publishers refuse Type 3 ones."""

    def savefig(self, fname: Any, **options: Any) -> None:
        # PdfPages embeds its fonts later, by the global setting, which its pages must match.
        with rc_context({} if isinstance(fname, PdfPages) else _TRUETYPE):
            super().savefig(fname, **options)
