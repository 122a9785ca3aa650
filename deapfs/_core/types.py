"""Names for the arrays that pass between layers."""

import numpy as np
from numpy.typing import NDArray

Bits = NDArray[np.bool_]
"""One subset."""

Masks = NDArray[np.bool_]
"""A batch of subsets, one in each row."""

Vector = NDArray[np.float64]
Rng = np.random.Generator

Split = tuple[NDArray[np.intp], NDArray[np.intp]]
"""The numbers of the training rows, and of the test rows."""
