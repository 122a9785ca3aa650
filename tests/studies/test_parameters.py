from dataclasses import replace

import numpy as np
import pytest
from sklearn.feature_selection import SelectFromModel
from sklearn.linear_model import Ridge
from sklearn.model_selection import KFold

from deapfs._studies.conditions import Conditions, Trial
from deapfs._studies.data import checked_data
from deapfs._studies.entrants import Entrant
from deapfs._studies.protocols import get_protocol
from deapfs._studies.running import make_runs


def test_weights_follow_their_rows_to_the_selector_the_model_and_the_scorer():
    rng = np.random.default_rng(0)
    X, weights = rng.normal(size=(60, 3)), np.tile([1.0, 0.001, 0.001], 20)
    y = np.where(weights == 1, X[:, 0], 3 * X[:, 1]) + rng.normal(0, 0.1, 60)
    given = {"sample_weight": weights}
    data = replace(checked_data(X, y), selector_params=given, fit_params=given, score_params=given)

    def examine(selector, held_out):
        return {"score": held_out.score(selector.get_support())}

    shared = Conditions(get_protocol(KFold(2)), Ridge(), "r2", None, 0)
    entrant = Entrant(SelectFromModel(Ridge(), max_features=1), 0.0)
    made = make_runs([(Trial("key", 1, entrant, shared, examine=examine), data)], None, False)
    expected = Ridge().fit(X[:30, :1], y[:30], weights[:30]).score(X[30:, :1], y[30:], weights[30:])
    assert made.records["key", 1]["score"] == pytest.approx(expected)
