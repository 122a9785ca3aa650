"""Feature weights, for the alias ``weigh``: functions of ``(X, y)`` with one number per column.

Any scikit-learn score function, such as ``f_classif``, can be registered in the same way.

A weighting or a guide may declare these keywords, and the search fills them in: ``nominal``, a
boolean for each column; ``continuous``, whether the target is a value and not a class; ``splits``,
the folds if they have groups or an order to respect, and otherwise None; and ``random_state``.
"""

from deapfs._families.general.elimination import elimination
from deapfs._families.general.information import mutual_information, symmetric_uncertainty
from deapfs._families.linear.projection import forward_ridge
from deapfs._families.neighbours.combined import combined_rank
from deapfs._families.neighbours.components import neighbourhood_components
from deapfs.weights._importance import importance
from deapfs.weights._moments import correlation, variance
from deapfs.weights._relief import relieff

__all__ = [
    "combined_rank",
    "correlation",
    "elimination",
    "forward_ridge",
    "importance",
    "mutual_information",
    "neighbourhood_components",
    "relieff",
    "symmetric_uncertainty",
    "variance",
]
