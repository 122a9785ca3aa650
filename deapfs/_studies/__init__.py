"""Studies: many algorithms on many data sets, under one protocol."""

from deapfs._studies.comparison import compare
from deapfs._studies.study import Study
from deapfs._studies.tuning import tune

__all__ = ["Study", "compare", "tune"]
