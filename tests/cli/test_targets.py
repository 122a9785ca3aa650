import json

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from sklearn.metrics import f1_score, make_scorer

from deapfs import FeatureSelector
from deapfs._cli import main

QUICK = "--seed 0 --max-evals 20"


@pytest.fixture(autouse=True)
def table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(90, 4)), columns=list("abcd"))
    table["noisy"] = table.a + rng.normal(0, 1, 90) > 0.6
    table.iloc[:, :4].assign(y=np.where(table.noisy, "yes", "no")).to_csv("t.csv", index=False)
    return table


def run(command, exit_code=0):
    result = CliRunner().invoke(main, command.split(), catch_exceptions=False)
    assert result.exit_code == exit_code, result.stderr
    return result


@pytest.mark.parametrize(
    ("classes", "option", "positive"),
    [
        (("no", "yes"), "", "yes"),
        (("no", "yes"), "--positive no", "no"),
        (("01", "02"), "", "1"),
        (("01", "02"), "--positive 02", "2"),
        (("2", "4"), "", "4"),
    ],
)
def test_f1_is_that_of_the_positive_class(table, classes, option, positive):
    X, y = table[list("abcd")], np.where(table.noisy, classes[1], classes[0])
    X.assign(y=y).to_csv("t.csv", index=False)
    command = f"select t.csv {QUICK} --scoring f1 --keep a,b,c -a ga --no-holdout {option}"
    result = json.loads(run(f"{command} --json").stdout)
    scorer = make_scorer(f1_score, pos_label=positive.zfill(len(classes[0])))
    expected = FeatureSelector(
        algorithm="ga", keep=list("abc"), scoring=scorer, max_evals=20, random_state=0
    ).fit(X, y)
    assert (result["positive"], result["score"]) == (positive, pytest.approx(expected.best_score_))


def test_both_commands_state_the_positive_class():
    assert "'yes' is positive" in run(f"select t.csv {QUICK} --scoring recall").stdout
    result = run(f"compare t.csv {QUICK} -a ga --runs 1 --scoring f1 --positive no")
    assert "the positive class is 'no'" in result.stderr


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("t.csv --positive Yes", "they are 'no', 'yes'"),
        ("iris --positive 1", "two classes, but the target has 3"),
        ("diabetes --positive 1", "is continuous"),
        ("t.csv --target a,y", "needs numbers, but 'y' holds labels"),
    ],
)
def test_a_target_that_does_not_fit_is_refused(words, message):
    assert message in run(f"select {words}", 1).stderr
