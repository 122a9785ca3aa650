"""Data sets known by name: bundled, generated, and those of the papers."""

import os
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from deapfs._core.text import canonical
from deapfs.datasets._table import RawTable

FOLDER_VARIABLE = "DEAPFS_DATA"
_BUNDLED = ("iris", "wine", "breast_cancer", "digits", "diabetes")


class _Published(NamedTuple):
    rows: int
    features: int
    classes: int
    openml_id: int | None = None


_PUBLISHED = {
    "arrhythmia": _Published(452, 279, 13, 5),
    "coimbra": _Published(116, 9, 2),
    "glass": _Published(214, 9, 6, 41),
    "hillvalley": _Published(1212, 100, 2),
    "hillvalley_nonoise": _Published(1212, 100, 2),
    "interad": _Published(3279, 1558, 2),
    "ionosphere": _Published(351, 34, 2, 59),
    "isolet5": _Published(1559, 617, 26),
    "lsvt": _Published(126, 310, 2, 1484),
    "lung": _Published(32, 56, 3),
    "madelon": _Published(2600, 500, 2, 1485),
    "mfeat": _Published(2000, 649, 10),
    "movement": _Published(360, 90, 15),
    "musk1": _Published(476, 166, 2),
    "retinopathy": _Published(1151, 19, 2),
    "seeds": _Published(210, 7, 3, 1499),
    "sonar": _Published(208, 60, 2, 40),
    "urban": _Published(675, 147, 9),
    "wisconsin": _Published(699, 9, 2, 15),
}


def names() -> list[str]:
    """List the data sets that `load` can find by name.

    Returns
    -------
    list of str
        First those that are always at hand. Then, sorted, the ``NAME.csv.gz`` and ``NAME.csv``
        files in the folder that ``DEAPFS_DATA`` names, and the papers' sets that OpenML has.

    Examples
    --------
    >>> from deapfs import datasets
    >>> datasets.names()[:6]
    ['iris', 'wine', 'breast_cancer', 'digits', 'diabetes', 'wide']
    """
    at_hand = [*_BUNDLED, "wide"]
    online = {name for name, entry in _PUBLISHED.items() if entry.openml_id}
    return [*at_hand, *sorted({*_folder_files(), *online} - set(at_hand))]


def is_known(name: str) -> bool:
    return name in _PUBLISHED or name in names()


def local_file(name: str) -> Path | None:
    return None if name in (*_BUNDLED, "wide") else _folder_files().get(name)


def read_named(name: str) -> RawTable:
    """Read a known set that has no local file."""
    from sklearn import datasets

    if name == "wide":
        return _wide()
    if name not in _BUNDLED:
        return _fetch(name)
    X, y = getattr(datasets, f"load_{name}")(return_X_y=True, as_frame=True)
    return _table(X, y.to_numpy(), "target")


def _folder_files() -> dict[str, Path]:
    folder = os.environ.get(FOLDER_VARIABLE)
    if not folder:
        return {}
    return {
        canonical(path.name.removesuffix(suffix)): path
        for suffix in (".csv", ".csv.gz")
        for path in sorted(Path(folder).expanduser().glob(f"*{suffix}"))
    }


def _table(X: pd.DataFrame, y: object, target: str) -> RawTable:
    columns = {str(name): column.array for name, column in X.items()}
    return RawTable({**columns, target: y}, targets=[target])


def _wide() -> RawTable:
    """Two classes that differ in the means of 10 of 1,000 normal features."""
    # Unlike the newer generators, RandomState keeps its stream in every NumPy release.
    random = np.random.RandomState(0)
    y = random.permutation(np.arange(300) % 2)
    X = random.standard_normal((300, 1000))
    signals = random.choice(1000, 10, replace=False)
    X[:, signals] += y[:, None] - 0.5
    labels = [f"{'signal' if i in signals else 'noise'}_{i}" for i in range(1000)]
    return _table(pd.DataFrame(X, columns=labels), y, "target")


def _fetch(name: str) -> RawTable:
    from sklearn import datasets

    entry = _PUBLISHED[name]
    folder = os.environ.get(FOLDER_VARIABLE)
    remedy = f"Put {name}.csv.gz or {name}.csv in the folder that {FOLDER_VARIABLE} names" + (
        f" ({folder})" if folder else " (it is not set)"
    )
    if entry.openml_id is None:
        raise FileNotFoundError(f"{name} cannot be downloaded. {remedy}")
    try:
        X, y = datasets.fetch_openml(data_id=entry.openml_id, return_X_y=True, as_frame=True)
    except Exception as error:
        raise OSError(f"{name} could not be fetched from OpenML ({error}). {remedy}") from error
    shape = (*X.shape, y.nunique() if isinstance(y, pd.Series) else 0)
    if shape != entry[:3]:
        raise ValueError(
            f"OpenML's data set {entry.openml_id} has {shape} rows, features and classes, "
            f"not the published {entry[:3]}. {remedy}"
        )
    return _table(X, pd.Categorical(y), "class")
