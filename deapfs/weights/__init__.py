"""Feature weights, for the alias ``weigh``: functions of ``(X, y)`` with one number per column.

Any scikit-learn score function, such as ``f_classif``, can be registered in the same way.
"""

from deapfs.weights._combined import combined_rank
from deapfs.weights._importance import importance
from deapfs.weights._information import mutual_information
from deapfs.weights._neighbourhood import neighbourhood_components
from deapfs.weights._relief import relieff

__all__ = [
    "combined_rank",
    "importance",
    "mutual_information",
    "neighbourhood_components",
    "relieff",
]
