"""A new operator. It gets the shared state that it names: here best, allowed and rng."""

from deapfs import FeatureSelector, algorithms, datasets, operators


def mut_copy_best(individual, rate=0.3, *, best, allowed, rng):
    bits = operators.get_bits(individual).copy()
    copied = rng.random(len(bits)) < rate
    bits[copied] = operators.get_bits(best)[copied]
    operators.set_bits(individual, bits)
    return operators.mut_flip_unmasked(individual, allowed=allowed, rng=rng)


toolbox = algorithms.isbpso()
toolbox.register("mutate", mut_copy_best, rate=0.5)
data = datasets.load("wide")
selector = FeatureSelector(algorithm=toolbox, random_state=0).fit(data.X, data.y)
print(f"best: {selector.support_.sum()} features, search score {selector.best_score_:.3f}")
