"""Measures for the alias ``guide``, which stands in for the score during a search.

A guide is a function of ``(X, y)``, a subset's columns and the target, that returns one number to
maximise. That number enters the weighted sum as it is, so it should be on a scale like that of
accuracy or R2. A guide may declare the keywords ``splits``, ``nominal``, ``continuous`` and
``random_state``. If it declares ``estimator`` or ``scoring`` with no default, it gets the
selector's.

`ridge_projection` and `elimination_curve` are called once, on all the columns, and return the
function that judges subsets. They are registered in the same way.
"""

from deapfs.guides._logistic import logistic_score
from deapfs.guides._paths import elimination_curve, ridge_projection
from deapfs.guides._smooth import smooth_score

__all__ = ["elimination_curve", "logistic_score", "ridge_projection", "smooth_score"]
