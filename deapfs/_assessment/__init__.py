"""What a selection is worth on rows that took no part in it."""

from deapfs._assessment.assessing import assess
from deapfs._assessment.report import Assessment

__all__ = ["Assessment", "assess"]
