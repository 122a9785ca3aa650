"""One weighting from two."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.stats import rankdata

from deapfs._families.general.information import mutual_information
from deapfs._families.neighbours.components import neighbourhood_components


def combined_rank(
    X: Any,
    y: Any,
    *,
    splits: Sequence[tuple[Any, Any]] | None = None,
    nominal: Any = None,
    continuous: bool | None = None,
    random_state: int | None = None,
) -> NDArray[np.float64]:
    """Favour features that are strong alone or with others: ``1 / (r + 10)``.

    r is the better of a feature's ranks by `mutual_information` and by `neighbourhood_components`.

    Parameters
    ----------
    X, y : arrays
        The features, and one target or several.
    splits, nominal, continuous, random_state
        Facts that the search supplies: see `deapfs.weights`.
    """
    facts = {"nominal": nominal, "continuous": continuous}
    alone = mutual_information(X, y, **facts)
    together = neighbourhood_components(X, y, splits=splits, random_state=random_state, **facts)
    return 1 / (np.minimum(rankdata(-alone), rankdata(-together)) + 10)


vars(combined_rank).update(multi_output=True)
