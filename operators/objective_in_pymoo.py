"""Our fast score in pymoo's NSGA-II, a batch at a time. It needs `pip install pymoo`."""

import numpy as np
from pymoo.algorithms.moo.nsga2 import NSGA2
from pymoo.core.problem import Problem
from pymoo.operators.crossover.pntx import TwoPointCrossover
from pymoo.operators.mutation.bitflip import BitflipMutation
from pymoo.operators.sampling.rnd import BinaryRandomSampling
from pymoo.optimize import minimize

from deapfs import Objective, datasets

data = datasets.load("breast_cancer")
objective = Objective(data.X, data.y, random_state=0)


class Selection(Problem):
    def _evaluate(self, masks, out, **_):
        out["F"] = np.column_stack([masks.sum(axis=1), 1 - objective.scores(masks)])


problem = Selection(n_var=data.X.shape[1], n_obj=2, xl=0, xu=1, vtype=bool)
nsga2 = NSGA2(20, BinaryRandomSampling(), crossover=TwoPointCrossover(), mutation=BitflipMutation())
for size, error in np.unique(minimize(problem, nsga2, ("n_gen", 15), seed=0).F, axis=0):
    print(f"accuracy {1 - error:.3f} with {size:.0f} features")
