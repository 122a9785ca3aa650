"""`help()` on any public name lists its parameters."""

import inspect
import re
import runpy
from pathlib import Path

import pytest

RECORD = runpy.run_path(str(Path(__file__).parent / "release" / "record.py"))
PUBLIC = dict(RECORD["public_callables"]())

# The loop, `assess` and `compare` make these; no program calls their constructors.
MADE_FOR_THE_USER = {"deapfs.Assessment", "deapfs.Search", "deapfs.Study"}


def documented_parameters(docstring):
    section = re.search(r"^Parameters\n-+\n(.*?)(?=^\w[\w ]*\n-+\n|\Z)", docstring, re.M | re.S)
    headings = re.findall(r"^(\S.*?)(?: : .*)?\n    \S", section[1] if section else "", re.M)
    return [name.strip(" *\\") for heading in headings for name in heading.split(",")]


@pytest.mark.slow
@pytest.mark.parametrize("name", PUBLIC)
def test_the_docstring_lists_each_parameter_once(name):
    docstring = inspect.getdoc(PUBLIC[name])
    assert docstring
    parameters = [] if name in MADE_FOR_THE_USER else inspect.signature(PUBLIC[name]).parameters
    assert sorted(documented_parameters(docstring)) == sorted(
        n for n in parameters if n != "self" and not n.startswith("_")
    )
