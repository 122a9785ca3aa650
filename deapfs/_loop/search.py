"""What steps and callbacks see of a run."""

import copy
from collections.abc import Iterable, Sequence
from types import SimpleNamespace
from typing import Any, NoReturn

import numpy as np
from deap import base, tools
from numpy.typing import NDArray
from scipy.stats import rankdata

from deapfs._core.individual import Individual, fitnesses, set_bits
from deapfs._core.introspection import offered_keywords, unwrapped
from deapfs._loop.aliases import checked_individual, registered
from deapfs._loop.ledger import Ledger, Stop
from deapfs._loop.streams import Streams
from deapfs.operators._space import Space, decode_threshold

_SHARED = {
    *("allowed", "best", "generations", "max_size", "min_size", "n_bits"),
    *("population", "progress", "ranks", "rng", "space", "weights"),
}
_PROPORTIONAL = (tools.selRoulette, tools.selStochasticUniversalSampling)


class Search:
    """A run in progress. The loop makes it, and passes it to every step and callback.

    Attributes
    ----------
    toolbox : deap.base.Toolbox
        The run's own copy.
    population : list of Individual
        Steps may change or replace it.
    n_bits, min_size, max_size : int
        The length of an individual, and the limits on its number of ones.
    allowed : ndarray of bool
        The unmasked bits. It is read-only: see `restrict`.
    generation : int
        The number of finished generations.
    generations : float
        The run's length, estimated when ``max_evals`` sets it.
    progress : float
        The share of the run that had passed when this generation began.
    rng : numpy.random.Generator
        The search's stream. Callbacks get another one here.
    state : dict
        For steps to keep what they need between generations, under themselves as the key.
    logbook : deap.tools.Logbook
        One row for the start, and one for each generation.
    """

    def __init__(self, toolbox: base.Toolbox, ledger: Ledger, seed: int) -> None:
        self.toolbox = copy.copy(toolbox)
        self._ledger, self._encoding = ledger, ledger.problem.encoding
        self.n_bits = self._encoding.n_bits
        self.min_size, self.max_size = self._encoding.min_size, self._encoding.max_size
        self.population: list[Any] = []
        self.allowed = np.ones(self.n_bits, bool)
        self.allowed.flags.writeable = False
        self.generation, self.generations, self.progress = 0, 1.0, 0.0
        self.rng, self._streams = np.random.default_rng(seed), Streams(seed)
        self.state: dict[Any, Any] = {}
        self.logbook = tools.Logbook()
        self._keywords: dict[Any, tuple[Any, list[str]]] = {}
        self._spaces: dict[Any, Space] = {}
        self._weights: dict[Any, NDArray[np.float64]] = {}
        self._ranks: dict[Any, NDArray[np.float64]] = {}

    @property
    def best(self) -> Any:
        """The best individual so far: by fitness, then fewer features, then first seen."""
        return self._ledger.best

    @property
    def n_evals(self) -> int:
        """The number of subsets asked for so far, cached or not."""
        return self._ledger.n_evals

    @property
    def space(self) -> Space:
        """The space of real positions, from the aliases ``bounds`` and ``decode``."""
        aliases = vars(self.toolbox)
        key = bounds, decode = aliases.get("bounds"), aliases.get("decode", decode_threshold)
        if key not in self._spaces:
            low, high = bounds() if bounds else (0.0, 1.0)
            self._spaces[key] = Space(low, high, decode)
        return self._spaces[key]

    @property
    def weights(self) -> NDArray[np.float64]:
        """One weight for each bit, from the alias ``weigh``, computed on first use."""
        weigh = registered(self.toolbox, "weigh")
        if weigh not in self._weights:
            self._weights[weigh] = self._encoding.bit_weights(self._ledger.problem.weigh(weigh))
        return self._weights[weigh]

    @property
    def ranks(self) -> NDArray[np.float64] | None:
        """Each bit's rank by `weights`, from 0 for the best, or None if nothing weighs them."""
        weigh = getattr(self.toolbox, "weigh", None)
        if weigh and weigh not in self._ranks:
            self._ranks[weigh] = rankdata(-self.weights) - 1
        return self._ranks.get(weigh)

    def columns(self, bits: Any) -> NDArray[np.bool_]:
        """Return the columns that bits select, which differ from them under `keep` or groups."""
        return self._encoding.columns(np.array(bits, bool))

    def call(self, alias: str, /, *arguments: Any, **offered: Any) -> Any:
        """Call an operator, with those of the shared and `offered` keywords that it declares."""
        operator, key = registered(self.toolbox, alias), (alias, len(arguments), *offered)
        known, names = self._keywords.get(key, (None, []))
        if known is not operator:
            names = offered_keywords(alias, operator, len(arguments), _SHARED | offered.keys())
            self._keywords[key] = operator, names
        keywords = {
            name: offered[name] if name in offered else getattr(self, name) for name in names
        }
        try:
            return operator(*arguments, **keywords)
        except Exception as error:
            error.add_note(f"It was raised by the operator registered as '{alias}'.")
            raise

    def evaluate(self, individuals: Iterable[Any], repair: bool = True) -> None:
        """Score individuals as one batch, setting their ``fitness`` and ``score``.

        First their masked bits are cleared and their sizes repaired, in place. Without `repair`,
        one outside the size limits is scored as it is, unless empty, but cannot become the best.
        When the budget or the time runs out, this does not return: the run ends.
        """
        individuals = list(individuals)
        if not individuals:
            return
        bits = self._feasible_bits(individuals, repair)
        # Until a feasible subset is known, one evaluation is held back to score one.
        reserve = int(not repair and self.best is None and not self._is_feasible(bits[0].sum()))
        self._streams.leave()
        self._ledger.charge(individuals, bits, reserve)
        self._streams.enter()

    def restrict(self, allowed: Any) -> None:
        """Mask, for good, every bit that is false in `allowed`."""
        if np.shape(allowed) != (self.n_bits,):
            raise TypeError(
                f"'mask' must return {self.n_bits} booleans, true for the bits to keep."
            )
        remaining = self.allowed & np.asarray(allowed, bool)
        if remaining.sum() < self.min_size:
            raise ValueError(
                f"'mask' leaves {remaining.sum()} bits, but a subset needs {self.min_size}. "
                "Keep at least the bits of the best individual."
            )
        remaining.flags.writeable = False
        self.allowed = remaining

    def stop(self, reason: str = "converged") -> NoReturn:
        """End the run now. `reason` becomes its ``stop_reason``."""
        raise Stop(reason)

    def new_population(self) -> list[Any]:
        """Return unscored individuals from the alias ``population``."""
        made = self.call("population")
        if not (hasattr(made, "__len__") and len(made) and hasattr(made[0], "__len__")):
            raise TypeError(f"'population' must return a list of individuals, not {made!r:.60}.")
        return [checked_individual(bits, self.n_bits, "population") for bits in made]

    def select(self, alias: str, individuals: Sequence[Any], k: int) -> list[Any]:
        """Call a selection, and check that it returns `k` individuals."""
        if unwrapped(registered(self.toolbox, alias)) in _PROPORTIONAL:
            shares = fitnesses(individuals)
            if shares.min() <= 0:  # These operators misbehave unless every fitness is positive.
                return [entry.member for entry in self.call(alias, _shifted(individuals), k)]
        chosen = self.call(alias, individuals, k)
        if not (
            isinstance(chosen, list | tuple) and all(isinstance(c, Individual) for c in chosen)
        ):
            raise TypeError(f"'{alias}' must return a list of the individuals that it was given.")
        if len(chosen) != k:
            raise ValueError(f"'{alias}' must return k={k} individuals, but gave {len(chosen)}.")
        return list(chosen)

    def _is_feasible(self, size: Any) -> Any:
        return (self.min_size <= size) & (size <= self.max_size)

    def _feasible_bits(self, individuals: list[Any], repair: bool) -> NDArray[np.bool_]:
        if not all(isinstance(i, Individual) and len(i) == self.n_bits for i in individuals):
            raise TypeError(f"search.evaluate takes a list of Individuals of {self.n_bits} bits.")
        given = np.frombuffer(b"".join(individuals), np.uint8).reshape(len(individuals), -1)
        if given.max(initial=0) > 1:
            raise ValueError(
                f"An individual holds the value {given.max().view(np.int8)}: 'mutate', 'mate' "
                "and every other operator must leave only zeros and ones."
            )
        bits = given.view(bool) & self.allowed
        sizes = bits.sum(axis=1)
        broken = ~self._is_feasible(sizes) if repair else sizes < min(1, self.min_size)
        for row in broken.nonzero()[0]:
            too_large = sizes[row] > self.max_size
            movable = np.flatnonzero(bits[row] if too_large else self.allowed & ~bits[row])
            count = sizes[row] - self.max_size if too_large else self.min_size - sizes[row]
            bits[row, self.rng.choice(movable, count, replace=False)] = not too_large
        for row in (bits != given.view(bool)).any(axis=1).nonzero()[0]:
            set_bits(individuals[row], bits[row])
        return bits


def _shifted(individuals: Sequence[Any]) -> list[SimpleNamespace]:
    """Stand in for individuals with fitnesses moved up so that the worst is just above zero."""
    values = fitnesses(individuals)
    shares = (values - values[values > -np.inf].min(initial=0)).clip(0) + 1e-9
    fitness_type = type(individuals[0].fitness)
    return [
        SimpleNamespace(member=member, fitness=fitness_type((share,)))
        for member, share in zip(individuals, shares.tolist(), strict=True)
    ]
