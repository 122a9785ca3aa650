"""Individuals, and the state that operators keep on them."""

import copy
import random
from array import array
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import Any, Self

import numpy as np
from deap import base
from numpy.typing import NDArray

Bits = NDArray[np.bool_]
Vector = NDArray[np.float64]
Rng = np.random.Generator


class _Fitness(base.Fitness):
    weights = (1.0,)


class Individual(array):
    """A bit string with a DEAP ``fitness``, on which DEAP's operators work as on a list.

    Its length is fixed, and it takes assignments as a NumPy array does. Once scored it also has
    ``score``: the objective without the size penalty.

    >>> individual = Individual([1, 0, 0])
    >>> individual[[1, 2]] = True
    >>> individual
    Individual([1, 1, 1])
    """

    # Signed bytes, so that NumPy's difference of two individuals does not wrap around.
    def __new__(cls, values: Any = ()) -> Self:
        raw = values if isinstance(values, bytes | Individual) else _as_bits(values).tobytes()
        return super().__new__(cls, "b", raw)  # type: ignore[return-value]

    def __init__(self, values: Any = ()) -> None:
        self.fitness = _Fitness()

    def __setitem__(self, where: Any, values: Any) -> None:
        if type(where) is int and type(values) is int:
            super().__setitem__(where, values)
        else:
            np.frombuffer(self, bool)[where] = _as_bits(values)

    def __copy__(self) -> "Individual":
        twin = Individual(self)
        vars(twin).update(vars(self))
        return twin

    def __deepcopy__(self, memo: Any) -> "Individual":
        clone = Individual(self)
        for name, value in vars(self).items():
            if name == "fitness":
                clone.fitness.wvalues = value.wvalues
            elif isinstance(value, np.ndarray):
                setattr(clone, name, value.copy())
            else:
                setattr(clone, name, copy.deepcopy(value, memo))
        return clone

    def __reduce_ex__(self, protocol: Any) -> tuple[Any, ...]:
        return Individual, (bytes(self),), vars(self)

    def __repr__(self) -> str:
        return f"Individual({list(self)})"


def _as_bits(values: Any) -> Bits:
    given = np.asarray(list(values) if isinstance(values, Iterator) else values)
    bits = given.astype(bool, copy=False)
    if bits is not given and (wrong := given[bits != given]).size:
        raise ValueError(f"An individual holds only zeros and ones, not {wrong[0]}.")
    return bits


def get_bits(individual: Any) -> Bits:
    """Return an individual's bits as a boolean array. Change them with `set_bits`."""
    if isinstance(individual, Individual):
        return np.frombuffer(individual, bool)
    return np.asarray(individual, bool)


def set_bits(individual: Any, bits: Bits) -> None:
    """Write a boolean array into an `Individual`, a list or an array, in place."""
    if isinstance(individual, Individual):
        np.frombuffer(individual, bool)[:] = bits
    else:
        for index in np.flatnonzero(get_bits(individual) != bits).tolist():
            individual[index] = int(bits[index])


def personal_best(individual: Any) -> Any:
    """Return the better of an individual and its ``pbest``. Without one, it is its own.

    Of two with equal fitness, the one with fewer features is better.
    """
    stored = getattr(individual, "pbest", None)
    return individual if stored is None or is_better(individual, stored) else stored


def remember(individual: Any) -> Any:
    """Bring an individual's ``pbest`` up to date before it moves, and return it."""
    individual.pbest = best_to_keep(individual)
    return individual.pbest


def snapshot(individual: Any) -> Any:
    """Copy the solution that an individual stands for, without its momentum or memory."""
    kept = Individual(individual if isinstance(individual, Individual) else get_bits(individual))
    adopt_solution(kept, individual)
    return kept


def adopt_solution(individual: Any, source: Any) -> None:
    """Give an individual the fitness, score and real position that go with another's bits."""
    individual.fitness.wvalues = source.fitness.wvalues
    own, given = vars(individual), vars(source)
    for name in ("score", "position", "decoded"):
        if name in given:
            own[name] = given[name].copy() if name == "position" else given[name]
        else:
            own.pop(name, None)


def best_to_keep(individual: Any) -> Any:
    """Return an individual's personal best in a form that outlasts its next move."""
    best = personal_best(individual)
    return snapshot(individual) if best is individual else best


def is_better(a: Any, b: Any) -> bool:
    if a.fitness.wvalues != b.fitness.wvalues:
        return a.fitness.wvalues > b.fitness.wvalues
    return size_of(a) < size_of(b)


def size_of(individual: Any) -> int:
    return int(np.count_nonzero(get_bits(individual)))


def fitnesses(population: Iterable[Any]) -> Vector:
    """Return the fitness values, signed to be maximised; an unscored individual's is -inf."""
    return np.array([(member.fitness.wvalues or (-np.inf,))[0] for member in population])


def kept_vector(individual: Any, name: str, initial: float) -> Vector:
    """Return a per-bit state vector of an individual, creating it on first use."""
    if not hasattr(individual, name):
        setattr(individual, name, np.full(len(individual), initial))
    return getattr(individual, name)


def flip(individual: Any, flips: Bits, allowed: Bits | None) -> None:
    """Flip the unmasked bits among `flips`."""
    if allowed is not None:
        flips = flips & allowed
    set_bits(individual, get_bits(individual) ^ flips)


def unmasked(individual: Any, allowed: Bits | None) -> NDArray[np.intp]:
    return np.arange(len(individual)) if allowed is None else allowed.nonzero()[0]


def generator(rng: Rng | None) -> Rng:
    return rng or np.random.default_rng(random.getrandbits(64))


def logistic(values: Any) -> Any:
    return 1 / (1 + np.exp(-np.maximum(values, -700)))


def index_in(population: Sequence[Any], individual: Any) -> int:
    """Find an individual; failing that, a member with its bits, as DEAP's loops pass clones."""
    bits = get_bits(individual)
    itself = (i for i, member in enumerate(population) if member is individual)
    alike = (i for i, member in enumerate(population) if (get_bits(member) == bits).all())
    return next(chain(itself, alike), 0)
