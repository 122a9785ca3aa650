"""The cookbook's moving bands on near-infrared spectra, beside single columns and all of them."""

import argparse
import runpy
from pathlib import Path

import numpy as np
from common import print_table
from matplotlib.figure import Figure
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import deapfs

COOKBOOK = Path(__file__).parents[1] / "operators"


def plot(X, supports, path):
    figure = Figure(figsize=(7, 3.2), layout="constrained")
    above, below = figure.subplots(2, sharex=True)
    above.plot(np.mean(X, axis=0), color="0.3")
    above.set(ylabel="mean spectrum")
    for run, support in enumerate(supports, start=1):
        below.fill_between(range(len(support)), run - 0.4, run + 0.4, where=support, color="C0")
    below.set(xlabel="column", ylabel="bands, by split", yticks=[1, len(supports)])
    figure.savefig(path)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", help="a file of spectra, with the target last")
    parser.add_argument("--plot", default=COOKBOOK / "moving_bands.png")
    options = parser.parse_args()
    data, recipe = deapfs.datasets.load(options.data), runpy.run_path(COOKBOOK / "moving_bands.py")
    entrants = {
        "moving bands": recipe["moving_bands"](),
        "single columns": deapfs.algorithms.guided_annealing(size=10),
    }
    entrants["single columns"].unregister("guide")
    settings = {"estimator": make_pipeline(StandardScaler(), Ridge()), "random_state": 2026}
    study = deapfs.compare(entrants, {"spectra": (data.X, data.y)}, max_evals=310, **settings)
    rows = []
    for name, runs in study.results.groupby("algorithm", sort=False):
        supports = study.supports("spectra", name).to_numpy()
        n_bands = np.mean([len(recipe["bands_of"](support)) for support in supports])
        score = f"{runs['test_score'].mean():.3f} ± {runs['test_score'].std():.3f}"
        rows.append([name, score, f"{runs['n_selected'].mean():.0f}", f"{n_bands:.1f}"])
    print_table(["Selection", "Held-out R²", "Columns", "Bands"], rows)
    plot(data.X.to_numpy(), np.asarray(study.supports("spectra", "moving bands")), options.plot)


if __name__ == "__main__":
    main()
