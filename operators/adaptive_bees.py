"""BSTABC-DCM whose bees choose among three moves, by what each has lately gained."""

from deapfs import FeatureSelector, algorithms, datasets, operators

toolbox = algorithms.bstabc_dcm()
moves = toolbox.forage, operators.mut_add_drop_swap, operators.mut_drop_or_add
toolbox.register("forage", operators.adaptive(*moves))

if __name__ == "__main__":
    data = datasets.load("wide")
    selector = FeatureSelector(algorithm=toolbox, random_state=0).fit(data.X, data.y)
    print(f"best: {selector.support_.sum()} features, search score {selector.best_score_:.3f}")
    for name, share in selector.logbook_[-1].items():
        if name.startswith("share:"):
            print(f"{share:4.0%} {name}")
