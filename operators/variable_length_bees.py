"""A bee colony whose sources reach only the best-ranked features, and shrink when it stalls."""

from deapfs import FeatureSelector, algorithms, datasets, operators, steps, weights

toolbox = algorithms.bstabc_dcm(generations=50)
toolbox.register("weigh", weights.symmetric_uncertainty)
toolbox.register("population", operators.init_reaches, n=12, divisions=6)
toolbox.unregister("start")  # It would drop half of the sources, and whole divisions with them.
shortening = steps.when_stalled(0.05, steps.shorten_reaches)
toolbox.register("generation", steps.sequence(shortening, toolbox.generation))

data = datasets.load("wide")
selector = FeatureSelector(algorithm=toolbox, random_state=0).fit(data.X, data.y)
print(f"best: {selector.support_.sum()} features, search score {selector.best_score_:.3f}")
