import csv
import io
import statistics
from itertools import combinations

import numpy as np
import pandas as pd
import pytest

from deapfs import stats

NAMES = ["<b>", "$x_1", "50%", "=1+1", "a|b", "@x\ry", "[1]"]


def test_summary_matches_the_statistics_module():
    scores, sizes = [0.7, 0.9, 0.85], [3, 8, 4]
    runs = pd.DataFrame({"algorithm": "a", "test_score": scores, "n_selected": sizes, "seconds": 2})
    row = stats.summary(runs).iloc[0]
    expected = [3, statistics.mean(scores), statistics.stdev(scores), 0.9, 0.7, 5, 2]
    assert row["runs":].tolist() == pytest.approx(expected)
    assert stats.summary(runs, "n_selected").loc[0, ["best", "worst"]].tolist() == [3, 8]


def test_stability_is_kunchevas_index_for_subsets_of_one_size():
    rng = np.random.default_rng(0)
    subsets = [set(rng.choice(12, 5, replace=False)) for _ in range(9)]
    overlaps = [(len(a & b) * 30 - 25) / (5 * 25) for a, b in combinations(subsets, 2)]
    masks = [[feature in subset for feature in range(30)] for subset in subsets]
    assert stats.stability(masks) == pytest.approx(statistics.mean(overlaps))


def test_stability_of_unequal_subsets_matches_the_form_in_disagreements():
    masks = np.random.default_rng(1).random((8, 20)) < np.linspace(0, 0.9, 20)
    disagreement = statistics.mean(float((a != b).mean()) for a, b in combinations(masks, 2))
    by_chance = 2 * masks.mean() * (1 - masks.mean())
    assert stats.stability(masks) == pytest.approx(1 - disagreement / by_chance)


@pytest.mark.parametrize("masks", [[[1, 0]], [[1, 1], [1, 1]]])
def test_stability_is_nan_where_it_is_undefined(masks):
    assert np.isnan(stats.stability(masks))


def test_indices_are_not_taken_for_masks():
    with pytest.raises(ValueError, match="True and False"):
        stats.stability([[0, 4], [2, 4]])


def test_selection_frequency_is_sorted_and_named():
    supports = pd.DataFrame({"a": [0, 0], "b": [1, 1], "c": [1, 0]})
    assert list(stats.selection_frequency(supports).items()) == [("b", 1), ("c", 0.5), ("a", 0)]


@pytest.fixture
def table():
    return pd.DataFrame({"=name": NAMES, "value": -1 / 3, "mark": "+"})


def test_markdown_keeps_names_as_text(table):
    assert stats.export(table).splitlines()[1:7] == [
        "| --- | ---: | --- |",
        r"| \<b\> | -0.3333 | + |",
        r"| \$x_1 | -0.3333 | + |",
        "| 50% | -0.3333 | + |",
        "| =1+1 | -0.3333 | + |",
        r"| a\|b | -0.3333 | + |",
    ]


def test_latex_keeps_names_as_text(table):
    lines = stats.export(table, "latex").splitlines()
    assert lines[0] == r"\begin{tabular}{lrl}"
    assert [line.split(" & ")[0] for line in lines[4:-2]] == [
        r"\textless{}b\textgreater{}",
        r"\$x\_1",
        r"50\%",
        "=1+1",
        r"a\textbar{}b",
        "@x y",
        "{[}1]",
    ]


def test_csv_disarms_formulas_and_keeps_numbers_and_marks(table):
    heading, *rows = csv.reader(io.StringIO(stats.export(table, "csv"), newline=""))
    assert heading[0] == "'=name"
    assert [row[0] for row in rows] == ["<b>", "$x_1", "50%", "'=1+1", "a|b", "'@x\ry", "[1]"]
    assert {(float(value), mark) for _, value, mark in rows} == {(-1 / 3, "+")}


def test_a_file_takes_its_format_from_its_suffix_and_keeps_a_named_index(tmp_path):
    table = pd.Series([0.5], pd.Index(["é"], name="feature"), name="share")
    stats.export(table, tmp_path / "t.csv")
    assert pd.read_csv(tmp_path / "t.csv").values.tolist() == [["é", 0.5]]
    with pytest.raises(ValueError, match=r"\.md, \.tex, \.csv"):
        stats.export(table, tmp_path / "t.xlsx")
