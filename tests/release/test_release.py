"""Programs and files made for a release keep working."""

import json
import runpy
import shutil
from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import pytest

import deapfs

RELEASE = Path(__file__).with_name("31de329")
record = SimpleNamespace(**runpy.run_path(str(Path(__file__).with_name("record.py"))))

# The loop and `compare` make these; no program calls their constructors.
MADE_FOR_THE_USER = {"deapfs.Search", "deapfs.Study"}

# The released default searched no better than chance, so its result counts as corrected.
CORRECTED_DEFAULTS = {("deapfs.algorithms.bstabc_dcm", "preset"): "'wide'"}


def pinned(name):
    return json.loads((RELEASE / f"{name}.json").read_text())


@pytest.fixture
def stored(tmp_path):
    return shutil.copytree(RELEASE, tmp_path / "stored")


def accepts_the_same_calls(old, new):
    positional = [name for name, kind, _ in old if kind.startswith("POSITIONAL")]
    by_name = {name: (kind, default) for name, kind, default in new}
    kept = all(
        name in by_name and by_name[name][0] == kind and default in (None, by_name[name][1])
        for name, kind, default in old
    )
    added = by_name.keys() - {name for name, _, _ in old}
    optional = all(by_name[name][1] or by_name[name][0].startswith("VAR") for name in added)
    return kept and optional and [name for name, _, _ in new][: len(positional)] == positional


def test_every_public_name_accepts_the_same_calls():
    today, released = record.signatures(), pinned("signatures")
    for (name, corrected), default in CORRECTED_DEFAULTS.items():
        released[name] = [[p, k, default if p == corrected else d] for p, k, d in released[name]]
    broken = [
        name
        for name, old in released.items()
        if name not in today
        or not (name in MADE_FOR_THE_USER or accepts_the_same_calls(old, today[name]))
    ]
    assert broken == []


@pytest.mark.parametrize("command", pinned("flags"))
def test_every_flag_is_still_there(command):
    assert set(pinned("flags")[command]) <= set(record.flags()[command])


@pytest.mark.parametrize("name", pinned("results"))
def test_a_recipe_gives_the_same_seeded_results(name):
    today = record.seeded_results(name)
    for case, result in pinned("results")[name].items():
        assert today[case] == result | {"numbers": pytest.approx(result["numbers"], rel=1e-9)}


def test_checkpoints_resume_with_every_score(stored):
    assert record.checkpointed(stored) == pinned("resumed")["supports"]
    journals = list(RELEASE.glob("*.journal"))
    assert len(journals) == 3
    for journal in journals:
        assert (stored / journal.name).read_bytes() == journal.read_bytes()


def test_a_study_opens_whole_and_none_of_its_runs_is_made_again(stored):
    expected = pd.read_csv(RELEASE / "study.csv")
    for study in (deapfs.Study.open(stored / "study"), record.stored_study(stored)):
        pd.testing.assert_frame_equal(study.results[expected.columns], expected, check_dtype=False)
        assert study.curves.groupby(["dataset", "algorithm", "run"]).ngroups == 12
        assert study.supports("values", "ga").shape == (2, 14)
    runs = Path("study", "runs.jsonl")
    assert (stored / runs).read_bytes() == (RELEASE / runs).read_bytes()
