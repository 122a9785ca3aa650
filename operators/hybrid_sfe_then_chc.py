"""SFE sheds most features of its subsets; then CHC starts from the best of them."""

from deapfs import FeatureSelector, algorithms, datasets, steps

toolbox = algorithms.random_search(size=1, generations=100)  # It only sets the run's length.
toolbox.register("generation", steps.phases(algorithms.sfe(20), algorithms.chc(20), shares=(1, 3)))
data = datasets.load("wide")
selector = FeatureSelector(algorithm=toolbox, random_state=0).fit(data.X, data.y)
print(f"best: {selector.support_.sum()} features, search score {selector.best_score_:.3f}")
