"""A GA with sticky-flip mutation and scouts."""

from deapfs import FeatureSelector, algorithms, datasets, operators, steps

toolbox = algorithms.ga()
toolbox.register("mutate", operators.mut_sticky_flip)
toolbox.register("generation", steps.sequence(toolbox.generation, steps.scout_phase))
data = datasets.load("wide")
selector = FeatureSelector(algorithm=toolbox, random_state=0).fit(data.X, data.y)
print(f"best: {selector.support_.sum()} features, search score {selector.best_score_:.3f}")
