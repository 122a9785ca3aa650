"""Damaged text either loads as a sound data set, or gets a ValueError of the loader's own."""

import os
import random
import traceback
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from deapfs import datasets

ROUNDS = int(os.environ.get("DEAPFS_FUZZ_ROUNDS", 120))
ATTRIBUTES = "@relation r\n@attribute a real\n@attribute 'b c' {u,'v w'}\n@attribute s string\n"
SAMPLES = {
    "comma.csv": 'Title\na,b,c,class\n1.5,2,"u, v",x\n-3,?,w,y\n4e2,5,w,x\n',
    "semicolon.data": "1,5;2;x\n2,25;1000;y\n3;NA;x\n",
    "dense.arff": ATTRIBUTES + "@attribute y {0,1}\n@data\n1,u,t,0\n?,'v w','a\\'b',1 % c\n",
    "sparse.arff": ATTRIBUTES + "@attribute y {0,1}\n@data\n{0 1,1 'v w',3 1}\n{}\n{0 ?,2 t}\n",
    "keel.dat": "@relation r\n@attribute a real[0,1]\n@attribute y{p,q}\n@inputs a\n@outputs y\n"
    "@data\n0.5, p\n<null>, q\n",
}
PIECES = [
    *",;\t\n\r '\"\\{}%?.-+e019\xa0\x0c\x85é²\N{ARABIC-INDIC DIGIT ONE}\0",
    *("@data\n", "@attribute ", "@outputs ", "inf", "nan", "1e999", "9" * 30, "Total", "{0,1}"),
]


def damage(text, rng):
    for _ in range(rng.randint(1, 4)):
        start = rng.randrange(len(text) + 1)
        end = start + rng.choice([0, 0, 1, 1, 3, 15, 1000])
        text = (
            text[:start]
            + rng.choice(["", text[start:end] * 2, *rng.sample(PIECES, 3)])
            + text[end:]
        )
    return text


@pytest.mark.slow
@pytest.mark.parametrize("name", SAMPLES)
def test_damaged_text_loads_or_is_refused_clearly(tmp_path, name):
    rng, path = random.Random(name), tmp_path / name
    loaded = 0
    for _ in range(ROUNDS):
        text = damage(SAMPLES[name], rng)
        path.write_bytes(text.encode())
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", UserWarning)
                data = datasets.load(path)
        except ValueError as error:
            origin = traceback.extract_tb(error.__context__.__traceback__)[-1]
        else:
            loaded += 1
            assert len(data.X) == len(data.y) == data.y.count() > 0, text
            assert data.X.columns.is_unique, text
            for _, column in data.X.items():
                is_nominal = isinstance(column.dtype, pd.CategoricalDtype)
                assert is_nominal or not np.isinf(column.to_numpy()).any(), text
            continue
        assert Path(origin.filename).parent == Path(datasets.__file__).parent, text
        assert origin.line.startswith("raise "), text
    assert 0 < loaded < ROUNDS
