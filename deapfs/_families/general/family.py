"""What the family matches, and what it offers."""

from deapfs._families.family import Family
from deapfs._families.linear.projection import forward_ridge
from deapfs._families.trees.boosting import boosted_elimination, boosted_score

FAMILY = Family(
    matches=lambda view: True,
    rankings=(boosted_elimination, forward_ridge),
    guide=lambda task: boosted_score,
)
