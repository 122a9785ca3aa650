"""Calling a toolbox's operators with the shared state that they declare."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from deapfs._core.individual import Individual
from deapfs._core.introspection import open_parameters, unwrapped

_OPERANDS = ("individual", "individuals", "ind1", "population")
_EXAMPLES = {
    "forage": "operators.mut_bee",
    "generation": "steps.fly",
    "generations": "int, 100",
    "evaluate": "lambda bits: (sum(bits),)",
    "imagine": "operators.mut_brainstorm",
    "learn": "operators.mut_competitive",
    "mask": "operators.mask_unused_bits",
    "mate": "operators.cx_one_point",
    "move": "operators.mut_sticky_flip",
    "mutate": "operators.mut_flip_unmasked",
    "perturb": "operators.mut_cauchy",
    "population": "operators.init_random, n=30",
    "recruit": "operators.sel_onlookers",
    "select": "tools.selTournament, tournsize=2",
    "survive": "tools.selBest",
    "weigh": "weights.mutual_information",
}


def registered(toolbox: Any, alias: str) -> Callable[..., Any]:
    try:
        return getattr(toolbox, alias)
    except AttributeError:
        raise ValueError(
            f"The toolbox has no alias '{alias}'. Register one, for example "
            f"toolbox.register({alias!r}, {_EXAMPLES.get(alias, 'function')})."
        ) from None


def checked_individual(bits: Any, n_bits: int, alias: str) -> Individual:
    """Check the bits that an alias returned, and return them as an `Individual`."""
    if len(bits) != n_bits:
        raise ValueError(f"'{alias}' returned an individual of {len(bits)} bits, not {n_bits}.")
    if isinstance(bits, Individual):
        return bits
    if not np.isin(bits, (0, 1)).all():
        raise ValueError(f"'{alias}' must return individuals of zeros and ones.")
    if getattr(getattr(bits, "fitness", None), "weights", (1,))[0] < 0:
        warnings.warn(
            f"'{alias}' made individuals whose fitness has a negative weight, but deapfs always "
            "maximises. To minimise, negate what 'evaluate' returns.",
            stacklevel=2,
        )
    return Individual(bits)


def check_step(step: Any, taker: str) -> None:
    """Refuse what is plainly no step. An operator is known by its first parameter's name."""
    if not callable(step):
        raise TypeError(f"{taker} takes steps, functions of the search, not {step!r}.")
    if next(iter(open_parameters(step, 0)), None) in _OPERANDS:
        raise TypeError(
            f"{taker} takes steps, but {getattr(unwrapped(step), '__name__', step)} is an "
            "operator. Register it under an alias, and use a step that calls that alias."
        )
