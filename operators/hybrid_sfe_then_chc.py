"""SFE sheds most features of each subset; then CHC crosses what is left."""

from deapfs import FeatureSelector, algorithms, datasets, steps

toolbox = algorithms.sfe(size=20, generations=100)
toolbox.register("generation", steps.phases(algorithms.sfe(), algorithms.chc(), shares=(1, 3)))
data = datasets.load("wide")
selector = FeatureSelector(algorithm=toolbox, random_state=0).fit(data.X, data.y)
print(f"best: {selector.support_.sum()} features, search score {selector.best_score_:.3f}")
