"""ISBPSO on three tasks at once: what ReliefF picks, what a filter picks, and all columns."""

from deapfs import FeatureSelector, algorithms, datasets, operators, steps, weights

swarms = [algorithms.isbpso(size=10) for _ in range(3)]
for swarm, weigh in zip(swarms, (weights.relieff, weights.symmetric_uncertainty), strict=False):
    swarm.register("weigh", weigh)
    swarm.register("columns", operators.mask_at_knee)

toolbox = algorithms.random_search(size=1, generations=60)  # It only sets the run's length.
toolbox.register("generation", steps.tasks(*swarms, interval=0.1))

data = datasets.load("wide")
selector = FeatureSelector(algorithm=toolbox, random_state=0).fit(data.X, data.y)
print(f"best: {selector.support_.sum()} features, search score {selector.best_score_:.3f}")
