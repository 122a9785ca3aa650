"""Any bit-string problem, through deapfs.run."""

import numpy as np

import deapfs

value, weight = np.random.default_rng(0).integers(1, 50, (2, 40))
CAPACITY = 300


def pack(bits):
    load = weight @ bits
    return (value @ bits if load <= CAPACITY else CAPACITY - load,)


toolbox = deapfs.algorithms.isbpso()
toolbox.register("evaluate", pack)
toolbox.register("weigh", lambda: np.log(value / weight))
result = deapfs.run(toolbox, n_bits=40, random_state=0)
print(f"best: value {result.fitness:.0f}, weight {weight @ result.best} of {CAPACITY}")
