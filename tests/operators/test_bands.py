"""The cookbook's operators for contiguous bands."""

import runpy
from pathlib import Path

import numpy as np
import pytest
from problems import solve

SCRIPT = Path(__file__).parents[2] / "operators" / "moving_bands.py"


def test_every_subset_is_a_few_wide_bands_and_they_find_their_place():
    script, asked = runpy.run_path(str(SCRIPT)), []
    gains = np.full(120, -0.2)
    gains[20:35] = gains[90:100] = 1

    def evaluate(bits):
        asked.append("".join("1" if bit else " " for bit in bits).split())
        return (gains @ bits,)

    best = solve(script["moving_bands"](generations=100), 120, evaluate).best
    assert script["bands_of"](best).ravel() == pytest.approx([20, 35, 90, 100], abs=1)
    assert max(map(len, asked)) <= script["MOST_BANDS"]
    assert min(len(band) for bands in asked for band in bands) == script["LEAST_WIDTH"]
