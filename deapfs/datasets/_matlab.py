"""Read the variables X and Y of a MATLAB file."""

import math
import pickle
import subprocess
import sys
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from deapfs.datasets._table import (
    MAX_CELLS,
    Options,
    RawTable,
    check_size,
    option,
    some,
    sparse_columns,
)

_SCRIPT = Path(__file__).with_name("_matlab_process.py")
_OBJECTS = "Objects, such as a table, string or categorical, are not read: use double or cellstr"


def read_matlab(data: bytes, options: Options) -> RawTable:
    if data.startswith(b"MATLAB 7.3"):
        raise ValueError("MATLAB 7.3 files are not read; save it again with the -v7 flag")
    variables = _variables(data)
    found = {name.upper(): variable for name, variable in variables.items()}
    if "X" not in found:
        raise ValueError(
            f"it needs the variables X and Y, but has {some(variables) or 'none'}. {_OBJECTS}"
        )
    X = found["X"]
    if not hasattr(X, "ndim") or X.ndim != 2 or X.dtype.kind not in "biuf":
        raise ValueError("X must be a matrix of real numbers")
    X = X.T if options.transpose else X
    check_size(X.shape[0], X.shape[1], cells=0)
    features = sparse_columns(X) if sparse.issparse(X) else list(X.astype(np.float64).T)
    columns = {f"f{position}": column for position, column in enumerate(features, 1)}
    targets = _targets(found["Y"], X.shape) if "Y" in found else {}
    return RawTable(
        columns | targets,
        targets=list(targets) or ["Y"],
        n_nameless=len(columns),
        hint=_OBJECTS,
    )


def _variables(data: bytes) -> dict[str, Any]:
    command = [sys.executable, "-P", str(_SCRIPT), str(MAX_CELLS)]
    done = subprocess.run(command, input=data, capture_output=True, check=False)
    if done.returncode:
        last_words = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        cause = last_words[:200] if done.returncode == 1 else "it crashed SciPy's reader"
        raise ValueError(f"damaged, or not a MATLAB file ({cause})")
    return pickle.loads(done.stdout)  # The script pickled this; the file's bytes are never run.


def _targets(Y: Any, shape: tuple[int, int]) -> dict[str, Any]:
    n_rows = shape[0]
    if np.ndim(Y) not in (1, 2) or n_rows not in Y.shape:
        raise ValueError(
            f"X has the shape {shape} and Y {np.shape(Y)}; Y needs one value for each row of X. "
            f"If the samples are columns, set {option('transpose')}"
        )
    check_size(n_rows, math.prod(Y.shape) // max(n_rows, 1))
    Y = Y.toarray() if sparse.issparse(Y) else Y
    columns = np.atleast_2d(Y.T if len(Y) == n_rows else Y)
    if len(columns) == 1:
        return {"Y": _target(columns[0])}
    return {f"Y{position}": _target(column) for position, column in enumerate(columns, 1)}


def _target(values: np.ndarray) -> np.ndarray | pd.Categorical:
    if values.dtype == object and all(getattr(cell, "size", 0) == 1 for cell in values):
        values = np.array([cell.item() for cell in values])
    if values.dtype.kind == "U":
        return pd.Categorical(np.char.strip(values))
    if values.dtype.kind not in "biuf":
        raise ValueError("Y must hold real numbers or text")
    return values.astype(np.float64 if values.dtype.kind == "f" else np.int64)
