import numpy as np
import pandas as pd
import pytest

from deapfs._cli.holdout import split
from deapfs.datasets import Dataset


def table(y, groups=None):
    groups = None if groups is None else pd.Series(groups)
    return Dataset("t", pd.DataFrame({"a": range(len(y))}), pd.Series(y), groups)


@pytest.mark.parametrize("seed", range(5))
def test_classes_keep_their_share_and_tiny_ones_stay_in_training(seed):
    data = table(["big"] * 50 + ["small"] * 10 + ["pair"] * 2 + ["lone"])
    train, test = split(data, "classification", seed)
    assert sorted([*train, *test]) == list(range(63))
    held_out = data.y[test].value_counts()
    assert (held_out["big"], held_out["small"]) == (15, 3)
    assert set(data.y[train]) == {"big", "small", "pair", "lone"}


@pytest.mark.parametrize("seed", range(5))
def test_no_group_is_on_both_sides_and_training_has_every_class(seed):
    groups = np.arange(50) // 5
    data = table(np.array([0, 0, 0, 0, 1, 1, 1, 2, 3, 4])[groups], groups)
    train, test = split(data, "classification", seed)
    assert not set(groups[train]) & set(groups[test])
    assert 5 <= len(test) <= 15
    assert set(data.y[train]) == {0, 1, 2, 3, 4}
