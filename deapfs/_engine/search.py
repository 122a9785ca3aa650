"""The loop, and what steps and callbacks see of it."""

import copy
import warnings
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple, NoReturn

import numpy as np
from deap import base, tools
from scipy.stats import rankdata

from deapfs._core.individual import Individual, get_bits, set_bits
from deapfs._core.introspection import offered_keywords
from deapfs._core.types import Bits, Vector
from deapfs._engine.aliases import checked_bits, checked_individual, registered, selection_by
from deapfs._engine.archive import Entry
from deapfs._engine.confinement import in_worker
from deapfs._engine.history import Data, History
from deapfs._engine.monitor import Monitor
from deapfs._engine.plan import Algorithm, Plan
from deapfs._engine.run import Request, Run, Stop
from deapfs.operators._credit import take_claims
from deapfs.operators._reach import within_reach
from deapfs.operators._space import Space, decode_threshold

_SHARED = {
    *("allowed", "best", "generations", "max_size", "min_size", "n_bits"),
    *("population", "progress", "ranks", "rng", "space", "weights", "_call"),
}


class Ending(NamedTuple):
    best: Entry
    front: list[Entry]
    logbook: tools.Logbook
    n_evals: int
    stop_reason: str


def evolve(plan: Plan) -> Ending:
    """Run a plan until something stops it."""
    run = Run(plan)
    search = Search(run, plan.algorithm)
    with Monitor(run, search) as monitor:
        try:
            reason = _advance(run, search._start) or monitor.end_generation()
            while not reason:
                monitor.begin_generation()
                reason = _advance(run, search._generation) or monitor.end_generation()
            if not run.has_a_result and run.n_evals < run.limit:
                _advance(run, lambda: search.evaluate(copy.deepcopy(search.population[:1])))
        except KeyboardInterrupt:
            # Inside a study, the best so far must not pass for a finished search.
            if not run.has_a_result or in_worker():
                raise
            reason = "interrupted"
            message = "The search was interrupted and cut short; the result is the best so far."
            warnings.warn(message, stacklevel=3)
        monitor.end_run(reason)
    best, front = run.conclude()
    plan.evaluator.warn_of_failures()
    return Ending(best, front, run.logbook, run.n_evals, reason)


def _advance(run: Run, step: Callable[[], None]) -> str | None:
    """Run a step on the run's own random streams; return the reason if it ends the run."""
    try:
        run.streams.enter()
        step()
    except Stop as stop:
        return str(stop)
    finally:
        run.streams.pause()
    return None


class Search:
    """A view of a run in progress. The loop makes it, and passes it to every step and callback.

    A phase has a view with its own aliases, fitness, state and progress. An island's view also has
    its own population, mask and best.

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

    def __init__(self, _run: Run, _algorithm: Algorithm) -> None:
        self._run, self._encoding, self._population = _run, _run.encoding, _run.population
        self._algorithm, self._steering = _algorithm, _algorithm.steering
        self._charge: Callable[[Request], None] = self._score
        self.toolbox: base.Toolbox = copy.copy(_algorithm.toolbox)
        self.rng = _run.rng
        self.logbook: tools.Logbook = _run.logbook
        self._log_prefix = ""
        self.n_bits = self._encoding.n_bits
        self.min_size, self.max_size = self._encoding.min_size, self._encoding.max_size
        self.generations, self.progress = 1.0, 0.0
        self.state: dict[Any, Any] = {}
        self._offers: dict[str, Any] = {}  # Keywords that a combinator adds to the shared ones.
        self._keywords: dict[Any, tuple[Any, list[str]]] = {}
        self._spaces: dict[Any, Space] = {}
        self._ranks: dict[Any, Vector] = {}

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
        return self._population.bests.get(self._steering)

    @property
    def generation(self) -> int:
        """The number of finished generations."""
        return self._run.generation

    @property
    def n_evals(self) -> int:
        """The number of subsets asked for so far, cached or not."""
        return self._run.n_evals

    @property
    def history(self) -> History:
        """Every distinct subset scored so far, as the read-only arrays ``masks`` and ``scores``.

        The masks are bits, in the order in which they were asked for. A failed subset's score is
        NaN. While a ``guide`` steers, the scores are the guide's.
        """
        return self._run.histories[self._steering.measure]

    @property
    def data(self) -> Data:
        """The numbers that ``weigh`` gets, as ``X`` and ``y``. `deapfs.run` has none."""
        return self._run.plan.problem.data

    @property
    def space(self) -> Space:
        """The space of real positions, from the aliases ``bounds`` and ``decode``."""
        key = bounds, decode = self._optional("bounds"), self._optional("decode")
        if key not in self._spaces:
            low, high = bounds() if bounds else (0.0, 1.0)
            self._spaces[key] = Space(low, high, decode or decode_threshold)
        return self._spaces[key]

    @property
    def weights(self) -> Vector:
        """One weight for each bit, from the alias ``weigh``, computed on first use."""
        return self._weights_by(registered(self.toolbox, "weigh"))

    def _weights_by(self, weigh: Any) -> Vector:
        known = self._run.weights
        if weigh not in known:
            known[weigh] = self._encoding.bit_weights(self._run.plan.problem.weigh(weigh))
        return known[weigh]

    @property
    def ranks(self) -> Vector | None:
        """Each bit's rank by `weights`, from 0 for the best, or None if nothing weighs them."""
        weigh = self._optional("weigh")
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
        return self._apply(alias, registered(self.toolbox, alias), arguments, offered)

    def _apply(self, alias: str, operator: Any, arguments: Any, offered: dict[str, Any]) -> Any:
        offered = self._offers | offered
        key = alias, id(operator), len(arguments), *offered
        known, names = self._keywords.get(key) or (None, [])
        if known is not operator:
            names = offered_keywords(alias, operator, len(arguments), _SHARED | offered.keys())
            self._keywords[key] = operator, names
        keywords = {}
        for name in names:
            if name == "_call":  # For an operator that is made of others, to apply them in turn.
                keywords[name] = self, alias, offered
            else:
                keywords[name] = offered[name] if name in offered else getattr(self, name)
        try:
            return operator(*arguments, **keywords)
        except Exception as error:
            if "_call" not in names:
                error.add_note(f"It was raised by the operator registered as '{alias}'.")
            raise

    def evaluate(self, individuals: Iterable[Any], repair: bool = True) -> None:
        """Score individuals as one batch, setting their ``fitness`` and ``score``.

        When the budget or the time runs out, this does not return: the run ends.

        Parameters
        ----------
        individuals : iterable of Individual
            First their masked bits are cleared, in place, and those outside their own
            ``reachable`` if they have one.
        repair : bool, default=True
            Whether to bring them within the limits on size and cost, in place. Otherwise one
            outside the limits is scored as it is, unless empty, but cannot become the best.
        """
        individuals = list(individuals)
        if not individuals:
            return
        given = checked_bits(individuals, self.n_bits)
        bits = within_reach(individuals, given)
        bits = self._encoding.repaired(bits, self.allowed, self.rng, only_empty=not repair)
        if bits.tobytes() != given.tobytes():
            for row in (bits != given).any(axis=1).nonzero()[0]:
                set_bits(individuals[row], bits[row])
        # Until a feasible subset is known, one evaluation is held back to score one.
        is_settled = repair or self._run.has_a_result or self._encoding.is_feasible(bits[0])
        claims = take_claims(individuals)
        self._charge(Request(self._steering, individuals, bits, 0 if is_settled else 1))
        for settle, individual in claims:
            settle(individual)

    def _score(self, request: Request) -> None:
        """Score individuals in order, as far as time and the budget allow."""
        run, (steering, individuals, bits, reserve), done = self._run, request, 0
        if run.evaluator.may_draw(steering.measure):
            run.streams.leave()
        else:
            run.streams.pause()
        while done < len(bits):
            some = slice(done, done + run.allowance(len(bits) - done, reserve, steering.measure))
            values = run.evaluator(self._encoding.columns(bits[some]), steering.measure)
            run.book(steering, individuals[some], bits[some], values)
            done = some.stop
        run.streams.enter()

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
        fitness_type = self._run.goal(self._steering, made[0]).fitness_type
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

    def _optional(self, alias: str) -> Any:
        return vars(self.toolbox).get(alias)

    def _start(self, seeds: Sequence[Any] = ()) -> None:
        """Make a population that begins with these bits, and score it or run ``start``."""
        if self.max_size == 0:
            self.population = [Individual(bytes(self.n_bits))]
            self._run.goal(self._steering, self.population[0])
            self.evaluate(self.population)
            self.stop("converged")
        self.population = self.new_population()
        for member, seed in zip(self.population, seeds, strict=False):
            member[:] = seed
        self._score_first_population()

    def _score_first_population(self) -> None:
        if self._algorithm.start:
            self._algorithm.start(self)
        else:
            self.evaluate(self.population)

    def _generation(self) -> None:
        if callable(self.toolbox.generation(self)):
            raise TypeError(
                "'generation' must be a step, but it returned one. Register the result."
            )
