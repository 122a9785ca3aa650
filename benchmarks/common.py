"""What the benchmarks share: the data, the clock and the tables."""

import json
import os
import time
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import numpy as np
from sklearn.impute import SimpleImputer
from sklearn.model_selection import cross_val_score, train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler

from deapfs import datasets
from deapfs._scoring.cross_validation import CrossValidation
from deapfs._scoring.fast import FastCrossValidation

RUNS = Path(__file__).parent / ".runs"
SUITE = [
    *("heart", "pima", "vehicle", "bank", "hepatitis", "annealing", "qsar", "fourier", "promoter"),
    *("chess", "waveform", "robot", "ozone", "micromass", "glioma", "yale", "relathe", "warpar"),
    *("prostate", "housing", "triazines", "pol", "puma", "autoprice", "leukemia1", "dlbcl"),
    *("tumors9", "srbct"),
]
ISBPSO_SETS = [
    *("sonar", "movement", "hillvalley", "urban", "musk1", "arrhythmia", "lsvt"),
    *("madelon", "isolet5", "mfeat", "interad"),
]


def load(name, **options):
    """Load a data set by its name, or by a path such as suite/dlbcl under DEAPFS_DATA."""
    is_path = "/" in name
    return datasets.load(
        Path(os.environ["DEAPFS_DATA"], f"{name}.csv.gz") if is_path else name, **options
    )


def both_parts(name):
    """Return X and y of 70% of a data set, then of the rest, as a bare k-NN can score them."""
    data = load(name)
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


class Gain(NamedTuple):
    """How many times as fast a whole fit is as calls of ``cross_val_score``."""

    every: float
    """Against a call for each evaluation."""
    distinct: float
    """Against a call for each distinct subset."""
    settled: float
    """The share of folds on which the real estimator was fitted."""
    difference: float
    """The largest difference in a sampled score."""


def gain_of_a_fit(selector, estimator, X, y, n_sampled=12):
    """Time a fit on a fast path, and `estimator` on subsets spread evenly over its search."""
    batches, fits = [], []
    score, fit_split = FastCrossValidation.score, CrossValidation.fit_split

    def noting_scores(measure, masks):
        batches.append((np.packbits(masks, axis=1), score(measure, masks)))
        return batches[-1][1]

    with (
        mock.patch.object(FastCrossValidation, "score", noting_scores),
        mock.patch.object(CrossValidation, "fit_split", lambda *a: fits.append(0) or fit_split(*a)),
    ):
        ours = seconds(lambda: selector.fit(X, y), repeats=1)
    packed, values = (np.concatenate(each) for each in zip(*batches, strict=True))
    sample, cv = (
        ((np.arange(n_sampled) + 0.5) * len(packed) / n_sampled).astype(int),
        selector.splits_,
    )
    subsets = [X[:, np.flatnonzero(np.unpackbits(row))] for row in packed[sample]]
    started = time.process_time()
    theirs = [
        cross_val_score(estimator, each, y, scoring=selector.scoring, cv=cv) for each in subsets
    ]
    ratio = (time.process_time() - started) / n_sampled / ours
    n_distinct, difference = (
        len(np.unique(packed, axis=0)),
        abs(values[sample] - np.mean(theirs, axis=1)),
    )
    return Gain(
        ratio * selector.n_evals_,
        ratio * n_distinct,
        len(fits) / n_distinct / len(cv),
        difference.max(),
    )


def exchange(process, message):
    """Send a line of JSON to a child process, and return the line that it answers."""
    print(json.dumps(message), file=process.stdin, flush=True)
    return json.loads(process.stdout.readline())


def print_table(header, rows):
    print("| " + " | ".join(header) + " |\n|" + "---|" * len(header), flush=True)
    for row in rows:
        print("| " + " | ".join(map(str, row)) + " |", flush=True)
    print()
