"""Steps that breed, through DEAP's aliases ``select``, ``mate`` and ``mutate``."""

from collections.abc import Sequence
from typing import Any

from deapfs._core.individual import snapshot
from deapfs._loop.search import Search
from deapfs.operators._state import personal_best
from deapfs.steps._shared import vary

_TRIES_AT_A_NEW_CHILD = 5


def breed(search: Search, cxpb: float = 0.9, mutpb: float = 1.0, distinct: bool = False) -> None:
    """Breed as many children as parents; ``survive`` picks the next population from them all.

    A pair is crossed with probability `cxpb`, and a child mutated with probability `mutpb`. If
    `distinct`, a child that repeats a parent or a sibling is mutated again, a few times at most.
    """
    parents = search.population
    children = _children(search, parents, cxpb, mutpb)
    if distinct:
        seen = set(map(bytes, parents))
        for index in range(len(children)):
            for _ in range(_TRIES_AT_A_NEW_CHILD):
                if bytes(children[index]) not in seen:
                    break
                (children[index],) = vary(search, "mutate", children[index])
            seen.add(bytes(children[index]))
    search.evaluate(children)
    survivors = search.select("survive", parents + children, len(parents))
    # A selection may return one individual twice, and other steps change members in place.
    search.population, taken = [], set()
    for survivor in survivors:
        search.population.append(
            search.toolbox.clone(survivor) if id(survivor) in taken else survivor
        )
        taken.add(id(survivor))


def breed_bests(search: Search, cxpb: float = 0.9, mutpb: float = 1.0) -> None:
    """Breed the personal bests, and keep the fittest of them and their children (Li et al. 2021).

    A surviving best stays with its particle. The other particles, in order, receive the surviving
    children, fittest first, and do not move. A member with no ``pbest`` is replaced by the child.
    """
    population = search.population
    bests = [snapshot(personal_best(member)) for member in population]
    children = _children(search, bests, cxpb, mutpb)
    search.evaluate(children)
    pool, size = bests + children, len(bests)
    ranked = sorted(range(len(pool)), key=lambda i: pool[i].fitness.wvalues, reverse=True)
    heirs = [pool[i] for i in ranked[:size] if i >= size]
    for index, heir in zip(sorted(i for i in ranked[size:] if i < size), heirs, strict=True):
        if hasattr(population[index], "pbest"):
            population[index].pbest = snapshot(heir)
        else:
            population[index] = heir


def _children(search: Search, parents: Sequence[Any], cxpb: float, mutpb: float) -> list[Any]:
    count, rng = len(parents), search.rng
    children = list(map(search.toolbox.clone, search.select("select", parents, count)))
    if count % 2:
        children += map(search.toolbox.clone, search.select("select", parents, 1))
    for i in range(0, len(children), 2):
        # DEAP's point crossovers raise on a single bit, where there is nothing to cross.
        if rng.random() < cxpb and search.n_bits > 1:
            children[i : i + 2] = vary(search, "mate", children[i], children[i + 1])
    return [
        vary(search, "mutate", child)[0] if rng.random() < mutpb else child
        for child in children[:count]
    ]
