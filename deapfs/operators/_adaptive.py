"""Choosing among parts by what each has lately gained."""

import math
import random
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from types import SimpleNamespace
from typing import Any

from deapfs._core.checks import check_whole
from deapfs._core.individual import Individual
from deapfs._core.introspection import open_parameters, unwrapped, wanted_keywords
from deapfs.operators._credit import Bandit, Matching, Reward, Yardstick, claim, merit_of

SHARE = "share:"
"""What marks a column of the logbook as a part's share."""


@dataclass(eq=False, init=False)
class Choice:
    """The settings of an adaptive choice. What it learns is kept in the search's ``state``."""

    parts: tuple[Callable[..., Any], ...]
    rule: str = "matching"
    credit: str = "gain"
    rate: float = 0.3
    floor: float | None = None
    window: int = 100
    exploration: float = 0.3

    def __init__(
        self,
        *parts: Callable[..., Any],
        rule: str = "matching",
        credit: str = "gain",
        rate: float = 0.3,
        floor: float | None = None,
        window: int = 100,
        exploration: float = 0.3,
    ) -> None:
        for part in parts or [None]:
            self._check_part(part)
        if rule not in ("matching", "bandit"):
            raise ValueError(f"rule must be 'matching' or 'bandit', not {rule!r}.")
        if credit not in ("gain", "success"):
            raise ValueError(f"credit must be 'gain' or 'success', not {credit!r}.")
        if not 0 < rate <= 1:
            raise ValueError(f"rate must lie in (0, 1], not at {rate!r}.")
        if floor is not None and not 0 <= floor <= 1 / len(parts):
            raise ValueError(f"floor must lie in [0, 1 / {len(parts)}], not at {floor!r}.")
        if not 0 <= exploration < math.inf:
            raise ValueError(f"exploration must be a number of at least 0, not {exploration!r}.")
        self.parts, self.rule, self.credit, self.rate, self.floor = parts, rule, credit, rate, floor
        self.window, self.exploration = check_whole("window", window, len(parts)), exploration

    def _check_part(self, part: Any) -> None:
        if not callable(part) or next(iter(open_parameters(part, 0)), None) == "search":
            raise TypeError(
                f"operators.adaptive() takes operators, one by one, not {part!r:.60}. "
                "For steps, there is steps.adaptive()."
            )

    def _choose(self, search: Any, alias: str) -> tuple[int, Yardstick, Reward]:
        """Return the number of the part to use, what to measure its gain by, and what takes it."""
        choices = search.state.setdefault(Choice, {})
        if (self, alias) not in choices:
            label = _numbered([*(each for _, each in choices), alias])
            names = [_name(part) for part in self.parts]
            columns = [f"{SHARE}{label}:{_numbered(names[: n + 1])}" for n in range(len(names))]
            choices[self, alias] = SimpleNamespace(rule=self._rule(), columns=columns, logged=None)
        state = choices[self, alias]
        if state.logged != (now := (search.generation, search.n_evals)):
            search.logbook.record(
                **dict(zip(state.columns, state.rule.shares.tolist(), strict=True))
            )
            state.logged, state.yardstick = now, Yardstick(search.population)
        number, reward = state.rule.choose(search.rng)
        if self.credit == "success":
            return number, state.yardstick, lambda gain: reward(float(gain > 0))
        return number, state.yardstick, reward

    def _rule(self) -> Matching | Bandit:
        count = len(self.parts)
        if self.rule == "bandit":
            return Bandit(count, self.window, self.exploration)
        floor = 0.25 / count if self.floor is None else self.floor
        # A rate of success has a known scale, so one early failure need not condemn a part.
        return Matching(count, self.rate, floor, prior=0.5 if self.credit == "success" else 0.0)


def _name(part: Any) -> str:
    return getattr(unwrapped(part), "__name__", type(unwrapped(part)).__name__)


def _numbered(names: list[str]) -> str:
    """Return the last name, with a number if it is not the first of its kind."""
    count = names.count(names[-1])
    return names[-1] if count == 1 else f"{names[-1]} {count}"


class adaptive(Choice):
    """An operator that applies one of several, and favours those whose individuals have gained.

    Register it under any alias that makes individuals. Each part gets the shared state and the
    registered keywords that it declares. An individual's gain is the rise in its fitness when it
    is next scored: over its better parent or, if it has none, over the population's median. With
    several objectives it is 1 if no member was as good in all of them. The logbook has each part's
    share, as ``share:ALIAS:NAME``. Outside a deapfs run nothing is scored, so the choice is even.

    Parameters
    ----------
    *parts : callable
        Operators of one kind, ours or DEAP's. Set their own parameters with `functools.partial`.
    rule : {"matching", "bandit"}, default="matching"
        Probability matching draws part i of M with probability
        ``floor + (1 - M * floor) * Q_i / sum(Q)``, and then sets ``Q_i += rate * (gain - Q_i)``.
        The bandit takes the greatest ``F_i + exploration * sqrt(2 * ln(n) / n_i)``. Part i has n_i
        of the last n uses, and F_i is its mean gain in them, scaled so that all sum to 1.
    credit : {"gain", "success"}, default="gain"
        Whether a gain counts by its size, or as 1. Q starts at 0, or for successes at 0.5.
    rate : float, default=0.3
        How fast matching forgets.
    floor : float, default=None
        The least share of a part under matching; by default ``0.25 / M``.
    window : int, default=100
        The uses that the bandit remembers.
    exploration : float, default=0.3
        How strongly the bandit favours parts that it has seldom used.

    Examples
    --------
    >>> from deapfs import algorithms, describe, operators
    >>> toolbox = algorithms.ga()
    >>> toolbox.register("mutate", adaptive(operators.mut_balanced, operators.mut_add_drop_swap))
    >>> "adaptive(mut_balanced, mut_add_drop_swap)" in describe(toolbox)
    True
    """

    def __call__(self, *arguments: Any, _call: Any = None, **keywords: Any) -> Any:
        if _call is None:
            return random.choice(self._given(len(arguments), keywords))(*arguments)
        search, alias, offered = _call
        if arguments and not isinstance(arguments[0], Individual | int):
            raise TypeError(f"adaptive() credits new individuals, and '{alias}' makes none.")
        key = self, alias, "parts"
        if key not in search.state or not _are_same(search.state[key][0], keywords):
            search.state[key] = keywords, self._given(len(arguments), keywords)
        before = max(map(merit_of, arguments), default=-math.inf)
        number, yardstick, reward = self._choose(search, alias)
        made = search._apply(alias, search.state[key][1][number], arguments, offered)
        if not isinstance(made, list | tuple) or not all(hasattr(m, "__len__") for m in made):
            return made  # The step says what is wrong with it.
        made = [each if hasattr(each, "__dict__") else Individual(each) for each in made]
        for individual in made:
            claim(individual, lambda scored: reward(yardstick.gain(scored, before)))
        return made

    def _given(self, n_arguments: int, keywords: dict[str, Any]) -> list[Any]:
        """Return the parts, each with the registered keywords that it declares."""
        wishes = [wanted_keywords("adaptive", part, n_arguments, keywords) for part in self.parts]
        for name in keywords.keys() - set().union(*wishes):
            raise TypeError(f"No part of adaptive() is open to the keyword {name!r}.")
        return [
            partial(part, **{name: keywords[name] for name in names})
            for part, names in zip(self.parts, wishes, strict=True)
        ]


def _are_same(first: dict[str, Any], second: dict[str, Any]) -> bool:
    return first.keys() == second.keys() and all(first[name] is second[name] for name in first)
