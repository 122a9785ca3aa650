"""What steps and callbacks see of a run."""

import copy
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NoReturn

import numpy as np
from deap import base, tools
from scipy.stats import rankdata

from deapfs._core.individual import Individual, get_bits, set_bits
from deapfs._core.introspection import offered_keywords
from deapfs._core.types import Bits, Masks, Vector
from deapfs._engine.aliases import checked_bits, checked_individual, registered
from deapfs._engine.budget import Stop
from deapfs._engine.run import Population, Run
from deapfs._engine.stock_selection import selection_by
from deapfs.operators._space import Space, decode_threshold

_SHARED = {
    *("allowed", "best", "generations", "max_size", "min_size", "n_bits"),
    *("population", "progress", "ranks", "rng", "space", "weights"),
}

Charge = Callable[[Sequence[Any], Masks, int], None]


class Search:
    """A view of a run in progress. The loop makes it, and passes it to every step and callback.

    A phase has a view with its own aliases, state and progress. An island's view also has its own
    population, mask and best.

    Attributes
    ----------
    toolbox : deap.base.Toolbox
        The run's own copy.
    n_bits, min_size, max_size : int
        The length of an individual, and the limits on its number of ones.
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

    def __init__(self, _run: Run, _toolbox: base.Toolbox) -> None:
        self._run, self._encoding, self._population = _run, _run.encoding, _run.population
        self._charge: Charge = _run.charge
        self.toolbox, self.rng = copy.copy(_toolbox), _run.rng
        self.logbook: tools.Logbook = _run.logbook
        self.n_bits = self._encoding.n_bits
        self.min_size, self.max_size = self._encoding.min_size, self._encoding.max_size
        self.generations, self.progress = 1.0, 0.0
        self.state: dict[Any, Any] = {}
        self._keywords: dict[Any, tuple[Any, list[str]]] = {}
        self._spaces: dict[Any, Space] = {}
        self._ranks: dict[Any, Vector] = {}

    def _view(
        self, toolbox: Any, population: Population | None = None, charge: Charge | None = None
    ) -> "Search":
        """Return a view in which a toolbox's aliases stand in front of this one's."""
        view = Search(self._run, self.toolbox)
        vars(view.toolbox).update(vars(toolbox))
        view._population, view._charge = population or self._population, charge or self._charge
        return view

    @property
    def population(self) -> list[Any]:
        """The individuals. Steps may change or replace the list."""
        return self._population.members

    @population.setter
    def population(self, members: list[Any]) -> None:
        self._population.members = members

    @property
    def allowed(self) -> Bits:
        """The unmasked bits. It is read-only: see `restrict`."""
        return self._population.allowed

    @property
    def best(self) -> Any:
        """The best individual so far: by fitness, then fewer features, then first seen."""
        return self._population.best

    @property
    def generation(self) -> int:
        """The number of finished generations."""
        return self._run.generation

    @property
    def n_evals(self) -> int:
        """The number of subsets asked for so far, cached or not."""
        return self._run.budget.n_evals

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
    def weights(self) -> Vector:
        """One weight for each bit, from the alias ``weigh``, computed on first use."""
        weigh, known = registered(self.toolbox, "weigh"), self._run.weights
        if weigh not in known:
            known[weigh] = self._encoding.bit_weights(self._run.problem.weigh(weigh))
        return known[weigh]

    @property
    def ranks(self) -> Vector | None:
        """Each bit's rank by `weights`, from 0 for the best, or None if nothing weighs them."""
        weigh = getattr(self.toolbox, "weigh", None)
        if weigh and weigh not in self._ranks:
            self._ranks[weigh] = rankdata(-self.weights) - 1
        return self._ranks.get(weigh)

    def columns(self, bits: Any) -> Bits:
        """Return the columns that bits select, which differ from them under `keep` or groups.

        Parameters
        ----------
        bits : individual, or list of them
            What to translate.
        """
        return self._encoding.columns(np.array(bits, bool))

    def affords(self, individual: Any) -> bool:
        """Tell whether a subset, filled up to `min_size` if need be, can meet ``max_cost``.

        Parameters
        ----------
        individual : Individual
            It need not be scored.
        """
        costs = self._encoding.costs
        return not costs or costs.least(get_bits(individual), self.allowed) <= costs.limit

    def call(self, alias: str, /, *arguments: Any, **offered: Any) -> Any:
        """Call an operator, with those of the shared and `offered` keywords that it declares.

        Parameters
        ----------
        alias : str
            The name under which it is registered.
        *arguments
            What it is applied to.
        **offered
            More keywords that it may declare.
        """
        operator, key = registered(self.toolbox, alias), (alias, len(arguments), *offered)
        known, names = self._keywords.get(key) or (None, [])
        if known is not operator:
            names = offered_keywords(alias, operator, len(arguments), _SHARED | offered.keys())
            self._keywords[key] = operator, names
        keywords = {}
        for name in names:
            keywords[name] = offered[name] if name in offered else getattr(self, name)
        try:
            return operator(*arguments, **keywords)
        except Exception as error:
            error.add_note(f"It was raised by the operator registered as '{alias}'.")
            raise

    def evaluate(self, individuals: Iterable[Any], repair: bool = True) -> None:
        """Score individuals as one batch, setting their ``fitness`` and ``score``.

        When the budget or the time runs out, this does not return: the run ends.

        Parameters
        ----------
        individuals : iterable of Individual
            First their masked bits are cleared, in place.
        repair : bool, default=True
            Whether to bring them within the limits on size and cost, in place. Otherwise one
            outside the limits is scored as it is, unless empty, but cannot become the best.
        """
        individuals = list(individuals)
        if not individuals:
            return
        given = checked_bits(individuals, self.n_bits)
        bits = self._encoding.repaired(given, self.allowed, self.rng, only_empty=not repair)
        if bits.tobytes() != given.tobytes():
            for row in (bits != given).any(axis=1).nonzero()[0]:
                set_bits(individuals[row], bits[row])
        # Until a feasible subset is known, one evaluation is held back to score one.
        is_settled = repair or self._run.archive.best or self._encoding.is_feasible(bits[0])
        self._charge(individuals, bits, 0 if is_settled else 1)

    def restrict(self, allowed: Any) -> None:
        """Mask bits for good.

        Parameters
        ----------
        allowed : array of bool
            True for the bits that stay in the search.
        """
        if np.shape(allowed) != (self.n_bits,):
            raise TypeError(
                f"'mask' must return {self.n_bits} booleans, true for the bits to keep."
            )
        remaining, costs = self.allowed & np.asarray(allowed, bool), self._encoding.costs
        advice = "Keep at least the bits of the best individual."
        if (n_left := remaining.sum()) < self.min_size:
            raise ValueError(
                f"'mask' leaves {n_left} bits, but a subset needs {self.min_size}. {advice}"
            )
        if costs and costs.least(np.zeros_like(remaining), remaining) > costs.limit:
            raise ValueError(f"'mask' leaves no subset that meets max_cost. {advice}")
        remaining.flags.writeable = False
        self._population.allowed = remaining

    def stop(self, reason: str = "converged") -> NoReturn:
        """End the run now.

        Parameters
        ----------
        reason : str, default="converged"
            It becomes the run's ``stop_reason``.
        """
        raise Stop(reason)

    def new_population(self) -> list[Any]:
        """Return unscored individuals from the alias ``population``."""
        made = self.call("population")
        if not (hasattr(made, "__len__") and len(made) and hasattr(made[0], "__len__")):
            raise TypeError(f"'population' must return a list of individuals, not {made!r:.60}.")
        individuals = [checked_individual(bits, self.n_bits, "population") for bits in made]
        self._run.settle_goal(made[0])
        fitness_type = self._run.goal.fitness_type
        for individual in individuals:
            if type(individual.fitness) is not fitness_type:
                individual.fitness = fitness_type()
        return individuals

    def select(self, alias: str, individuals: Sequence[Any], k: int) -> list[Any]:
        """Call a selection, and check what it returns.

        Parameters
        ----------
        alias : str
            The name under which it is registered.
        individuals : list of Individual
            Those to choose from.
        k : int
            How many to choose.
        """
        selection = selection_by(registered(self.toolbox, alias))
        chosen = selection(lambda members: self.call(alias, members, k), individuals)
        if not (
            isinstance(chosen, list | tuple) and all(isinstance(c, Individual) for c in chosen)
        ):
            raise TypeError(f"'{alias}' must return a list of the individuals that it was given.")
        if len(chosen) != k:
            raise ValueError(f"'{alias}' must return k={k} individuals, but gave {len(chosen)}.")
        return list(chosen)

    def _start(self) -> None:
        """Make the first population and score it, or run the step ``start``."""
        self.population = self.new_population()
        if hasattr(self.toolbox, "start"):
            self.toolbox.start(self)
        else:
            self.evaluate(self.population)
