"""BSTABC-DCM with weighted initialisation and bit masking."""

from deapfs import FeatureSelector, algorithms, datasets, operators, steps, weights

toolbox = algorithms.bstabc_dcm()
toolbox.register("weigh", weights.mutual_information)
toolbox.register("population", operators.init_weighted, n=10)
toolbox.register("mask", operators.mask_unused_bits)
toolbox.register("generation", steps.sequence(steps.every(0.25, steps.narrow), toolbox.generation))
data = datasets.load("wide")
selector = FeatureSelector(algorithm=toolbox, random_state=0).fit(data.X, data.y)
print(f"best: {selector.support_.sum()} features, search score {selector.best_score_:.3f}")
