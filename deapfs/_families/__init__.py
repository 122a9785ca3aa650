"""Fast models. Each has a folder, and one entry in `RECOGNISERS`."""

from deapfs._core.task import Task
from deapfs._families.bayes.predictor import recognise_bayes
from deapfs._families.linear.predictor import recognise_linear
from deapfs._families.neighbours.predictor import recognise_neighbours
from deapfs._families.protocol import Predictor, Recogniser, Unsupported

RECOGNISERS: list[Recogniser] = [recognise_neighbours, recognise_linear, recognise_bayes]


def find_predictor(task: Task) -> Predictor:
    """Return the predictor that stands in for the task's estimator, or raise `Unsupported`."""
    for recognise in RECOGNISERS:
        if predictor := recognise(task):
            return predictor
    raise Unsupported("the estimator has no fast path")
