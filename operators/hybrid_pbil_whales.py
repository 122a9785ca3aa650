"""PBIL whose samples each try a whale's move before it learns from them."""

from deapfs import FeatureSelector, algorithms, datasets, operators, steps

toolbox = algorithms.pbil(generations=30)
toolbox.register("move", operators.mut_whale)
toolbox.register("generation", steps.sequence(toolbox.generation, steps.climb))
data = datasets.load("wide")
selector = FeatureSelector(algorithm=toolbox, random_state=0).fit(data.X, data.y)
print(f"best: {selector.support_.sum()} features, search score {selector.best_score_:.3f}")
