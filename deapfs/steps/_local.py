"""Local search."""

import math

from deapfs._core.individual import snapshot
from deapfs._loop.search import Search
from deapfs.steps._shared import vary


def anneal(search: Search, n: int = 30, temperature: float = 0.006) -> None:
    """Score `n` mutants of one subset, the centre, which then moves to the fittest of them.

    A move that loses fitness is taken with probability ``exp(-loss / T)``, where T falls from
    `temperature` to 0 over the run. The population is the centre followed by its mutants, so
    whatever other steps do to them can move the centre too.
    """
    centre, *rivals = search.population
    if rivals:
        rival = max(rivals, key=lambda member: member.fitness.wvalues)
        tolerated = -temperature * (1 - search.progress) * math.log1p(-search.rng.random())
        if rival.fitness.wvalues[0] >= centre.fitness.wvalues[0] - tolerated:
            centre = rival
    mutants = [vary(search, "mutate", snapshot(centre))[0] for _ in range(n)]
    search.evaluate(mutants)
    search.population = [centre, *mutants]
