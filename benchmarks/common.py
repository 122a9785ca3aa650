"""What the benchmarks share: the data, the clock and the tables."""

import json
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


def both_parts(name):
    """Return X and y of 70% of a data set, then of the rest, as a bare k-NN can score them."""
    data = datasets.load(name)
    y = np.unique(data.y, return_inverse=True)[1]
    X, X_test, y, y_test = train_test_split(data.X, y, test_size=0.3, stratify=y, random_state=0)
    prepare = make_pipeline(SimpleImputer(), MinMaxScaler()).fit(X)
    return prepare.transform(X), y, prepare.transform(X_test), y_test


def training_part(name):
    return both_parts(name)[:2]


def seconds(job, repeats=3, clock=time.process_time):
    """Return the median time of a job."""
    times = []
    for _ in range(repeats):
        started = clock()
        job()
        times.append(clock() - started)
    return float(np.median(times))


def exchange(process, message):
    """Send a line of JSON to a child process, and return the line that it answers."""
    print(json.dumps(message), file=process.stdin, flush=True)
    return json.loads(process.stdout.readline())


def print_table(header, rows):
    print("| " + " | ".join(header) + " |\n|" + "---|" * len(header), flush=True)
    for row in rows:
        print("| " + " | ".join(map(str, row)) + " |", flush=True)
    print()
