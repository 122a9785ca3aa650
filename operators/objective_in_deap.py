"""Our fast score in DEAP's own eaMuPlusLambda: accuracy against size.

Run it plainly, or with `python -m scoop -n 2 objective_in_deap.py`. The front is the same.
SCOOP opens ports to the network, without authentication: read docs/reference/clusters.md first.
"""

import random

import scoop
from deap import algorithms, base, creator, tools
from scoop import futures

from deapfs import Objective, datasets

creator.create("ScoreAndSize", base.Fitness, weights=(1.0, -1.0))
creator.create("Subset", list, fitness=creator.ScoreAndSize)


def score_and_size(objective, bits):
    return *objective(bits), sum(bits)


if __name__ == "__main__":  # Every worker imports this file.
    data = datasets.load("breast_cancer")
    toolbox = base.Toolbox()
    toolbox.register("evaluate", score_and_size, Objective(data.X, data.y, random_state=0))
    toolbox.register("map", futures.map if scoop.IS_RUNNING else map)
    toolbox.register("select", tools.selNSGA2)
    toolbox.register("mate", tools.cxUniform, indpb=0.5)
    toolbox.register("mutate", tools.mutFlipBit, indpb=0.05)

    random.seed(0)
    population = [creator.Subset(random.choices((0, 1), k=data.X.shape[1])) for _ in range(20)]
    front = tools.ParetoFront()
    algorithms.eaMuPlusLambda(population, toolbox, 20, 20, 0.6, 0.4, 15, None, front, verbose=False)
    for subset in front:
        print("accuracy {:.3f} with {:.0f} features".format(*subset.fitness.values))
