"""The default model as ordinary scikit-learn estimators, so that anyone can recheck a score."""

from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from deapfs._core.checks import check_whole
from deapfs._core.table import Table, as_pandas, as_rows_and_columns, read_table, read_target
from deapfs._knn.kernel import Kernel


class _KNN(BaseEstimator):
    def __init__(self, n_neighbors: int = 5) -> None:
        self.n_neighbors = n_neighbors

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags

    def _remember(self, X: Any, y: Any) -> NDArray[Any]:
        check_whole("n_neighbors", self.n_neighbors, least=1)
        X = as_rows_and_columns(X)
        validate_data(self, X, skip_check_array=True)
        self._table = read_table(X)
        nominal = np.flatnonzero(self._table.nominal).tolist()
        self._categories = {j: pd.factorize(as_pandas(X).iloc[:, j])[1] for j in nominal}
        return read_target(y, X.shape[0])

    def _votes(self, X: Any, n_classes: int) -> NDArray[np.float64]:
        X = as_rows_and_columns(X)
        validate_data(self, X, skip_check_array=True, reset=False)
        known, queries = self._table.values, read_table(X, self._categories).values
        if sparse.issparse(known) or sparse.issparse(queries):
            values = sparse.vstack([sparse.csc_array(known), sparse.csc_array(queries)], "csc")
        else:
            values = np.vstack([known, queries])
        rows = np.arange(values.shape[0])
        split = rows[: known.shape[0]], rows[known.shape[0] :]
        table, target = Table(values, self._table.nominal), np.resize(self._target, len(rows))
        kernel = Kernel(table, target, n_classes, [split], self.n_neighbors)
        ((_, _, votes, _),) = kernel.votes(np.ones((1, values.shape[1]), bool))
        return votes[0]


class KNNClassifier(ClassifierMixin, _KNN):
    """The k-nearest-neighbour classifier of the papers, and `FeatureSelector`'s default.

    Features are min-max scaled by the training rows, and a missing number takes their mean. A
    nominal feature differs by 0 or 1, missing being one more value. Every row tied with the k-th
    votes (squared distances within a factor 1 + 1e-9), and a tied vote goes to the first class.

    >>> KNNClassifier(1).fit([[0], [1], [9]], ["low", "low", "high"]).predict([[7]]).tolist()
    ['high']
    """

    def fit(self, X: Any, y: Any) -> Self:
        """Store the training rows."""
        labels = self._remember(X, y)
        check_classification_targets(labels)
        self.classes_, self._target = np.unique(labels, return_inverse=True)
        return self

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """Return each class's share of the votes."""
        check_is_fitted(self)
        return self._votes(X, len(self.classes_))

    def predict(self, X: Any) -> NDArray[Any]:
        """Return the class with the most votes."""
        winners = self.predict_proba(X).argmax(axis=1)
        return self.classes_[winners]


class KNNRegressor(RegressorMixin, _KNN):
    """The mean target of the neighbours that `KNNClassifier` would let vote."""

    def fit(self, X: Any, y: Any) -> Self:
        """Store the training rows."""
        self._target = self._remember(X, y).astype(np.float64)
        return self

    def predict(self, X: Any) -> NDArray[np.float64]:
        """Return the neighbours' mean."""
        check_is_fitted(self)
        return self._votes(X, 0)[:, 0]
