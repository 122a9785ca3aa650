"""Our operators in DEAP's own eaSimple, on creator lists."""

import random

from deap import algorithms, base, creator, tools

from deapfs import operators

creator.create("FitnessMax", base.Fitness, weights=(1.0,))
creator.create("Individual", list, fitness=creator.FitnessMax)

toolbox = base.Toolbox()
toolbox.register("evaluate", lambda bits: (sum(bits),))
toolbox.register("select", tools.selTournament, tournsize=3)
toolbox.register("mate", operators.cx_one_point)
toolbox.register("mutate", operators.mut_sticky_flip, life=10)

random.seed(0)
population = [creator.Individual(bits) for bits in operators.init_random(n=30, n_bits=40)]
best = tools.HallOfFame(1)
algorithms.eaSimple(population, toolbox, 0.6, 0.4, ngen=40, halloffame=best, verbose=False)
print(f"best: {sum(best[0])} of 40 bits set")
