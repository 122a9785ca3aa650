"""ISBPSO with Cauchy mutation of the global best."""

from deapfs import FeatureSelector, algorithms, datasets, operators, steps

toolbox = algorithms.isbpso()
toolbox.register("perturb", operators.mut_cauchy)
toolbox.register("generation", steps.sequence(toolbox.generation, steps.perturb_best))
data = datasets.load("wide")
selector = FeatureSelector(algorithm=toolbox, random_state=0).fit(data.X, data.y)
print(f"best: {selector.support_.sum()} features, search score {selector.best_score_:.3f}")
