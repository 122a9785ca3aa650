"""Each model on one split's training rows, as the system ``(D'D + penalty) coef = rhs``.

The design D is the training rows, centred, rescaled and weighted. Every column of D and entry of
`rhs` depends on one feature alone, so a subset's system is a part of the whole one.
"""

from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LinearRegression
from sklearn.utils.class_weight import compute_sample_weight

from deapfs._core.target import Target, columns_of
from deapfs._core.types import Vector
from deapfs._families.preprocessing import centre_columns, classes_in
from deapfs._scoring.predictions import Unsupported


class System(NamedTuple):
    """How the real estimator solves the system."""

    penalty: float = 0.0
    shrinkage: float = 0.0
    """Times the mean of the diagonal of D'D, this is a further penalty."""
    least_eigenvalue: float = 0.0
    least_eigenvalue_ratio: float = 0.0
    """Directions of D'D below the first, or the second times the largest, are left out."""
    forms_products: bool = False
    """Whether it forms D'D, and so has the rounding errors that come with that."""
    mixes_columns: bool = False
    """Whether the rounding errors of large columns reach the small ones, as in an SVD."""
    is_discriminant: bool = False
    """Whether an output is lowered by half of ``rhs @ coef``."""
    least_separation_ratio: float = 0.0
    """LDA leaves out directions that part the classes less than this times as well as the best."""


class ColumnFacts(NamedTuple):
    centres: Vector
    """What is taken from the training rows of each group."""
    origin: Vector
    """What is taken from the test rows."""
    unit: Vector
    """What both are then multiplied by."""
    rhs: Vector
    level: Vector
    """A cell's rounding error, after all that, in units of the roundoff."""


class Design:
    system: System
    weights: Vector
    offsets: Vector
    """What is added to each output."""
    targets: Vector
    """For least squares, the centred and weighted targets, one in each row."""
    sizes: Vector
    """For each output, the length of the target behind its `rhs`."""
    groups: NDArray[np.intp] | None = None
    seen: NDArray[np.intp]
    """The classes among the training rows."""
    class_shares: Vector
    """For LDA, the roots of the priors."""

    def describe(self, block: Vector, level: Vector) -> ColumnFacts:
        raise NotImplementedError

    def _level(self, level: Vector, centre: Vector, spread: Vector) -> Vector:
        is_short = (centre % 1 == 0) & (abs(centre) * len(self.weights) < 2**24)
        is_exact = (level == 0) & (spread == 0) & is_short
        growth = 1 + np.sqrt(len(self.weights)) / 8  # A long sum's errors add up.
        return np.where(is_exact, 0, (level + abs(centre)) * growth + spread)


class LeastSquaresDesign(Design):
    """``LinearRegression``, ``Ridge`` and ``RidgeClassifier``."""

    def __init__(self, model: Any, target: Target, train: Any, weights: Vector | None) -> None:
        self.weights = np.ones(len(train)) if weights is None else weights[train]
        self.system, self.is_centred = self._system(model), getattr(model, "fit_intercept", True)
        targets = columns_of(target.coded[train])
        if target.classes:
            self.seen = classes_in(target, train)
            positives = self.seen[-1:] if len(self.seen) == 2 else self.seen
            targets = np.where(targets == positives[:, None], 1.0, -1.0)
            if model.class_weight:
                self.weights = self.weights * _class_weights(model, target.labels[train])
        if not self.weights.sum() > 0:
            raise Unsupported("the training rows of a split have no weight")
        self.offsets = targets @ self.weights / self.weights.sum() * self.is_centred
        centred = targets - self.offsets[:, None]
        self.targets = centred * np.sqrt(self.weights)
        self.sizes = np.linalg.norm(self.targets, axis=1)

    def _system(self, model: Any) -> System:
        if model.positive:
            raise Unsupported("the coefficients must be positive")
        if type(model) is LinearRegression:
            cutoff = float(model.tol) if _tol_limits_rank() else 0.0
            return System(least_eigenvalue_ratio=cutoff**2, mixes_columns=True)
        if model.solver not in ("auto", "cholesky", "svd"):
            raise Unsupported(f"the solver {model.solver!r} stops before it converges")
        if np.ptp(model.alpha):
            raise Unsupported("each target has its own alpha")
        by_svd = model.solver == "svd"
        return System(float(np.max(model.alpha)), forms_products=not by_svd, mixes_columns=by_svd)

    def describe(self, block: Vector, level: Vector) -> ColumnFacts:
        centre, spread = centre_columns(block, self.weights, self.is_centred)
        rhs = self.targets * np.sqrt(self.weights) @ block
        level = self._level(level, centre, spread)
        return ColumnFacts(centre[None], centre, np.ones(len(centre)), rhs, level)


class PartialDesign(LeastSquaresDesign):
    """``PLSRegression``, which may standardise the columns and the targets first."""

    def __init__(self, model: Any, target: Target, train: Any, weights: None) -> None:
        super().__init__(model, target, train, weights)
        spreads = self.sizes / np.sqrt(len(train))
        if not (spreads > 1e-6 * (abs(self.offsets) + (not model.scale))).all():
            raise Unsupported("a target is all but constant")
        if not (model.scale or target.is_single):
            raise Unsupported("PLS has several targets that it does not scale")
        self.scales = model.scale

    def _system(self, model: Any) -> System:
        return System()

    def describe(self, block: Vector, level: Vector) -> ColumnFacts:
        facts = super().describe(block, level)
        return _standardised(facts, np.sqrt(_squares(block) / len(block))) if self.scales else facts


class DiscriminantDesign(Design):
    """``LinearDiscriminantAnalysis``: D'D is the covariance within the classes."""

    def __init__(self, model: Any, target: Target, train: Any, weights: None) -> None:
        if model.covariance_estimator is not None or model.shrinkage == "auto":
            raise Unsupported("the covariance is estimated anew for each subset")
        self.seen = classes_in(target, train)
        self.groups = self.seen.searchsorted(target.coded[train])
        self.counts, n_rows = np.bincount(self.groups), len(train)
        self.priors = np.array(
            self.counts / n_rows if model.priors is None else model.priors, float
        )
        if len(self.priors) != len(self.seen) or n_rows == len(self.seen):
            raise Unsupported("a split has too few training rows of some class")
        if abs(self.priors.sum() - 1) > 1e-12 or not self.priors.all():
            raise Unsupported("the priors are not positive shares of 1")
        self.offsets, self.sizes = np.log(self.priors), np.ones(len(self.seen))
        self.by_svd, self.class_shares = model.solver == "svd", np.sqrt(self.priors)
        if self.by_svd:
            if model.tol >= 1:
                raise Unsupported("tol leaves no direction to tell the classes apart")
            self.weights = np.full(n_rows, 1 / (n_rows - len(self.seen) * _pools_without_bias()))
            cutoff = float(model.tol) ** 2
            self.system = System(
                least_eigenvalue=cutoff, is_discriminant=True, least_separation_ratio=cutoff
            )
        else:
            shrinkage = float(model.shrinkage or 0)
            if shrinkage == 1:
                raise Unsupported("the covariance is shrunk to nothing")
            self.weights = (1 - shrinkage) * (self.priors / self.counts)[self.groups]
            self.system = System(
                shrinkage=shrinkage / (1 - shrinkage),
                forms_products=True,
                mixes_columns=True,
                is_discriminant=True,
            )

    def describe(self, block: Vector, level: Vector) -> ColumnFacts:
        assert self.groups is not None
        means = (self.groups == np.arange(len(self.seen))[:, None]) @ block / self.counts[:, None]
        block -= means[self.groups]
        spread = np.sqrt(_squares(block) / len(block))
        level = self._level(level, abs(means).max(axis=0), spread)
        origin = self.priors @ means * self.by_svd
        facts = ColumnFacts(means, origin, np.ones(len(origin)), means - origin, level)
        return _standardised(facts, spread) if self.by_svd else facts


def _squares(block: Vector) -> Vector:
    return np.einsum("ij,ij->j", block, block)


def _standardised(facts: ColumnFacts, spread: Vector) -> ColumnFacts:
    """Divide by the spreads. Where one may be mere rounding error, the result is anyone's guess."""
    is_clear = spread > 1e-10 * facts.level
    unit = 1 / np.where(is_clear, spread, 1)
    level = np.where(is_clear | (facts.level == 0), facts.level * unit, np.inf)
    return facts._replace(unit=unit, rhs=facts.rhs * unit, level=level)


def _class_weights(model: Any, labels: Any) -> Vector:
    try:
        weights = compute_sample_weight(model.class_weight, labels)
    except ValueError:
        raise Unsupported("class_weight does not suit the classes of every split") from None
    if (weights < 0).any():
        raise Unsupported("a class has a negative weight")
    return weights


@cache
def _tol_limits_rank() -> bool:
    """Tell whether this scikit-learn's least squares leaves out directions weaker than `tol`."""
    model = LinearRegression(fit_intercept=False)
    if not hasattr(model, "tol"):
        return False
    return model.set_params(tol=0.1).fit([[1, 0], [0, 0.01]], [1, 1]).rank_ == 1


@cache
def _pools_without_bias() -> bool:
    """Tell whether this scikit-learn's LDA divides by the rows less the classes, or by the rows."""
    model = LinearDiscriminantAnalysis().fit([[0], [2], [4], [6]], [0, 0, 1, 1])
    return bool(model.coef_[0, 0] < 3)
