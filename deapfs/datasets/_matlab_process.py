"""A script that reads X and Y from the MATLAB file on its standard input.

SciPy's reader crashes on some damaged files, so it gets a process of its own. To start quickly,
that process imports nothing of deapfs.
"""

import io
import math
import pickle
import sys
from typing import Any

from scipy import sparse
from scipy.io import matlab


def read_variables(data: bytes, max_cells: int) -> dict[str, Any]:
    """Return the variables, of which only X and Y have a value."""
    whole = io.BytesIO(data)
    if matlab.matfile_version(whole)[0] == 0:
        files = [(name, whole) for name, _, _ in matlab.whosmat(whole)]
    else:
        # `whosmat` fails on a file with an object in it, such as a string, so each is asked alone.
        files = matlab.varmats_from_mat(whole)
    variables: dict[str, Any] = dict.fromkeys(name for name, _ in files)
    for name, file in files:
        if name.upper() in ("X", "Y"):
            shape, kind = next(entry[1:] for entry in matlab.whosmat(file) if entry[0] == name)
            if kind != "sparse" and math.prod(shape) > max_cells:
                sys.exit(f"{name} has {math.prod(shape):,} cells; the limit is {max_cells:,}")
            variables[name] = matlab.loadmat(file, variable_names=[name])[name]
            if sparse.issparse(variables[name]):
                variables[name].tocsc().check_format(full_check=True)
    return variables


if __name__ == "__main__":
    pickle.dump(read_variables(sys.stdin.buffer.read(), int(sys.argv[1])), sys.stdout.buffer)
