"""Nearest neighbours: scikit-learn's, and the default model."""

from deapfs._families.family import Family
from deapfs._families.neighbours.combined import combined_rank
from deapfs._families.neighbours.predictor import MODELS, NeighbourPredictor
from deapfs._families.neighbours.smooth import smooth_guide

FAMILY = Family(
    matches=lambda view: type(view.model) in MODELS,
    predictor=NeighbourPredictor,
    rankings=(combined_rank,),
    guide=smooth_guide,
)
