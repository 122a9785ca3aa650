"""One table, however the runs are made."""

import io
import os
import runpy
import signal
import subprocess
import sys

import pandas as pd
import pytest
from joblib import parallel_config

from deapfs import FeatureSelector, Study, compare

pytestmark = pytest.mark.slow

SCRIPT = """
import os, signal, sys
import pandas as pd
from deap import tools
from sklearn import config_context
from sklearn.feature_selection import SelectKBest, mutual_info_classif
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, MinMaxScaler
from deapfs import FeatureSelector, algorithms, compare, tune

def build(trial):
    return algorithms.ga(6, indpb=trial.suggest_float("indpb", 0.01, 0.5))

def die_if_asked(search):
    saved = os.environ.get("DIE_AFTER_SAVING")
    if saved and search.generation == 1 and open(saved).read().count("\\n") >= 9:
        os.kill(os.getpid(), signal.SIGKILL)

def table(**options):
    mine = algorithms.ga()
    mine.register("mutate", lambda individual: tools.mutFlipBit(individual, 0.1))
    entrants = {"isbpso": "isbpso", "mine": FeatureSelector(algorithm=mine, callback=die_if_asked)}
    needs_frame = FunctionTransformer(lambda X: X.rank(), feature_names_out="one-to-one")
    entrants["filter"] = make_pipeline(
        MinMaxScaler(), needs_frame, SelectKBest(mutual_info_classif, k=2)
    )
    options.update(runs=3, max_evals=150, fronts=True, metrics=["f1_macro"], random_state=0)
    with config_context(transform_output="pandas"):
        study = compare(entrants, ["wine", "iris"], **options)
        options.update(protocol="tenfold", runs=1, max_evals=30, cv=2, fronts=False, store=None)
        pooled = compare(["isbpso"], ["wine"], **options)
    terms = {"trials": 3, "runs": 3, "max_evals": 12, "measure": "fitness", "random_state": 0}
    tuned = tune(build, ["wine", "iris"], n_jobs=options.get("n_jobs"), **terms)
    results = pd.concat([study.results, pooled.results, tuned.trials])
    return results.drop(columns=["seconds", "cpu_seconds"]).to_csv(index=False)

if __name__ == "__main__":
    print(table(store=sys.argv[1]))
"""


@pytest.fixture(scope="module")
def script(tmp_path_factory):
    path = tmp_path_factory.mktemp("script") / "study.py"
    path.write_text(SCRIPT)
    return path


@pytest.fixture(scope="module")
def table(script):
    return runpy.run_path(str(script))["table"]


@pytest.fixture(scope="module")
def serial(table):
    text = table()
    assert len(pd.read_csv(io.StringIO(text))) == 24 + 2 + 3
    return text


@pytest.mark.parametrize("backend", ["loky", "multiprocessing", "threading"])
def test_two_jobs(table, serial, backend):
    with parallel_config(backend):
        assert table(n_jobs=2) == serial


def test_the_back_ends_own_number_of_jobs_is_used():
    def note_process(search):
        search.logbook[-1]["process"] = os.getpid()

    with parallel_config("multiprocessing", n_jobs=2):
        study = compare([FeatureSelector(callback=note_process)], ["iris"], runs=1, max_evals=40)
    assert (study.curves["process"] != os.getpid()).all()


def test_a_run_that_kills_its_worker_fails_alone():
    fatal = FeatureSelector(algorithm="sfs", callback=lambda search: os._exit(1))
    with pytest.warns(UserWarning, match=r"1 run\(s\) failed"):
        study = compare(["ga", fatal], ["iris"], runs=1, max_evals=40, n_jobs=2)
    assert study.failures["algorithm"].tolist() == ["sfs"]
    assert study.results["algorithm"].tolist() == ["ga", "all features"]


def test_scoop(script, serial, scoop, tmp_path):
    assert serial in scoop(script, str(tmp_path))


@pytest.mark.skipif(not hasattr(signal, "SIGKILL"), reason="needs SIGKILL")
def test_kill_and_resume(script, serial, tmp_path, monkeypatch, capsys):
    command, saved = [sys.executable, script, tmp_path], tmp_path / "runs.jsonl"
    with monkeypatch.context() as patch:
        patch.setenv("DIE_AFTER_SAVING", str(saved))
        assert subprocess.run(command, check=False).returncode == -signal.SIGKILL
    assert len(Study.open(tmp_path).results) == 9
    monkeypatch.setattr(sys, "argv", [str(script), str(tmp_path)])
    runpy.run_path(str(script), run_name="__main__")
    assert serial in capsys.readouterr().out
    assert len(saved.read_text().splitlines()) == 24
