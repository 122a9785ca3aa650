"""Each mutation and move on its own, in a plain DEAP toolbox."""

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
NEEDS = {
    ops.mut_sticky_flip: {"best": best},
    ops.mut_dynamic_sticky_flip: {"best": best, "progress": 0.5},
    ops.mut_probability_flip: {"best": best},
    ops.mut_binary_velocity: {"best": best, "transfer": "V2"},
    ops.mut_quantum_rotation: {"best": best},
    ops.mut_velocity: {"best": best},
    ops.mut_comprehensive_learning: {"population": population},
    ops.mut_competitive: {"winner": best, "centre": sum(positions) / len(positions)},
    ops.mut_grey_wolf: {"leaders": population[:3]},
    ops.mut_brainstorm: {"clusters": [positions], "centres": [best.position]},
    ops.mut_bee: {"population": population},
    ops.mut_superior_tracking: {"population": population},
    ops.mut_whale: {"population": population, "best": best},
    ops.mut_hawk: {"population": population, "best": best},
    ops.mut_binary_differential: {"population": population},
    ops.mut_levy_flight: {"scale": 0.5},
    ops.mut_drop_share: {},
    ops.mut_cauchy: {},
    ops.mut_flip_unmasked: {"flips": 3},
    ops.mut_add_drop_swap: {},
}

toolbox = base.Toolbox()
worst = min(population, key=lambda member: member.fitness)
print("".join(map(str, worst)), "before")
for operator, state in NEEDS.items():
    toolbox.register("mutate", operator, **state)
    (moved,) = toolbox.mutate(toolbox.clone(worst))
    print("".join(map(str, moved)), operator.__name__)
