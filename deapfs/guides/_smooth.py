"""A guide for k-NN models."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from deapfs._families.neighbours.smooth import SmoothScore
from deapfs.weights._inputs import read_inputs


def smooth_score(
    X: Any,
    y: Any,
    n_neighbors: int = 10,
    softness: float = 0.2,
    balanced: bool = False,
    *,
    splits: Sequence[tuple[Any, Any]] | None = None,
    nominal: Any = None,
    continuous: bool | None = None,
) -> float:
    """Return a k-NN accuracy that also rewards clear votes, and so is harder to overfit.

    A row's neighbours vote with weights k, k - 1, ..., 1 by rank. Its margin is its own class's
    share less the largest other share, and the score is the mean of
    ``1 / (1 + exp(-margin / softness))``; over classes, if `balanced`. For a continuous target it
    is the R2 of the neighbours' weighted mean. Distances are those of `KNNClassifier`.

    With `splits`, a row's neighbours are the training rows of a split that tests it; without, all
    other rows. Of more than 5,000 rows, a fixed sample is tested. As a toolbox's guide
    it runs on the batch kernel.

    Parameters
    ----------
    X, y : arrays
        A subset's columns, and one target or several. Several give the mean over them.
    n_neighbors : int, default=10
        The k.
    softness : float, default=0.2
        Margins well above it count as 1.
    balanced : bool, default=False
        Whether every class counts the same.
    splits, nominal, continuous
        Facts that the search supplies: see `deapfs.weights`.

    Examples
    --------
    >>> round(smooth_score([[0], [1], [8], [9]], [0, 0, 1, 1], n_neighbors=2), 3)
    0.841
    """
    table, target, continuous = read_inputs(X, y, nominal, continuous)
    measure = SmoothScore(table, target, n_neighbors, softness, balanced, splits, continuous)
    return measure.score(np.ones((1, len(table.nominal)), bool))[0]


vars(smooth_score).update(multi_output=True, _batch_form=SmoothScore)
