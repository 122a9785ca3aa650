"""Read the sparse format of LIBSVM and SVMlight, with scikit-learn's reader."""

import io
import re
from typing import Any

import numpy as np

from deapfs.datasets._table import RawTable, check_size, decoding, sparse_columns

_NUMBER = r"[+-]?+(?:[\d.]++(?:e[+-]?+\d++)?+|nan|inf)"
_ROW = re.compile(
    rf"(?:(?:{_NUMBER}(?:,{_NUMBER})*+|\w++)[ \t]++)?(?:(?:\d++|qid):{_NUMBER}(?:[ \t]++|$))++",
    re.I,
)
_LINE = re.compile(r"^[ \t]*+([^#\r\n]++)", re.M)


def is_libsvm(text: str) -> bool:
    """Judge by the first line that holds more than a label."""
    lines = (match[1].strip() for match in _LINE.finditer(text))
    return bool(
        _ROW.fullmatch(next((line for line in lines if not re.fullmatch(_NUMBER, line)), ""))
    )


def read_libsvm(text: str) -> RawTable:
    from sklearn.datasets import load_svmlight_file

    check_size(text.count("\n"), 1, cells=text.count(":"))
    with decoding("a LIBSVM file"):
        X, labels, queries = load_svmlight_file(
            io.BytesIO(text.encode()),
            zero_based=True,
            multilabel=True,
            query_id=True,
        )
    check_size(X.shape[0], X.shape[1], X.nnz)
    # Columns are named by their index, so that two files agree whichever indices they use.
    first = 0 if (X.indices == 0).any() else 1
    columns: dict[str, Any] = {
        f"f{index}": column for index, column in enumerate(sparse_columns(X[:, first:]), first)
    }
    if len(queries) == X.shape[0]:
        columns["qid"] = queries
    targets = _targets(labels)
    return RawTable(
        columns | targets,
        targets=list(targets),
        why_no_target="its rows have no labels. Start each with one",
        not_features={"qid"},
        omits_zero_columns=True,
    )


def _targets(labels: list[tuple[float, ...]]) -> dict[str, np.ndarray]:
    """Return one column or, if rows have any number of labels, a 0/1 column for each label."""
    if all(len(row) == 1 for row in labels):
        values = np.ravel(labels)
        is_whole = (abs(values) < 2**53).all() and not (values % 1).any()
        return {"label": values.astype(np.int64) if is_whole else values}
    distinct = sorted({label for row in labels for label in row})
    check_size(len(labels), len(distinct))
    return {
        f"label_{label:.15g}": np.array([label in row for row in labels], np.int64)
        for label in distinct
    }
