"""Files as other programs write them."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.datasets import dump_svmlight_file

from deapfs.datasets import load

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


@pytest.fixture
def read(tmp_path):
    def read(text, **options):
        (tmp_path / "table.txt").write_bytes(text.encode())
        return load(tmp_path / "table.txt", **options)

    return read


def contents(data):
    return data.X.to_dict("list"), data.y.name, list(data.y)


@pytest.mark.parametrize(
    ("text", "X"),
    [
        ("+1 1:0.5 2:1.5\n-1 1:0.1 2:2.5\n", {"f1": [0.5, 0.1], "f2": [1.5, 2.5]}),
        ("# note\r\n1\r\n-1\t3:1e-2 # why\r\n", {"f1": [0, 0], "f2": [0, 0], "f3": [0, 0.01]}),
        ("1 1:2\r-1 1:3\r", {"f1": [2, 3]}),
        ("1 qid:4 0:2 \n-1 qid:5 1:3 \n", {"f0": [2, 0], "f1": [0, 3]}),
    ],
)
def test_libsvm(read, text, X):
    assert contents(read(text)) == (X, "label", [1, -1])


def test_libsvm_with_several_labels_and_queries(tmp_path):
    X, Y = np.array([[1, 0], [0, 2.5], [3, 4]]), np.array([[0, 0], [1, 1], [0, 1]])
    path = str(tmp_path / "t.svm")
    dump_svmlight_file(X, sparse.csr_array(Y), path, multilabel=True, query_id=[7, 7, 8])
    data = load(path, groups="qid")
    np.testing.assert_array_equal(data.X, X)
    assert data.y.to_dict("list") == {"label_0": [0, 1, 0], "label_1": [0, 1, 1]}
    assert list(data.groups) == [7, 7, 8]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1 2:1 1:3\n", "LIBSVM.*sorted"),
        ("1 1:1\n2 1:x\n", "LIBSVM"),
        ("cat 1:1\ndog 1:2\n", "LIBSVM.*cat"),
        ("1:1 2:3\n1:4\n", "rows have no labels"),
        ("1 999999999:1\n", "columns; the limit"),
    ],
)
def test_faulty_libsvm(read, text, message):
    with pytest.raises(ValueError, match=message):
        read(text)


@pytest.mark.parametrize(
    "text",
    [
        "kind\tsize\nd\tc\nclass\t\n1\t1.5\n2\t2.5\n",
        "kind\tsize\n1 2\tcontinuous\nclass\n1\t1.5\n2\t2.5\n",
        "size\tkind\nc\td\n\t\n1.5\t1\n2.5\t2\n",
        "kind,size,who,no\ndiscrete,c,string,c\nc,unit=cm,meta,ignore\n1,1.5,A,7\n2,2.5,B,8\n",
        "kind\tsize\n\nd\tc\n\nclass\t\n\n1\t1.5\n\n2\t2.5\n",
        "cD#kind,C#size,mS#who\n1,1.5,A\n2,2.5,B\n",
    ],
)
def test_orange(read, text):
    assert contents(read(text)) == ({"size": [1.5, 2.5]}, "kind", ["1", "2"])


def test_rows_of_one_letter_codes_are_not_an_orange_header(read):
    assert list(read("C#,gill\nd,c\nc,w\nd,c\n").y) == ["c", "w", "c"]


@pytest.mark.parametrize("separator", " \t,;")
@pytest.mark.parametrize("rows", [('"r1"', '"r2"'), ('"1"', '"2"'), ("r1", "r2")])
def test_the_header_of_r_is_one_cell_short(read, separator, rows):
    text = '"dose" "gain"\n{} 1 2.5\n{} 2 3.5\n'.format(*rows).replace(" ", separator)
    with pytest.warns(UserWarning, match="row labels"):
        assert contents(read(text)) == ({"dose": [1, 2]}, "gain", [2.5, 3.5])


@pytest.mark.parametrize("text", ["a,b\n1.5,2,x\n2.5,3,y\n", "1,2\n3,4,5\n6,7,8\n"])
def test_another_short_first_line_is_refused(read, text):
    with pytest.raises(ValueError, match=r"line 2.*3 cells"):
        read(text)


@pytest.mark.parametrize("first", ["1.25\t2.25\t1", "1.25\t2.25\t\t1"])
def test_alignment_by_tabs_names_its_option(read, first):
    text = f"{first}\n1.5\t\t2.75\t2\n{first}\n"
    with pytest.raises(ValueError, match="--separator space"):
        read(text)
    expected = {"f1": [1.25, 1.5, 1.25], "f2": [2.25, 2.75, 2.25]}, "f3", [1, 2, 1]
    assert contents(read(text, separator="space")) == expected


def test_two_tabs_under_a_full_header_are_a_missing_value(read):
    assert read("a\tb\tc\ty\n1\t\t2\t0\n3\t4\t\t1\n").X.isna().sum().tolist() == [0, 1, 1]
    assert list(read("\ta\tb\ty\nr1\t\t2\t0\nr2\t4\t\t1\n", drop=0).X) == ["a", "b"]


@pytest.mark.parametrize(
    "rows", ["1 'x y' p\n2\tz  q\n", "1, 'x y' p\n2 z,q\n", "{0 1 1 'x y'}\n{0 2 1 z 2 q}\n"]
)
def test_arff_with_blanks_between_values(read, rows):
    header = "@relation r\n@attribute a real\n@attribute b {'x y' z}\n@attribute c {p q}\n@data\n"
    assert contents(read(header + rows)) == ({"a": [1, 2], "b": ["x y", "z"]}, "c", ["p", "q"])


KEEL = (
    "@relation r\n@attribute Class {{0,1}}\n@attribute a real\n@attribute b {{0,1}}\n{}\n"
    "@data\n0, 2, 1\n1, 3, 1\n"
)


def test_keel_without_outputs_predicts_what_is_no_input(read):
    data = read(KEEL.format("@inputs a, b"))
    assert (list(data.X), data.y.name) == (["a", "b"], "Class")


@pytest.mark.parametrize("roles", ["@inputs a\n@outputs Class, b", "@outputs Class, b"])
def test_an_output_of_keel_is_never_a_feature(read, roles):
    text = KEEL.format(roles)
    with pytest.warns(UserWarning, match="'Class', 'b', the last was taken.*--target"):
        assert contents(read(text)) == ({"a": [2, 3]}, "b", ["1", "1"])
    assert contents(read(text, drop="b")) == contents(read(text, target="Class"))
    both = read(text, target="Class,b")
    assert (list(both.X), both.y.to_dict("list")) == (["a"], {"Class": [0, 1], "b": [1, 1]})


@pytest.mark.parametrize("name", ["Unnamed: 0", "__null_dask_index__"])
def test_a_stand_in_for_an_index_name_is_no_name(read, name):
    with pytest.warns(UserWarning, match="row labels"):
        assert list(read(f"{name},a,y\n0,1.5,p\n1,2.5,q\n").X) == ["a"]


@pytest.mark.slow
def test_the_index_of_dask_is_no_feature(tmp_path):
    import dask.dataframe as dd

    frame = pd.DataFrame({"a": [1.5, 2.5], "y": [0, 1]})
    dd.from_pandas(frame, npartitions=1).to_parquet(tmp_path)
    assert contents(load(tmp_path / "part.0.parquet")) == ({"a": [1.5, 2.5]}, "y", [0, 1])


@pytest.mark.parametrize("mark", ["~", "NA", "nan", "."])
def test_what_orange_reads_as_missing(read, mark):
    header = "ward\tsize\tkind\ncategorical\tnumeric\td\n\t\tclass\n"
    data = read(f"{header}3\t1.5\tp\n{mark}\t{mark}\tq\n")
    expected = pd.DataFrame({"ward": pd.Categorical(["3", None]), "size": [1.5, np.nan]})
    pd.testing.assert_frame_equal(data.X, expected)


MEKA = (
    "@relation '{}'\n" + "".join(f"@attribute {name} real\n" for name in "abc") + "@data\n0,1,1\n"
)


@pytest.mark.parametrize(
    ("relation", "features"),
    [
        ("m: -C 2", ["c"]),
        ("m: -I 0 -C -2", ["a"]),
        ("m: -C 1-weka.filters.unsupervised.instance.Randomize-S42", ["b", "c"]),
        ("m-weka.filters.unsupervised.instance.RemoveWithValues-S0.0 -C 2", ["a", "b"]),
    ],
)
def test_meka_counts_its_targets(read, relation, features):
    data = read(MEKA.format(relation))
    assert list(data.X) == features
    assert list(pd.DataFrame(data.y)) == [name for name in "abc" if name not in features]


@pytest.mark.parametrize("count", ["3", "2-weka.filters.unsupervised.attribute.Remove-R1"])
def test_a_count_of_targets_that_is_out_of_date_is_not_followed(read, count):
    text = MEKA.format(f"m: -C {count}")
    with pytest.raises(ValueError, match=r"columns were moved.*--target"):
        read(text)
    assert list(read(text, target="c").X) == ["a", "b"]
