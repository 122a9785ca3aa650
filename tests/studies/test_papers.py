"""The scripts that rerun the papers, and the page that they fill in."""

import importlib
import shutil
import sys
from pathlib import Path

import pandas as pd
import pytest

ROOT = Path(__file__).parents[2]
PAPERS = ROOT / "benchmarks" / "papers"
PAGES = ROOT / "docs/benchmarks/papers.md", PAPERS / "results" / "README.md"


def text_of(pages):
    return "".join(page.read_text(encoding="utf-8") for page in pages)


@pytest.fixture
def module(monkeypatch):
    monkeypatch.syspath_prepend(PAPERS)
    return importlib.import_module


@pytest.fixture
def command(module, monkeypatch, tmp_path):
    page, details = (Path(shutil.copy(each, tmp_path)) for each in PAGES)

    def run(name, *arguments):
        places = ["--stores", tmp_path / "stores", "--results", tmp_path, "--page", page]
        places += ["--details", details]
        monkeypatch.setattr(sys, "argv", [name, "--jobs", "1", *map(str, places), *arguments])
        module(name).main()
        return text_of([page, details])

    return run


@pytest.mark.slow
@pytest.mark.parametrize("name", ["isbpso", "isbpso_parameters", "bstabc_dcm"])
def test_the_page_shows_what_the_saved_tables_give(command, tmp_path, name):
    shutil.copy(PAPERS / "results" / f"{name}.csv", tmp_path)
    assert command(name, "--tables-only") == text_of(PAGES)


@pytest.mark.slow
@pytest.mark.parametrize(("name", "rows"), [("isbpso", 13), ("bstabc_dcm", 13)])
def test_a_rerun_fills_in_the_page(command, tmp_path, name, rows):
    page = command(name, "--datasets", "iris", "--runs", "1")
    assert len(pd.read_csv(tmp_path / f"{name}.csv")) == rows
    assert page.count("\n| iris |") >= rows


def test_the_published_figures_bear_out_the_published_claims(module):
    tables = module("isbpso_tables")
    paper = tables.published()
    claims = tables.claims(paper, paper)
    assert all(holds for *_, holds in claims)
    tallies = [rerun for claim, _, rerun, _ in claims if "win/draw/loss" in claim]
    assert tallies == ["8/3/1", "8/1/3", "10/2/0", "10/1/1", "8/3/1"]


def test_a_worse_rerun_fails_every_claim(module):
    tables = module("isbpso_tables")
    paper = tables.published()
    worse = paper.assign(mark="=", mean=-paper["mean"])
    assert [holds for *_, holds in tables.claims(worse, paper)] == [False] * 7


@pytest.mark.parametrize(("score", "size", "holds"), [(0.9, 2, True), (0.55, 9, False)])
def test_the_bstabc_verdicts_follow_the_results(module, score, size, holds):
    script = module("bstabc_dcm")
    scores = {
        **dict.fromkeys([*script.RIVALS, script.RANDOM], 0.6),
        "BSTABC-DCM": score,
        "all features": 0.5,
    }
    results = pd.DataFrame(scores.items(), columns=["algorithm", "search_score"])
    claims = script.claims(results.assign(dataset="d", n_selected=size, n_features=10))
    assert [verdict for *_, verdict in claims] == [holds] * 4 + [None]


def test_a_cut_short_rerun_keeps_equal_run_counts(module):
    runs = [("SFS", 0), ("a", 0), ("b", 0), ("a", 1), ("b", 1), ("a", 2), ("all features", 2)]
    results = pd.DataFrame(runs, columns=["algorithm", "run"]).assign(dataset="d")
    kept = module("rerun").complete_runs(results, once=("SFS",))
    assert list(kept[["algorithm", "run"]].itertuples(index=False, name=None)) == runs[:5]
