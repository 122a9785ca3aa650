"""Tiny runs in which to watch a step."""

from deap import base
from problems import solve


def flat(bits):
    return (0.0,)


def from_members(*members, **registrations):
    toolbox = base.Toolbox()
    toolbox.register("generations", int, 1)
    toolbox.register("population", lambda: members)
    for alias, operator in registrations.items():
        toolbox.register(alias, operator)
    return toolbox


def last_search(toolbox, n_bits, evaluate, **settings):
    seen = []
    solve(toolbox, n_bits, evaluate, callback=seen.append, **settings)
    return seen[-1]


def as_number(bits):
    return (float(int("".join(map(str, bits)), 2)),)
