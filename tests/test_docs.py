"""Every example in the docs runs, and every link and public name is where the docs say."""

import re
from pathlib import Path

import pytest
from manual import run_examples

import deapfs

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "operators" / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


def examples(page):
    return re.findall(r"^```(python|sh)\n(.*?)^```", page.read_text("utf-8"), re.S | re.M)


@pytest.mark.slow
@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=lambda p: p.name)
def test_the_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run_examples(examples(page), page)


def leads_somewhere(path, anchor):
    if not (anchor and path.exists()):
        return path.exists()
    headings = re.findall(r"^#+ (.*)", path.read_text("utf-8").lower(), re.M)
    return anchor in [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings]


@every_page
def test_the_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)", page.read_text("utf-8"))
    paths = [(page.parent / (target or page.name), anchor) for target, anchor in links]
    assert [link for link in paths if not leads_somewhere(*link)] == []


def test_the_reference_lists_every_public_name():
    text = "".join(
        (ROOT / page).read_text("utf-8")
        for page in ("docs/reference/api.md", "docs/reference/algorithms.md", "operators/README.md")
    )
    modules = [deapfs, *(getattr(deapfs, name) for name in deapfs.__all__ if name.islower())]
    names = [name for module in modules for name in getattr(module, "__all__", [])]
    assert [name for name in names if not re.search(rf"[`.]{name}[`(]", text)] == []
