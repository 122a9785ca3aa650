"""What the benchmarks share: the data, the clock and the tables."""

import time
from pathlib import Path

import numpy as np
from sklearn.impute import SimpleImputer
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler

from deapfs import datasets

RUNS = Path(__file__).parent / ".runs"
ISBPSO_SETS = [
    *("sonar", "movement", "hillvalley", "urban", "musk1", "arrhythmia", "lsvt"),
    *("madelon", "isolet5", "mfeat", "interad"),
]


def training_part(name):
    """Return 70% of a data set, imputed and scaled, so that a bare k-NN can score it."""
    data = datasets.load(name)
    y = np.unique(data.y, return_inverse=True)[1]
    X, _, y, _ = train_test_split(data.X, y, test_size=0.3, stratify=y, random_state=0)
    return make_pipeline(SimpleImputer(), MinMaxScaler()).fit_transform(X), y


def seconds(job, repeats=3, clock=time.process_time):
    """Return the median time of a job."""
    times = []
    for _ in range(repeats):
        started = clock()
        job()
        times.append(clock() - started)
    return float(np.median(times))


def print_table(header, rows):
    print("| " + " | ".join(header) + " |\n|" + "---|" * len(header), flush=True)
    for row in rows:
        print("| " + " | ".join(map(str, row)) + " |", flush=True)
    print()
