"""Rules for text that users give us, or that we give to their spreadsheets."""

import re
from typing import Any

_FORMULA = re.compile(r"(?![+-][\d.]*$)(?:\s*[=+\-@]|[\t\r]).", re.DOTALL)
_SIGNED_NUMBER = re.compile(r"[+-]([\d.,]+(e[+-]?\d+)?%?|inf)", re.I)
MAY_BE_GUARDED = re.compile(r"'[=+\-@\s]")
_SCORE_WORDS = {"r2": "R²", "roc_auc": "ROC AUC", "f1": "F1", "neg_": "negated ", "_": " "}


def canonical(name: str) -> str:
    """Spell a name in lower case, with underscores for hyphens."""
    return name.lower().replace("-", "_")


def score_label(scoring: Any) -> str:
    """Name a scorer for a reader."""
    if isinstance(scoring, str):
        for name, label in _SCORE_WORDS.items():
            scoring = scoring.replace(name, label)
        return scoring
    return getattr(scoring, "__name__", "score")


def runs_as_formula(text: str) -> bool:
    """Tell whether a spreadsheet would run this cell of a CSV file. A signed number is safe."""
    return bool(_FORMULA.match(text))


def guarded(text: str) -> str:
    """Put an apostrophe before a formula. One that has some gets one more, to be read back."""
    bare = text.lstrip("'")
    return "'" + text if runs_as_formula(bare) and not _SIGNED_NUMBER.fullmatch(bare) else text


def unguarded(text: str) -> str:
    """Undo `guarded`."""
    return text[1:] if text.startswith("'") and guarded(text[1:]) == text else text
