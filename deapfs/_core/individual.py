"""Individuals and their fitnesses."""

import copy
from array import array
from collections.abc import Iterable, Iterator
from functools import cache
from numbers import Number
from typing import Any, Self

import numpy as np
from deap import base

from deapfs._core.types import Bits, Masks, Vector

# What deapfs's operators keep on an individual that belongs to its journey, not to its solution.
_MEMORY = frozenset(
    ("fitness", "pbest", "velocity", "stickiness", "angle", "exemplars", "failures", "trials")
)
_OF_THE_BITS = ("score", "merit", "position", "decoded")
_IMMUTABLE = (float, int, bytes, str, frozenset, type(None))
_ATOMS = frozenset(_IMMUTABLE) - {frozenset}
_BOOL = np.dtype(bool)


class _Fitness(base.Fitness):
    def __init__(self, values: Any = ()) -> None:  # DEAP's is slow to check the weights.
        if len(values):
            self.values = values

    def __reduce__(self) -> tuple[Any, ...]:
        return _new_fitness, (self.weights,), vars(self)


@cache
def fitness_type(weights: tuple[float, ...]) -> type[base.Fitness]:
    """Return a DEAP fitness class that, unlike those of ``creator``, leaves no global behind."""
    return type("Fitness", (_Fitness,), {"weights": weights})


def _new_fitness(weights: tuple[float, ...]) -> base.Fitness:
    return fitness_type(weights)()


MAXIMISED = fitness_type((1.0,))


class Individual(array):
    """A bit string with a DEAP ``fitness``, on which DEAP's operators work as on a list.

    Its length is fixed, and it takes assignments as a NumPy array does. Once scored it also has
    ``score``, the objective without the size penalty, and ``merit``, the number that is logged.

    Parameters
    ----------
    values : iterable of 0 and 1, default=()
        The bits.

    Examples
    --------
    >>> individual = Individual([1, 0, 0])
    >>> individual[[1, 2]] = True
    >>> individual
    Individual([1, 1, 1])
    """

    # Signed bytes, so that NumPy's difference of two individuals does not wrap around.
    def __new__(cls, values: Any = ()) -> Self:
        raw = values if isinstance(values, (Individual, bytes)) else _as_bits(values).tobytes()
        return array.__new__(cls, "b", raw)  # type: ignore[return-value]

    def __init__(self, values: Any = ()) -> None:
        self.fitness: Any = object.__new__(MAXIMISED)  # DEAP's constructor only checks weights.

    def __getitem__(self, where: Any) -> Any:
        if isinstance(where, (slice, list, np.ndarray)):
            return Individual(np.frombuffer(self, _BOOL)[where].tobytes())
        return array.__getitem__(self, where)

    def __setitem__(self, where: Any, values: Any) -> None:
        if type(where) is int and type(values) is int:
            array.__setitem__(self, where, values)
            return
        bits, given = np.frombuffer(self, _BOOL), _as_bits(values)
        if isinstance(where, slice) and given.size not in (1, len(bits[where])):
            raise ValueError("An individual has one bit for each feature: its length is fixed.")
        bits[where] = given

    # An array is unequal to every list and number, which would mislead code written for either.
    def __eq__(self, other: Any) -> Any:
        if isinstance(other, Number):
            return np.frombuffer(self, np.int8) == other
        return self.tolist() == other if isinstance(other, list) else super().__eq__(other)

    def __ne__(self, other: Any) -> Any:
        equal = self == other
        return ~equal if isinstance(equal, np.ndarray) else not equal

    def __copy__(self) -> "Individual":
        twin = Individual(self)
        vars(twin).update(vars(self))
        return twin

    def copy(self) -> "Individual":
        """Return the bits alone, as the method of lists and NumPy arrays does."""
        return Individual(self)

    def __deepcopy__(self, memo: Any) -> "Individual":
        clone = Individual(self)
        _copy_fitness(clone, self)
        for name, value in vars(self).items():
            if type(value) in _ATOMS:
                setattr(clone, name, value)
            elif isinstance(value, np.ndarray):
                setattr(clone, name, value.copy())
            elif name != "fitness":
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


def _copy_fitness(individual: Any, source: Any) -> None:
    if type(individual.fitness) is not type(source.fitness):
        individual.fitness = type(source.fitness)()
    individual.fitness.wvalues = source.fitness.wvalues


def declared_attributes(bits: Any) -> dict[str, Any]:
    """Return the attributes that ``creator.create`` gave to the class of a user's individual."""
    return {
        name: value
        for kind in reversed(type(bits).__mro__)
        if kind.__module__ == "deap.creator"
        for name, value in vars(kind).items()
        if not name.startswith("_") and name not in ("reduce_args", "typecode")
    }


def from_foreign(bits: Any) -> Individual:
    """Return a user's list or array as an `Individual` with the same fitness and attributes."""
    individual = Individual(bits)
    if attributes := declared_attributes(bits) | getattr(bits, "__dict__", {}):
        vars(individual).update(attributes, _users_names=frozenset(attributes))
    return individual


def get_bits(individual: Any) -> Bits:
    """Return an individual's bits as a boolean array. Change them with `set_bits`.

    Parameters
    ----------
    individual : Individual, list or array
        Zeros and ones.

    Returns
    -------
    ndarray of bool
        For an `Individual`, a view that costs no copy.
    """
    if isinstance(individual, Individual):
        return np.frombuffer(individual, _BOOL)
    return np.asarray(individual, bool)


def set_bits(individual: Any, bits: Bits) -> None:
    """Write a boolean array into an individual, in place.

    Parameters
    ----------
    individual : Individual, list or array
        The one to change.
    bits : ndarray of bool
        Its new bits.
    """
    if isinstance(individual, Individual):
        np.frombuffer(individual, _BOOL)[:] = bits
    else:
        for index in np.flatnonzero(get_bits(individual) != bits).tolist():
            individual[index] = int(bits[index])


def snapshot(individual: Any) -> Any:
    """Copy an individual with the user's attributes, but without its momentum or memory."""
    kept = Individual(individual if isinstance(individual, Individual) else get_bits(individual))
    _take_over(kept, individual)
    return kept


def adopt_solution(individual: Any, source: Any) -> None:
    """Give an individual the fitness, real position and attributes that go with another's bits."""
    for name in _OF_THE_BITS:
        vars(individual).pop(name, None)
    _take_over(individual, source)


def _take_over(individual: Any, source: Any) -> None:
    _copy_fitness(individual, source)
    own, given = vars(individual), vars(source)
    users_names = given.get("_users_names", ())
    for name, value in given.items():
        if name not in _MEMORY or (name in users_names and name not in ("fitness", "pbest")):
            own[name] = value if isinstance(value, _IMMUTABLE) else copy.copy(value)


def size_of(individual: Any) -> int:
    return int(np.count_nonzero(get_bits(individual)))


def sizes_of(bits: Masks) -> Any:
    """Count each row's ones. NumPy counts a long row many times faster alone than along an axis."""
    return np.array(list(map(np.count_nonzero, bits))) if bits.shape[1] > 500 else bits.sum(axis=1)


def fitnesses(population: Iterable[Any]) -> Vector:
    """Return the first fitness values, signed to be maximised; -inf for the unscored."""
    return np.array([(member.fitness.wvalues or (-np.inf,))[0] for member in population])
