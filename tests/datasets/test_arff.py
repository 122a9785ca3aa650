import numpy as np
import pandas as pd
import pytest
from scipy.io import arff

from deapfs.datasets import load

HEADER = """% A comment
@RELATION weather
@attribute 'air temperature' NUMERIC
@attribute sky {sunny,rainy,cloudy}
@attribute play {yes,no}
@data
"""


@pytest.fixture
def write(tmp_path):
    def write(text, name="table.arff"):
        (tmp_path / name).write_text(text, encoding="utf-8")
        return tmp_path / name

    return write


def test_a_dense_file_agrees_with_scipy(write):
    path = write(HEADER + "1.5,rainy,yes\n?,sunny,no\n% note\n\n-3e2,cloudy,no\n")
    expected, _ = arff.loadarff(path)
    data = load(path)
    np.testing.assert_array_equal(data.X["air temperature"], expected["air temperature"])
    assert list(data.X.sky) == [label.decode() for label in expected["sky"]]
    assert list(data.y) == [label.decode() for label in expected["play"]]


def test_quotes_escapes_comments_and_strings(write):
    text = r"""@relation r
@attribute	"a, b"	string % words
@attribute c {'x, y', 'it\'s', '?', 5%}
@attribute class {p,q}
@data
'50 % off', 'x, y', p % why
"é", 'it\'s', q
?, '?', q
plain, 5%, p
"""
    data = load(write(text))
    assert list(data.X["a, b"].dropna()) == ["50 % off", "é", "plain"]
    assert list(data.X.c) == ["x, y", "it's", "?", "5%"]


def test_a_sparse_file_stays_sparse_and_an_absent_label_is_the_first(write):
    header = HEADER.replace("@attribute play", "@attribute flag {0,1}\n@attribute play")
    data = load(write(header + "{0 2.5, 1 'rainy', 3 no}\n{}\n{2 1,0 ?}\n"))
    assert data.X.dtypes["air temperature"] == data.X.dtypes["flag"] == pd.SparseDtype(float, 0)
    np.testing.assert_array_equal(data.X["air temperature"], [2.5, 0, np.nan])
    assert list(data.X.flag) == [0, 0, 1]
    assert list(data.X.sky) == ["rainy", "sunny", "sunny"]
    assert list(data.y) == ["no", "yes", "yes"]


def test_keel_names_its_inputs_and_target(write):
    text = (
        "@relation r\n@attribute Kind{0,1}\n@attribute Age integer[1, 9]\n@attribute Id real\n"
        "@attribute Mass real [0.0,2.0]\n@inputs Age, Mass\n@outputs Kind\n@data\n"
        "1, 3, 7, <null>\n0, 4, 8, 1.5\n"
    )
    data = load(write(text, "table.dat"))
    pd.testing.assert_frame_equal(data.X, pd.DataFrame({"Age": [3.0, 4], "Mass": [np.nan, 1.5]}))
    assert (data.y.name, list(data.y)) == ("Kind", ["1", "0"])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (HEADER, "no rows"),
        (HEADER.replace("@data", ""), "@data line is missing"),
        (HEADER.replace("NUMERIC", "relational"), "line 3: the type"),
        (HEADER + "1,sunny\n", "line 7 has 2 values"),
        (HEADER + "1,sunny,yes,{5}\n", "line 7 has 4"),
        (HEADER + "1,sunny,no\nwarm,sunny,no\n", "line 8.*'warm' is not a number"),
        (HEADER + "1,foggy,no\n", "line 7, column 'sky': 'foggy' is not one of"),
        (HEADER + "1,'sunny,no\n", "line 7: the quotation marks"),
        (HEADER + "{999999999999 1}\n", "line 7.*index below 3"),
        (HEADER + "{0 1,0 2}\n", "used once"),
        (HEADER + "{0 1}\n{0 1\n", "line 8.*braces"),
    ],
)
def test_a_faulty_file_is_refused_with_the_place(write, text, message):
    with pytest.raises(ValueError, match=message):
        load(write(text))
