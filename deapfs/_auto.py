"""What ``algorithm="auto"`` means for a task. It depends on shape, model and scorer alone."""

from deap.base import Toolbox

from deapfs._core.task import Task
from deapfs._models.knn.predictor import resembles_default_model
from deapfs._scoring.cross_validation import scoring_name
from deapfs.algorithms import guided_annealing, guided_front
from deapfs.guides import smooth_score
from deapfs.weights import mutual_information

_FEW_ROWS, _MANY_COLUMNS_PER_ROW = 150, 5
_SHARP_FOCUS = 3.0

_BY_ROW = ("accuracy", "r2", "neg_mean_squared_error", "neg_root_mean_squared_error")
_BY_CLASS = ("balanced_accuracy", "f1", "f1_macro", "matthews_corrcoef")


def recommend(task: Task, objectives: tuple[str, ...] = ()) -> Toolbox:
    recipe = guided_front if objectives else guided_annealing
    n_rows, n_columns = task.table.values.shape
    # Among so many columns, learned weights and wide moves find only chance patterns.
    is_scarce = n_rows < _FEW_ROWS and n_columns > _MANY_COLUMNS_PER_ROW * n_rows
    toolbox = recipe(focus=_SHARP_FOCUS) if is_scarce else recipe()

    is_default_knn = resembles_default_model(task.estimator)
    if is_scarce or not is_default_knn:
        toolbox.register("weigh", mutual_information)

    scoring = scoring_name(task)
    if is_default_knn and scoring in _BY_CLASS:
        toolbox.register("guide", smooth_score, balanced=True)
    elif not (is_default_knn and scoring in _BY_ROW):
        toolbox.unregister("guide")
    return toolbox
