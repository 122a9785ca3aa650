"""Whole fits beside sklearn-genetic-opt, NiaPy's PSO and scikit-learn's sequential selector.

The peers take about an hour, so each result is kept in benchmarks/.runs/peers and reused.
"""

import argparse
import json
import os
import subprocess
import sys
import warnings
from pathlib import Path

import numpy as np
from common import ISBPSO_SETS, RUNS, print_table, seconds, training_part
from scipy.stats import gmean
from sklearn.model_selection import PredefinedSplit, StratifiedKFold
from threadpoolctl import threadpool_limits

import deapfs

FOLDER = RUNS / "peers"
EVOLUTIONARY = ["sklearn-genetic-opt", "niapy"]
SEQUENTIAL_SETS = ["musk1", "madelon"]
ROUNDS = 10


def peer_python(base):
    environment = FOLDER / "venv"
    python = environment / "bin" / "python"
    if not (environment / "ready").exists():
        subprocess.run([base, "-m", "venv", environment], check=True)
        install = ["-m", "pip", "install", "--quiet", "sklearn-genetic-opt>=0.14", "niapy"]
        subprocess.run([python, *install], check=True)
        (environment / "ready").touch()
    return python


def problem_file(name):
    path = FOLDER / f"{name}.npz"
    if not path.exists():
        X, y = training_part(name)
        fold = np.empty(len(y), int)
        splitter = StratifiedKFold(5, shuffle=True, random_state=0)
        for number, (_, test) in enumerate(splitter.split(X, y)):
            fold[test] = number
        np.savez(path, X=X, y=y, fold=fold)
    return path


def time_peer(python, peer, name, *arguments):
    path = FOLDER / f"{name}.{peer}.json"
    if not path.exists():
        print(f"running {peer} on {name}", file=sys.stderr)
        command = [python, Path(__file__).with_name("peer.py"), peer, problem_file(name)]
        one_thread = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
        path.write_bytes(subprocess.check_output([*command, *arguments], env=one_thread))
    return json.loads(path.read_text())["seconds"]


def time_deapfs(name, **settings):
    problem = np.load(problem_file(name))
    X, y, cv = problem["X"], problem["y"], PredefinedSplit(problem["fold"])
    selector = deapfs.FeatureSelector(cv=cv, random_state=0, **settings)
    selector.fit(X, y)
    return seconds(lambda: selector.fit(X, y))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--python", default="python3.12", help="Python 3.12+, for the peers")
    parser.add_argument("--sets", nargs="+", default=ISBPSO_SETS)
    arguments = parser.parse_args()
    FOLDER.mkdir(parents=True, exist_ok=True)
    python = peer_python(arguments.python)
    peers = {
        name: [time_peer(python, peer, name) for peer in EVOLUTIONARY] for name in arguments.sets
    }
    sequential = {
        name: time_peer(python, "scikit-learn", name, str(ROUNDS))
        for name in SEQUENTIAL_SETS
        if name in arguments.sets
    }

    rows, ratios = [], []
    for name, times in peers.items():
        ours = time_deapfs(name, algorithm="isbpso")
        ratios.append(min(times) / ours)
        rows.append([name, f"{ours:.2f}", *(f"{t:.0f}" for t in times), f"{ratios[-1]:.0f}x"])
    rows.append(["geometric mean", "", "", "", f"{gmean(ratios):.0f}x"])
    print_table(["Data set", "ISBPSO (s)", *(f"{p} (s)" for p in EVOLUTIONARY), "Ratio"], rows)

    rows = []
    for name, theirs in sequential.items():
        ours = time_deapfs(name, algorithm="sfs", min_features=ROUNDS, max_features=ROUNDS)
        rows.append([name, f"{ours:.2f}", f"{theirs:.1f}", f"{theirs / ours:.0f}x"])
    print_table(["Data set", "sfs (s)", "SequentialFeatureSelector (s)", "Ratio"], rows)


if __name__ == "__main__":
    warnings.filterwarnings("ignore", "The least populated class")
    with threadpool_limits(1):
        main()
