"""An assessment in plain words, for the terminal, the notebook and the report alike."""

import html
import math
import textwrap
from typing import Any

import numpy as np
import pandas as pd

LINE_WIDTH = 88
_MOST_FREQUENT = 12
# Nogueira, Sechidis and Brown (2018) take these limits from Fleiss's kappa.
_STABLE, _UNSTABLE = 0.75, 0.4
_LOPSIDED = 0.75
_UNSEEN = {
    "later": "later rows",
    "groups": "groups that it never saw",
    "blocks": "blocks of rows that it never saw",
    "rows": "rows that it never saw",
}
_MEANINGS = {
    "accuracy": "Accuracy is the share of rows that are predicted rightly.",
    "balanced accuracy": "Balanced accuracy is the share predicted rightly, averaged over classes.",
    "R²": "R² is 1 for perfect predictions, and 0 for always guessing the mean.",
    "ROC AUC": "The ROC AUC is 1 if the two classes are ranked perfectly, and 0.5 by chance.",
}


class Words:
    def __init__(self, assessment: Any) -> None:
        self.of, self.n_folds = assessment, len(assessment.splits)
        size = 1.0 if assessment._scale == 1 else abs(assessment.score) or assessment._scale
        width = assessment.gain_interval[1] - assessment.gain_interval[0]
        self.decimals = max(0, 3 - math.floor(math.log10(size)))
        if width > 0:
            self.decimals = min(max(self.decimals, -math.floor(math.log10(width / 2))), 12)

    def number(self, value: float, sign: str = "") -> str:
        return f"{value:{sign}z,.{self.decimals}f}" if math.isfinite(value) else "unknown"

    def span(self, interval: tuple[float, float], sign: str = "") -> str:
        low, high = (self.number(end, sign) for end in interval)
        return f"{low} to {high}" if np.isfinite(interval).all() else "unknown"

    @property
    def lead(self) -> list[str]:
        """The paragraphs to read first: reasons for doubt, and then the verdict."""
        doubts = [doubt.text for doubt in self.of._doubts]
        return [*doubts, *filter(None, [self._caution()]), self._verdict()]

    def _verdict(self) -> str:
        name, (low, high) = self.of.scoring, self.of.gain_interval
        if any(doubt.spoils for doubt in self.of._doubts):
            return "Until that is settled, the data cannot tell what the selection is worth."
        if self.of.verdict in ("better", "worse"):
            change = f"{'rises' if low > 0 else 'falls'} by {self.number(abs(self.of.gain))}"
            return f"The selection is {self.of.verdict} than all features: {name} {change}."
        if self.of.supports.to_numpy().all():
            return "The selection is as good as all features: every repeat kept them all."
        if self.of.verdict == "as good":
            return (
                f"The selection is as good as all features: if {name} falls, it is by no more "
                f"than {self.number(-low)}."
            )
        unclear = "The data cannot tell how the selection compares with all features"
        if math.isnan(low):
            return f"{unclear}: there are too few rows or folds for an interval."
        return f"{unclear}: {name} may fall by {self.number(-low)} or rise by {self.number(high)}."

    def _caution(self) -> str:
        of = self.of
        if not min(of.score, of.interval[0]) <= of.constant_score:
            return ""
        caution = (
            f"The selection {'is' if of.score <= of.constant_score else 'may be'} no better than a "
            f"constant guess, which uses no feature and scores {self.number(of.constant_score)}."
        )
        if of.scoring == "accuracy" and of.constant_score >= _LOPSIDED:
            caution += (
                " Accuracy hardly counts a rare class: set scoring (--scoring) to "
                "balanced_accuracy or, for two classes, to roc_auc or average_precision."
            )
        return caution

    @property
    def meaning(self) -> str:
        if self.of.scoring.startswith("negated"):
            return "The score is an error with its sign reversed, so nearer to 0 is better."
        return _MEANINGS.get(self.of.scoring, "A higher score is better.")

    @property
    def method(self) -> str:
        is_spoilt = any(doubt.spoils for doubt in self.of._doubts)
        tested = "the rows that each repeat left out" if is_spoilt else _UNSEEN[self.of._manner]
        times = "once" if self.n_folds == 1 else f"{self.n_folds} times"
        return f"The whole selection was repeated {times}, and tested on {tested}."

    @property
    def stability(self) -> str:
        index = self.of.stability
        if math.isnan(index):
            return ""
        if index > _STABLE:
            meaning = "the repeats chose much the same features"
        elif index >= _UNSTABLE:
            meaning = "the repeats agreed on part of their features"
        else:
            meaning = "the repeats differed much in their features, or in their number"
        return f"Stability is {index:z.2f}, where 1 is the most: {meaning}."

    @property
    def scores(self) -> list[list[str]]:
        """A table, with its headings as the first row."""
        of = self.of
        return [
            [f"Held-out {of.scoring}", "", "95% interval"],
            ["selected features", self.number(of.score), self.span(of.interval)],
            ["all features", self.number(of.all_features_score), ""],
            ["gain", self.number(of.gain, "+"), self.span(of.gain_interval, "+")],
        ]

    def features(self, table: pd.DataFrame) -> list[list[str]]:
        """Word the result of `Assessment.features`, leaving out the columns that are empty."""
        columns = [
            ["feature", *table.index],
            ["recurs", *(f"{round(s * self.n_folds)}/{self.n_folds}" for s in table["frequency"])],
            ["lost without", *map(self._loss, table["lost_without"])],
            ["q-value", *map(_q_value, table["q_value"])],
            ["near-substitutes left out", *map(", ".join, table["substitutes"])],
        ]
        columns = columns[:2] + [column for column in columns[2:] if any(column[1:])]
        return [list(row) for row in zip(*columns, strict=True)]

    def _loss(self, value: float) -> str:
        return "" if math.isnan(value) else self.number(value)

    def _frequent(self) -> list[list[str]]:
        frequent = self.of.frequency.head(_MOST_FREQUENT)
        return self.features(self.of.features(frequent.index[frequent > 0]))

    def _sizes(self) -> str:
        sizes = self.of.supports.to_numpy().sum(axis=1)
        span = f"{sizes.min():,}" + (f" to {sizes.max():,}" if np.ptp(sizes) else "")
        return f"The repeats selected {span} of {self.of.supports.shape[1]:,} features."

    def as_text(self) -> str:
        blocks = [
            *map(filled, self.lead),
            aligned(self.scores),
            filled(self.method, self._sizes(), self.stability),
            aligned(self._frequent()),
        ]
        return "\n\n".join(blocks)

    def as_html(self) -> str:
        lead = "".join(f"<p><strong>{html.escape(each)}</strong></p>" for each in self.lead)
        notes = " ".join([self.method, self._sizes()])
        return (
            f"{lead}{_html_table(self.scores)}"
            f"<p>{notes} {self.stability}</p>{_html_table(self._frequent())}"
        )


def _q_value(value: float) -> str:
    return "" if math.isnan(value) else "<0.001" if value < 0.001 else f"{value:.3f}"


def filled(*sentences: str) -> str:
    return textwrap.fill(" ".join(filter(None, sentences)), LINE_WIDTH, break_on_hyphens=False)


def aligned(rows: list[list[str]]) -> str:
    """Lay out a table for a terminal. Numbers stand to the right."""
    cells = [[cell if cell.isprintable() else repr(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    sides = ["<" if heading.startswith(("near", "95%")) else ">" for heading in rows[0]]
    sides[0] = "<"
    padded = [zip(row, sides, widths, strict=True) for row in cells]
    return "\n".join(
        "".join(f"  {cell:{side}{width}}" for cell, side, width in row).rstrip() for row in padded
    )


def _html_table(rows: list[list[str]]) -> str:
    table = pd.DataFrame(rows[1:], columns=rows[0])
    # A notebook takes text between dollar signs for a formula, unless the page says otherwise.
    with pd.option_context("display.max_colwidth", None):
        return table.to_html(index=False, border=0, classes="tex2jax_ignore mathjax_ignore")
