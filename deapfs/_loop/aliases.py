"""Calling a toolbox's operators with the shared state that they declare."""

import inspect
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from deapfs.operators._state import Individual

_EXAMPLES = {
    "forage": "operators.mut_bee",
    "generation": "steps.fly",
    "generations": "int, 100",
    "evaluate": "lambda bits: (sum(bits),)",
    "imagine": "operators.mut_brain_storm",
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


def unwrapped(operator: Any) -> Any:
    while isinstance(operator, partial):
        operator = operator.func
    return operator


def open_parameters(operator: Any, n_positional: int) -> dict[str, bool]:
    """Return the keywords left open by registration and call, and whether each is required."""
    try:
        parameters = list(inspect.signature(operator).parameters.values())
    except ValueError:  # Some built-in functions have no signature.
        return {}
    bound: set[str] = set()
    while isinstance(operator, partial):
        bound |= operator.keywords.keys()
        operator = operator.func
    return {
        parameter.name: parameter.default is parameter.empty
        for place, parameter in enumerate(parameters)
        if parameter.name not in bound
        and (
            parameter.kind is parameter.KEYWORD_ONLY
            or (parameter.kind is parameter.POSITIONAL_OR_KEYWORD and place >= n_positional)
        )
    }


def offered_keywords(alias: str, operator: Any, n_positional: int, offered: Any) -> list[str]:
    """Return the offered keywords that an operator declares; refuse one that needs others."""
    parameters = open_parameters(operator, n_positional)
    for name, is_required in parameters.items():
        if is_required and name not in offered:
            raise TypeError(
                f"'{alias}' needs the argument '{name}', which the search does not supply here. "
                f"Give it when registering: toolbox.register({alias!r}, ..., {name}=...)."
            )
    return [name for name in parameters if name in offered]


def checked_individual(bits: Any, n_bits: int, alias: str) -> Individual:
    """Check the bits that an alias returned, and return them as an `Individual`."""
    if len(bits) != n_bits:
        raise ValueError(f"'{alias}' returned an individual of {len(bits)} bits, not {n_bits}.")
    if isinstance(bits, Individual):
        return bits
    if not np.isin(bits, (0, 1)).all():
        raise ValueError(f"'{alias}' must return individuals of zeros and ones.")
    return Individual(np.asarray(bits))
