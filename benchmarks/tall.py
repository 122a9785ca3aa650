"""The default algorithm on tall tables: its time, and what it loses by using a sample of the rows.

python benchmarks/tall.py
"""

import time
import warnings

from common import print_table
from made_up import tall_table
from sklearn.base import clone
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression

from deapfs import FeatureSelector, KNNClassifier

X, y = tall_table(1_000_000, seed=2026)
FRESH = tall_table(20_000, seed=2027)
MODELS = [
    (LogisticRegression(), {}),
    (HistGradientBoostingClassifier(max_iter=60, early_stopping=False), {}),
    (KNNClassifier(), {"max_evals": 300}),
]


def timed_fit(selector, n_rows):
    started = time.process_time()
    return clone(selector).fit(X[:n_rows], y[:n_rows]), time.process_time() - started


def held_out(selector, n_rows):
    model = clone(selector.estimator_).fit(selector.transform(X[:n_rows]), y[:n_rows])
    score = model.score(selector.transform(FRESH[0]), FRESH[1])
    return f"{100 * score:.2f} ({selector.support_.sum()})"


def row(model, settings):
    selector = FeatureSelector(model, random_state=0, **settings)
    timed_fit(selector, 100)
    (_, small), (sampled, large), (_, huge) = (timed_fit(selector, 10**n) for n in (4, 5, 6))
    sampled.toolbox_.unregister("rows")
    whole, _ = timed_fit(selector.set_params(algorithm=sampled.toolbox_), 10**5)
    times = f"{small:.1f}", f"{large / small:.1f}x", f"{huge / small:.1f}x"
    return [type(model).__name__, *times, held_out(sampled, 10**5), held_out(whole, 10**5)]


if __name__ == "__main__":
    header = ["Model", "10,000 rows (s)", "100,000", "1,000,000", "On a sample", "On all rows"]
    print_table(header, (row(*each) for each in MODELS))
    with warnings.catch_warnings(action="ignore"):
        seconds = timed_fit(FeatureSelector(max_time=5, random_state=0), 200_000)[1]
    print(f"k-NN on 200,000 rows with max_time=5: {seconds:.1f} s of CPU time")
