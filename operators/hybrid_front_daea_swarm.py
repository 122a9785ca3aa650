"""CMDPSO with DAEA's small start and survival, and SparseEA's mutation on filter ranks."""

from deapfs import FeatureSelector, algorithms, datasets, operators, weights

toolbox = algorithms.cmdpso(generations=30)
toolbox.register("population", operators.init_small, n=30)
toolbox.register("survive", operators.sel_daea)
toolbox.register("weigh", weights.mutual_information)
toolbox.register("mutate", operators.mut_ranked)
data = datasets.load("wide")
selector = FeatureSelector(algorithm=toolbox, random_state=0).fit(data.X, data.y)
print(selector.front_[["n_selected", "score"]])
