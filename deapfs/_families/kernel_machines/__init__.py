"""Models with an RBF kernel. They like the columns that nearest neighbours like."""

from deapfs._families.family import Family
from deapfs._families.neighbours.combined import combined_rank
from deapfs._families.neighbours.smooth import smooth_guide

FAMILY = Family(
    matches=lambda view: getattr(view.model, "kernel", None) == "rbf",
    rankings=(combined_rank,),
    guide=smooth_guide,
    most_rows=10_000,  # Their time grows with the square of the rows, or faster.
)
