"""Plots of studies and of single selections. Each takes and returns matplotlib axes."""

from deapfs.plots._attainment import attainment
from deapfs.plots._frequency import frequency
from deapfs.plots._history import FeatureHistory, feature_history
from deapfs.plots._progress import convergence, subset_size
from deapfs.plots._ranks import critical_difference
from deapfs.plots._scores import boxplot, front
from deapfs.plots._selection_report import selection_report
from deapfs.plots._sensitivity import sensitivity
from deapfs.plots._shares import shares

__all__ = [
    "FeatureHistory",
    "attainment",
    "boxplot",
    "convergence",
    "critical_difference",
    "feature_history",
    "frequency",
    "front",
    "selection_report",
    "sensitivity",
    "shares",
    "subset_size",
]
