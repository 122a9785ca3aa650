"""Whole fits beside sklearn-genetic-opt, NiaPy's PSO and scikit-learn's sequential selector.

Left to themselves the peers take an hour. So each runs its whole search once, on scores from the
kernel, and the result is kept in benchmarks/.runs/peers. A sample of the subsets that it asked for
is then cross-validated in its own environment, in turns with our fits. Its time is that of its own
code, plus its number of cross-validations times their mean. --whole runs the peers unaided instead.
"""

import argparse
import json
import os
import subprocess
import sys
import warnings
from functools import partial
from pathlib import Path

import numpy as np
from common import ISBPSO_SETS, RUNS, both_parts, exchange, print_table, seconds
from peer import ROUNDS
from scipy.stats import gmean
from sklearn.model_selection import PredefinedSplit, StratifiedKFold
from sklearn.neighbors import KNeighborsClassifier
from threadpoolctl import threadpool_limits

from deapfs import FeatureSelector
from deapfs._families import find_predictor, make_task
from deapfs._scoring.predictions import WINNERS_IN_DOUBT

FOLDER = RUNS / "peers"
GENETIC, SWARM, GREEDY = "sklearn-genetic-opt", "niapy", "scikit-learn"
SEQUENTIAL_SETS = ["musk1", "madelon"]
SAMPLE, TURNS = 60, 5
OURS = {
    "isbpso": {},
    "ga": {"size_weight": 0},
    "sfs": {"min_features": ROUNDS, "max_features": ROUNDS},
}


def peer_python(base):
    environment = FOLDER / "venv"
    python = environment / "bin" / "python"
    if not (environment / "ready").exists():
        subprocess.run([base, "-m", "venv", environment], check=True)
        install = ["-m", "pip", "install", "--quiet", "sklearn-genetic-opt==0.14.0", "niapy"]
        subprocess.run([python, *install], check=True)
        (environment / "ready").touch()
    return python


class Problem:
    def __init__(self, name, python):
        self.name, self.python, self.path = name, python, FOLDER / f"{name}.npz"
        self.X, self.y, self.X_test, self.y_test = both_parts(name)
        fold = np.empty(len(self.y), int)
        splitter = StratifiedKFold(5, shuffle=True, random_state=0)
        for number, (_, test) in enumerate(splitter.split(self.X, self.y)):
            fold[test] = number
        self.cv = PredefinedSplit(fold)
        np.savez(self.path, X=self.X, y=self.y, fold=fold)

    def start(self, job, peer="-"):
        command = [self.python, Path(__file__).with_name("peer.py"), job, peer, self.path]
        one_thread = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        return subprocess.Popen(command, env=one_thread, text=True, **pipes)

    def record(self, job, peer):
        path = FOLDER / f"{self.name}.{peer}.{job}.json"
        if not path.exists():
            print(f"running {peer} on {self.name}", file=sys.stderr)
            path.write_text(json.dumps(self._run(job, peer)))
        return json.loads(path.read_text())

    def _run(self, job, peer):
        task = make_task(self.X, self.y, KNeighborsClassifier(), "accuracy", self.cv, 0)
        predictor, asked = find_predictor(task), []
        with self.start(job, peer) as process:
            message = json.loads(process.stdout.readline())
            while isinstance(message, list):
                asked.append(message)
                mask = np.isin(np.arange(self.X.shape[1]), message)
                # Doubts are ignored: of equally near rows, the kernel takes its own choice.
                scores = [
                    np.mean(fold.winners == self.y[predictor.tested_rows[fold.split]])
                    for fold in predictor.predict(mask[None], WINNERS_IN_DOUBT)
                ]
                message = exchange(process, scores)
        sample = [asked[int((i + 0.5) * len(asked) / SAMPLE)] for i in range(SAMPLE) if asked]
        return message | {"n_asked": len(asked), "sample": sample}

    def compare(self, recipes, peers, job):
        """Return each entrant's seconds, held-out accuracy and subset size."""
        records = {peer: self.record(job, peer) for peer in peers}
        selectors = {
            name: FeatureSelector(algorithm=name, cv=self.cv, random_state=0, **OURS[name])
            for name in recipes
        }
        times = {name: [] for name in recipes}
        with self.start("time") as timer:
            exchange(timer, [[0]])
            for turn in range(TURNS):
                for name, selector in selectors.items():
                    if sum(times[name]) < 5:
                        times[name].append(seconds(partial(selector.fit, self.X, self.y), 1))
                for record in records.values():
                    sampled = exchange(timer, record["sample"][turn::TURNS])
                    record["seconds"] += sampled * record["n_asked"] / SAMPLE
        for name, selector in selectors.items():
            selected = selector.get_support(indices=True)
            records[name] = {"seconds": np.median(times[name]), "selected": selected}
        return {
            name: (record["seconds"], self.held_out(record["selected"]), len(record["selected"]))
            for name, record in records.items()
        }

    def held_out(self, columns):
        model = KNeighborsClassifier().fit(self.X[:, columns], self.y)
        return 100 * model.score(self.X_test[:, columns], self.y_test)


def print_comparison(results, ours, peers):
    def cell(time, accuracy, size):
        return f"{time:.{2 if time < 10 else 0}f} s, {accuracy:.1f}%, {size:.0f}"

    names, rows = [ours, *peers], []
    figures = np.array([[result[name] for name in names] for result in results.values()])
    ratios = figures[:, 1:, 0].min(axis=1) / figures[:, 0, 0]
    means = np.column_stack([gmean(figures[..., 0]), figures[..., 1:].mean(axis=0)])
    for label, row, ratio in zip(
        [*results, "mean"], [*figures, means], [*ratios, gmean(ratios)], strict=True
    ):
        rows.append([label, *(cell(*entrant) for entrant in row), f"{ratio:.0f}x"])
    print_table(["Data set", *names, "Ratio"], rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--python", default="python3.12", help="Python 3.12+, for the peers")
    parser.add_argument("--sets", nargs="+", default=ISBPSO_SETS)
    parser.add_argument("--whole", dest="job", action="store_const", const="whole")
    arguments = parser.parse_args()
    FOLDER.mkdir(parents=True, exist_ok=True)
    python, job = peer_python(arguments.python), arguments.job or "search"
    FeatureSelector(algorithm="isbpso", max_evals=60).fit(*both_parts("iris")[:2])

    evolved, greedy = {}, {}
    for name in arguments.sets:
        problem = Problem(name, python)
        evolved[name] = problem.compare(["isbpso", "ga"], [GENETIC, SWARM], job)
        if name in SEQUENTIAL_SETS:
            greedy[name] = problem.compare(["sfs"], [GREEDY], job)
    print("Each cell holds CPU seconds, held-out accuracy and the number of features.\n")
    print_comparison(evolved, "isbpso", [GENETIC, SWARM])
    print_comparison(evolved, "ga", [GENETIC])
    if greedy:
        print_comparison(greedy, "sfs", [GREEDY])


if __name__ == "__main__":
    warnings.filterwarnings("ignore", "The least populated class")
    with threadpool_limits(1):
        main()
