"""Feature weights, for the alias ``weigh``: functions of ``(X, y)`` with one number per column.

Any scikit-learn score function, such as ``f_classif``, can be registered in the same way.

A weighting or a guide may declare these keywords, and the search fills them in: ``nominal``, a
boolean for each column; ``continuous``, whether the target is a value and not a class; ``splits``,
the folds if they have groups or an order to respect, and otherwise None; ``row_weights``, the
sample weights times the class weights of the model or the scorer; and ``random_state``.
"""

from deapfs._families.general.elimination import elimination
from deapfs._families.general.f_score import f_score
from deapfs._families.general.information import mutual_information, symmetric_uncertainty
from deapfs._families.linear.projection import backward_ridge, forward_ridge
from deapfs._families.neighbours.combined import combined_rank
from deapfs._families.neighbours.components import neighbourhood_components
from deapfs._families.trees.boosting import boosted_elimination
from deapfs.weights._importance import importance
from deapfs.weights._moments import correlation, variance
from deapfs.weights._relief import relieff

__all__ = [
    "backward_ridge",
    "boosted_elimination",
    "combined_rank",
    "correlation",
    "elimination",
    "f_score",
    "forward_ridge",
    "importance",
    "mutual_information",
    "neighbourhood_components",
    "relieff",
    "symmetric_uncertainty",
    "variance",
]
