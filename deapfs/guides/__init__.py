"""Measures for the alias ``guide``, which stands in for the score during a search.

A guide is a function of ``(X, y)``, a subset's columns and the target, that returns one number to
maximise. That number enters the weighted sum as it is, so it should be on a scale like that of
accuracy or R2. A guide may declare the keywords ``splits``, ``nominal``, ``continuous`` and
``random_state``. If it declares ``estimator`` or ``scoring`` with no default, it gets the
selector's.

Ours are prepared once for a search, and then score whole batches. Behind a decorator they are
asked about one subset at a time, and give the same values.
"""

from deapfs._families.general.elimination import elimination_curve
from deapfs._families.linear.guide import logistic_score
from deapfs._families.linear.projection import ridge_projection
from deapfs._families.neighbours.smooth import smooth_score
from deapfs._families.trees.boosting import boosted_score

__all__ = [
    "boosted_score",
    "elimination_curve",
    "logistic_score",
    "ridge_projection",
    "smooth_score",
]
