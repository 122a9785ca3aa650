import openpyxl
import pandas as pd
import pytest

from deapfs._cli.output import write_reduced
from deapfs.datasets import Dataset, load


def table(labels, name="town"):
    X = pd.DataFrame(
        {
            "real": [0.25, float("nan"), -3.0],
            name: pd.Categorical(labels),
            "rare": pd.arrays.SparseArray([0, 1.5, 0], fill_value=0.0),
            "unwanted": [1, 2, 3],
        }
    )
    return Dataset("t", X, pd.Series(pd.Categorical(["+", "-", "+"]), name="class"))


@pytest.mark.parametrize("suffix", ["csv", "TSV", "csv.gz", "tsv.zip", "XLSX", "parquet"])
def test_the_reduced_table_loads_again(tmp_path, suffix):
    data, path = table(["Köln", 'a,"b"', None]), tmp_path / f"out.{suffix}"
    write_reduced(data, ["real", "town", "rare"], path)
    again = load(path)
    pd.testing.assert_frame_equal(again.X, data.X[["real", "town"]].assign(rare=[0, 1.5, 0]))
    assert list(again.y) == list(data.y)
    assert list(tmp_path.iterdir()) == [path]


def test_text_stays_text_in_a_workbook(tmp_path):
    write_reduced(table(["=1+1", "#N/A", "007"], "=A1"), ["=A1"], tmp_path / "out.xlsx")
    cells = openpyxl.load_workbook(tmp_path / "out.xlsx").active["A"]
    assert [cell.value for cell in cells] == ["=A1", "=1+1", "#N/A", "007"]
    assert {cell.data_type for cell in cells} == {"s"}


def test_text_stays_text_in_csv(tmp_path):
    with pytest.warns(UserWarning, match="apostrophe"):
        write_reduced(table(["=1+1", "@x", "-1"], "=A1"), ["=A1"], tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text().split() == ["'=A1,class", "'=1+1,+", "'@x,-", "-1,+"]


def test_a_failed_write_leaves_the_old_file(tmp_path):
    path = tmp_path / "out.xlsx"
    path.write_text("old")
    with pytest.raises(ValueError, match="control characters"):
        write_reduced(table(["a", "\x01", "b"]), ["town"], path)
    assert path.read_text() == "old"
    assert list(tmp_path.iterdir()) == [path]


def test_whole_numbers_with_gaps_stay_whole(tmp_path):
    X = pd.DataFrame({"age": [41, None], "height": [1.5, None]})
    write_reduced(Dataset("t", X, pd.Series([0, 1], name="y")), list(X), tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text().split() == ["age,height,y", "41,1.5,0", ",,1"]
