"""ISBPSO with DEAP's uniform crossover and roulette selection."""

from deap import tools

from deapfs import FeatureSelector, algorithms, datasets

toolbox = algorithms.isbpso()
toolbox.register("mate", tools.cxUniform, indpb=0.5)
toolbox.register("select", tools.selRoulette)
data = datasets.load("wide")
selector = FeatureSelector(algorithm=toolbox, random_state=0).fit(data.X, data.y)
print(f"best: {selector.support_.sum()} features, search score {selector.best_score_:.3f}")
