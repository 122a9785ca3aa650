import numpy as np
import pandas as pd
import pytest

from deapfs._cli.screening import screen
from deapfs.datasets import Dataset, load

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

RANDOM = np.random.default_rng(0)
CLASSES, NOISE = RANDOM.integers(0, 3, 90), RANDOM.random(90)


@pytest.mark.parametrize(
    ("name", "column", "message"),
    [
        ("row", np.arange(90), "may be an ID"),
        ("who", pd.Categorical([f"p{row}" for row in range(90)]), "may be an ID"),
        ("PatientID", np.arange(90) // 3, "may be an ID"),
        ("ward", pd.Categorical(np.array(["x", "z", "y"])[CLASSES]), "gives the target away"),
        ("bill", CLASSES + NOISE / 2, "gives the target away"),
        ("flag", pd.arrays.SparseArray(CLASSES, fill_value=0), "gives the target away"),
    ],
)
def test_a_suspicious_column_is_named(name, column, message):
    data = Dataset("t", pd.DataFrame({"acid": NOISE, name: column}), pd.Series(CLASSES))
    with pytest.warns(UserWarning, match=f"column '{name}' {message}"):
        screen(data, "classification")


def test_a_transform_of_a_continuous_target_is_named():
    data = Dataset("t", pd.DataFrame({"a": CLASSES, "log": -np.log(NOISE)}), pd.Series(NOISE))
    with pytest.warns(UserWarning, match="column 'log' gives the target away"):
        screen(data, "regression")


@pytest.mark.parametrize("name", ["iris", "wine", "breast_cancer", "digits", "diabetes"])
def test_ordinary_data_gets_no_warning(name, recwarn):
    screen(load(name), "regression" if name == "diabetes" else "classification")
    assert not recwarn
