import openpyxl
import pandas as pd
import pytest

from deapfs._cli.output import write_table
from deapfs.datasets import load


def table(labels, name="town"):
    return pd.DataFrame(
        {
            "real": [0.25, float("nan"), -3.0],
            name: pd.Categorical(labels),
            "rare": pd.arrays.SparseArray([0, 1.5, 0], fill_value=0.0),
            "class": pd.Categorical(["+", "-", "+"]),
        }
    )


@pytest.mark.parametrize("suffix", ["csv", "TSV", "csv.gz", "tsv.zip", "XLSX", "parquet"])
def test_the_reduced_table_loads_again(tmp_path, suffix):
    data, path = table(["Köln", 'a,"b"', None]), tmp_path / f"out.{suffix}"
    write_table(data, path)
    again = load(path)
    pd.testing.assert_frame_equal(again.X, data[["real", "town"]].assign(rare=[0, 1.5, 0]))
    assert list(again.y) == list(data["class"])
    assert list(tmp_path.iterdir()) == [path]


def test_text_stays_text_in_a_workbook(tmp_path):
    write_table(table(["=1+1", "#N/A", "007"], "=A1"), tmp_path / "out.xlsx")
    cells = openpyxl.load_workbook(tmp_path / "out.xlsx").active["B"]
    assert [cell.value for cell in cells] == ["=A1", "=1+1", "#N/A", "007"]
    assert {cell.data_type for cell in cells} == {"s"}


def test_text_stays_text_in_csv(tmp_path):
    with pytest.warns(UserWarning, match="apostrophe"):
        write_table(table(["=1+1", "@x", "-1e-5"], "=A1")[["=A1", "class"]], tmp_path / "out.csv")
    lines = (tmp_path / "out.csv").read_text().split()
    assert lines == ["'=A1,class", "'=1+1,+", "'@x,-", "-1e-5,+"]


def test_a_failed_write_leaves_the_old_file(tmp_path):
    path = tmp_path / "out.xlsx"
    path.write_text("old")
    with pytest.raises(ValueError, match="control characters"):
        write_table(table(["a", "\x01", "b"]), path)
    assert path.read_text() == "old"
    assert list(tmp_path.iterdir()) == [path]


def test_whole_numbers_with_gaps_stay_whole(tmp_path):
    X = pd.DataFrame({"age": [41, None], "height": [1.5, None]})
    write_table(X.assign(y=[0, 1]), tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text().split() == ["age,height,y", "41,1.5,0", ",,1"]


@pytest.mark.filterwarnings("ignore:.*apostrophe")
@pytest.mark.parametrize("labels", [["-ve", "+ve", "@x"], ["'=1", "''-x", "'tis"]])
def test_guarded_text_reads_back_as_it_was(tmp_path, labels):
    write_table(table(labels, "=cmd"), tmp_path / "out.csv")
    assert list(load(tmp_path / "out.csv").X["=cmd"]) == labels


@pytest.mark.parametrize("mode", [0o600, 0o664])
def test_a_replaced_file_keeps_its_mode(tmp_path, mode):
    (path := tmp_path / "out.csv").touch()
    path.chmod(mode)
    write_table(table(list("abc")), path)
    assert path.stat().st_mode & 0o777 == mode
