"""Any other model: nothing is known of it but what its fits show."""

from deapfs._families.family import Family
from deapfs._families.general.elimination import elimination, elimination_curve

FAMILY = Family(
    matches=lambda view: True, rankings=(elimination,), guide=lambda task: elimination_curve
)
