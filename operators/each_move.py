"""Each mutation and move on its own, in a plain DEAP toolbox."""

import inspect
import random

from deap import base

from deapfs import operators as ops

random.seed(0)
population = ops.init_uniform(n=5, n_bits=24)
for member in population:
    member.fitness.values = (sum(member),)
best = max(population, key=lambda member: member.fitness)
positions = [member.position for member in population]

# Outside deapfs.run, the shared state that an operator needs is given by hand.
STATE = {"best": best, "winner": best, "leaders": population[:3], "population": population}
STATE |= {"centre": best.position, "centres": [best.position], "clusters": [positions]}
STATE |= {"progress": 0.5, "index": 1, "leader": best, "steering": positions[:2]}

toolbox = base.Toolbox()
worst = min(population, key=lambda member: member.fitness)
print("".join(map(str, worst)), "before")
for operator in (getattr(ops, name) for name in ops.__all__ if name.startswith("mut_")):
    state = {key: STATE[key] for key in inspect.signature(operator).parameters if key in STATE}
    toolbox.register("mutate", operator, **state)
    (moved,) = toolbox.mutate(toolbox.clone(worst))
    print("".join(map(str, moved)), operator.__name__)
