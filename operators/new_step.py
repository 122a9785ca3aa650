"""A new step. The loop gives it the budget, the cache, the constraints and the seed."""

from deapfs import FeatureSelector, algorithms, datasets, operators, steps


def prune_best(search):
    present = operators.get_bits(search.best).nonzero()[0]
    candidates = [operators.Individual(search.best) for _ in present]
    for candidate, bit in zip(candidates, present, strict=True):
        candidate[bit] = 0
    search.evaluate(candidates)


toolbox = algorithms.isbpso()
toolbox.register("generation", steps.sequence(toolbox.generation, steps.every(0.1, prune_best)))
data = datasets.load("wide")
selector = FeatureSelector(algorithm=toolbox, random_state=0).fit(data.X, data.y)
print(f"best: {selector.support_.sum()} features, search score {selector.best_score_:.3f}")
