"""Gaussian naive Bayes."""

from sklearn.naive_bayes import GaussianNB

from deapfs._families.bayes.predictor import BayesPredictor
from deapfs._families.family import Family
from deapfs._families.general.information import mutual_information

FAMILY = Family(
    matches=lambda view: type(view.model) is GaussianNB,
    predictor=BayesPredictor,
    rankings=(mutual_information,),
)
