"""A swarm, a bee colony and a GA side by side, passing their best round a ring."""

from deapfs import FeatureSelector, algorithms, datasets, steps

ring = steps.islands(algorithms.isbpso(10), algorithms.abc(10), algorithms.ga(10), interval=0.2)
toolbox = algorithms.random_search(size=1, generations=30)  # It only sets the run's length.
toolbox.register("generation", ring)

data = datasets.load("breast_cancer")
selector = FeatureSelector(algorithm=toolbox, random_state=0).fit(data.X, data.y)
print(f"score {selector.best_score_:.3f} with {selector.support_.sum()} features")
