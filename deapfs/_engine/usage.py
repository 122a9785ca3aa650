"""Which of a toolbox's aliases anything would call, seen by reading its steps before they run."""

import inspect
import sys
import warnings
from collections.abc import Iterator
from difflib import get_close_matches
from functools import partial
from typing import Any

from deap import base

from deapfs._core.describe import registrations
from deapfs._core.introspection import enclosed, named, nested

OF_THE_DATA = ("rows", "rankings", "sizes")
"""What only a selector reads, and only of the outermost toolbox."""
_OF_THE_LOOP = (
    *("population", "start", "generation", "generations", "evaluate", "objectives"),
    *("guide", "parsimony", "finalists", "map", "clone", *OF_THE_DATA),
)
_OF_A_PART = {"columns"}  # A combinator calls these on its toolboxes.
_BEHIND = {"space": ("bounds", "decode"), "weights": ("weigh",), "ranks": ("weigh",)}
_LONGEST_LIST_OF_PARTS = 100
_LIBRARIES = {"deap", "deapfs", "numpy", "pandas", "scipy", "sklearn", *sys.stdlib_module_names}


def mark_as_recipe(toolbox: base.Toolbox) -> None:
    """Note what a recipe registered. A hybrid may leave that unused, and need not be told."""
    for alias, operator in registrations(toolbox).items():
        as_a_recipes(alias, operator)
    for part in parts_of(toolbox):
        mark_as_recipe(part)


def as_a_recipes(alias: str, operator: Any) -> Any:
    operator._recipe_alias = alias
    return operator


def is_from_a_recipe(alias: str, operator: Any) -> bool:
    # Registering a recipe's operator again wraps it, and copies its mark.
    is_wrapped = hasattr(getattr(operator, "func", None), "_recipe_alias")
    return getattr(operator, "_recipe_alias", None) == alias and not is_wrapped


def parts_of(toolbox: base.Toolbox) -> list[base.Toolbox]:
    """Return the toolboxes that its steps run: those in a combinator's ``toolboxes``."""
    steps = [vars(toolbox).get(alias) for alias in ("start", "generation")]
    return [each for each in _reached(steps, {}) if isinstance(each, base.Toolbox)]


def warn_of_unused(toolbox: base.Toolbox, callback: Any) -> None:
    used: dict[int, Any] = {}
    everywhere = list(_names_in_use(toolbox, {}, [callback], used))
    for each, names in everywhere:
        for alias, operator in registrations(each).items():
            is_unused = isinstance(operator, partial) and id(operator) not in used
            if is_unused and not is_from_a_recipe(alias, operator):
                known = {name for other, _ in everywhere for name in vars(other)} & names
                known = (known | set(_OF_THE_LOOP)) - {alias}
                (nearest,) = get_close_matches(alias, sorted(known), 1, cutoff=0)
                warnings.warn(
                    f"The toolbox's {alias!r} is not used, because no step calls it. "
                    f"The nearest alias that counts is {nearest!r}.",
                    stacklevel=4,
                )


def _names_in_use(
    toolbox: base.Toolbox, outer: dict[str, Any], roots: list[Any], used: dict[int, Any]
) -> Iterator[tuple[base.Toolbox, set[str]]]:
    """Yield a toolbox and each of its parts, with the names that their code mentions."""
    aliases, names, seen = outer | registrations(toolbox), set(_OF_THE_LOOP), {}  # type: ignore[var-annotated]
    waiting = [*roots, *(aliases.get(name) for name in names)]
    while waiting:
        found = {each for each in _reached(waiting, seen) if isinstance(each, str)}
        found = found.union(*(_BEHIND.get(name, ()) for name in found))
        waiting, names = [aliases.get(name) for name in found - names], names | found
    used |= seen
    yield toolbox, names
    for part in parts_of(toolbox):
        yield from _names_in_use(part, aliases | {"start": None}, [*names & _OF_A_PART], used)


def _reached(waiting: list[Any], seen: dict[int, Any]) -> Iterator[Any]:
    """Yield all that these refer to, the names in their code included. It stops at a toolbox."""
    while waiting:
        if id(each := waiting.pop()) not in seen:
            seen[id(each)] = each
            yield each
            waiting += [
                inner
                for inner in _references(each)
                if not isinstance(inner, base.Toolbox) or isinstance(each, _Parts)
            ]


class _Parts(tuple):
    """A combinator's toolboxes, as against any other that a step happens to refer to."""


def _references(thing: Any) -> list[Any]:
    if isinstance(thing, partial):
        return [thing.func, *thing.args, *thing.keywords.values()]
    if isinstance(thing, tuple | list | dict) and len(thing) <= _LONGEST_LIST_OF_PARTS:
        return [*thing, *thing.values()] if isinstance(thing, dict) else list(thing)
    if inspect.ismethod(thing):
        return [thing.__func__, *_members(thing.__self__)]
    if inspect.isfunction(thing):
        return _in_function(thing)
    return _members(thing) if callable(thing) and not isinstance(thing, type) else []


def _members(instance: Any) -> list[Any]:
    values = dict(getattr(instance, "__dict__", {}))
    methods = [member for kind in type(instance).__mro__ for member in vars(kind).values()]
    parts = values.pop("toolboxes", ())
    return [_Parts(parts), *values.values(), *filter(inspect.isfunction, methods)]


def _in_function(function: Any) -> list[Any]:
    wishes = [*(_BEHIND.keys() & _parameters(function)), *enclosed(function)]
    if not _may_call_aliases(function):
        return wishes
    codes = list(nested(function.__code__))
    names = {name for code in codes for name in code.co_names}
    scope = named(function, names)
    if _package(function) == "deapfs":  # Our steps name an alias only in quotes.
        names, scope = names & _BEHIND.keys(), list(filter(_may_call_aliases, scope))
    return [*wishes, *names, *scope, *(constant for code in codes for constant in code.co_consts)]


def _parameters(function: Any) -> tuple[str, ...]:
    code = function.__code__
    return code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]


def _package(function: Any) -> str:
    return str(function.__module__).partition(".")[0]


def _may_call_aliases(thing: Any) -> bool:
    """Any function of the user's may. One of a library must be handed a search or a toolbox."""
    return inspect.isfunction(thing) and (
        _package(thing) not in _LIBRARIES or bool({"search", "toolbox"} & set(_parameters(thing)))
    )
