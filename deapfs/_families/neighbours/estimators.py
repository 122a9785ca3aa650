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
from deapfs._core.table import Table, as_pandas, as_rows_and_columns, read_table
from deapfs._core.target import Target, code_target, columns_of, is_plain, read_target
from deapfs._families.neighbours.loading import any_kernel


def checked_power(model: Any) -> int:
    """Check the parameters of one of these models, and return the power of its differences."""
    check_whole("n_neighbors", model.n_neighbors, least=1)
    if model.metric not in ("euclidean", "manhattan"):
        raise ValueError(f"metric must be 'euclidean' or 'manhattan', not {model.metric!r}.")
    return 1 if model.metric == "manhattan" else 2


class _KNN(BaseEstimator):
    def __init__(self, n_neighbors: int = 5, metric: str = "euclidean") -> None:
        self.n_neighbors = n_neighbors
        self.metric = metric

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        tags.target_tags.multi_output = True
        return tags

    def _remember(self, X: Any, y: Any, as_classes: bool) -> Target:
        self._power = checked_power(self)
        X = as_rows_and_columns(X)
        validate_data(self, X, skip_check_array=True)
        self._table = read_table(X)
        nominal = np.flatnonzero(self._table.nominal).tolist()
        self._categories = {j: pd.factorize(as_pandas(X).iloc[:, j])[1] for j in nominal}
        labels = read_target(y, X.shape[0])
        if not is_plain(labels):
            raise ValueError("k-NN needs classes or values, but y holds records.")
        for column in columns_of(labels) if as_classes else ():
            check_classification_targets(pd.Series(column).infer_objects().to_numpy())
        target = code_target(y, labels, as_classes)
        self._target = target.coded
        return target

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
        table, target = Table(values, self._table.nominal), self._target[rows % known.shape[0]]
        kernel = any_kernel()(
            table, target, n_classes, [split], self.n_neighbors, power=self._power
        )
        ((_, _, votes, _),) = kernel.votes(np.ones((1, values.shape[1]), bool))
        return votes[0]


class KNNClassifier(ClassifierMixin, _KNN):
    """The k-nearest-neighbour classifier of the papers, and `FeatureSelector`'s default.

    Features are min-max scaled by the training rows, and a missing number takes their mean. A
    nominal feature differs by 0 or 1, missing being one more value. Every row tied with the k-th
    votes (Manhattan or squared Euclidean distances within a factor 1 + 1e-9), and a tied vote goes
    to the first class.

    Parameters
    ----------
    n_neighbors : int, default=5
        The k.
    metric : {"euclidean", "manhattan"}, default="euclidean"
        Whether a distance sums the features' squared or absolute differences.

    Examples
    --------
    >>> KNNClassifier(1).fit([[0], [1], [9]], ["low", "low", "high"]).predict([[7]]).tolist()
    ['high']
    """

    def fit(self, X: Any, y: Any) -> Self:
        """Store the training rows.

        Parameters
        ----------
        X : array, sparse matrix or data frame
            The features.
        y : array of shape (rows,) or (rows, targets)
            The classes. The same neighbours vote on each target.
        """
        target = self._remember(X, y, as_classes=True)
        self.classes_: Any = target.classes[0] if target.is_single else list(target.classes)
        return self

    def predict_proba(self, X: Any) -> Any:
        """Return each class's share of the votes; for several targets, a list of such arrays.

        Parameters
        ----------
        X : array, sparse matrix or data frame
            The rows to predict.
        """
        check_is_fitted(self)
        if not isinstance(self.classes_, list):
            return self._votes(X, len(self.classes_))
        votes = self._votes(X, max(map(len, self.classes_)))
        return [votes[:, target, : len(each)] for target, each in enumerate(self.classes_)]

    def predict(self, X: Any) -> NDArray[Any]:
        """Return the class with the most votes.

        Parameters
        ----------
        X : array, sparse matrix or data frame
            The rows to predict.
        """
        shares = self.predict_proba(X)
        if not isinstance(shares, list):
            return self.classes_[shares.argmax(axis=1)]
        pairs = zip(self.classes_, shares, strict=True)
        return np.column_stack([classes[each.argmax(axis=1)] for classes, each in pairs])

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the accuracy: the share of rows in which every target is predicted right.

        Parameters
        ----------
        X : array, sparse matrix or data frame
            The rows to predict.
        y : array of shape (rows,) or (rows, targets)
            Their classes.
        sample_weight : array, optional
            A weight for each row.
        """
        if not isinstance(getattr(self, "classes_", None), list):
            return super().score(X, y, sample_weight)
        predicted = self.predict(X)
        is_right = (predicted == read_target(y, len(predicted))).all(axis=1)
        return float(np.average(is_right, weights=sample_weight))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags


class KNNRegressor(RegressorMixin, _KNN):
    """The mean target of the neighbours that `KNNClassifier` would let vote.

    Parameters
    ----------
    n_neighbors : int, default=5
        The k.
    metric : {"euclidean", "manhattan"}, default="euclidean"
        Whether a distance sums the features' squared or absolute differences.
    """

    def fit(self, X: Any, y: Any) -> Self:
        """Store the training rows.

        Parameters
        ----------
        X : array, sparse matrix or data frame
            The features.
        y : array of shape (rows,) or (rows, targets)
            The values.
        """
        self._remember(X, y, as_classes=False)
        return self

    def predict(self, X: Any) -> NDArray[np.float64]:
        """Return the neighbours' mean.

        Parameters
        ----------
        X : array, sparse matrix or data frame
            The rows to predict.
        """
        check_is_fitted(self)
        return self._votes(X, 0)[..., 0]
