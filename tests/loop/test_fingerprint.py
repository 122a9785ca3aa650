"""A user's function may refer to anything at all."""

import datetime
import itertools
import logging
import sqlite3
import sys
import threading
from types import SimpleNamespace
from unittest.mock import MagicMock

import pandas as pd
import pytest

from deapfs._core import fingerprint
from deapfs._core.fingerprint import digest


def using(thing, factor=1):
    return lambda: (thing, factor)


def chain():
    link = None
    for _ in range(5000):
        link = SimpleNamespace(next=link)
    return link


class Node:
    pass


def clique(container):
    nodes = [Node() for _ in range(20)]
    for node in nodes:
        node.others = container(nodes)
    return nodes


class Hostile:
    def __getattr__(self, name):
        raise RuntimeError("not connected")

    def __repr__(self):
        raise RuntimeError("not connected")


def unfinished():
    def function():
        return later

    return function
    later = None


THINGS = {
    "logger": lambda: logging.getLogger("a.b.c"),
    "adapter": lambda: logging.LoggerAdapter(logging.getLogger("a.b"), {}),
    "log method": lambda: logging.getLogger("a.b").info,
    "lock": threading.Lock,
    "stream": lambda: sys.__stderr__,
    "connection": lambda: sqlite3.connect(":memory:"),
    "generator": itertools.count,
    "long range": lambda: range(10**30),
    "long number": lambda: 10**5000,
    "chain": chain,
    "clique": lambda: clique(list),
    "clique of sets": lambda: clique(set),
    "clique of keys": lambda: clique(dict.fromkeys),
    "hostile": Hostile,
    "mock": MagicMock,
    "empty cell": unfinished,
}


@pytest.mark.slow
@pytest.mark.parametrize("kind", THINGS)
def test_the_hash_repeats_and_still_sees_a_change_beside_it(kind, monkeypatch):
    monkeypatch.setattr(fingerprint, "_MOST_REVISITS", 300)
    thing = THINGS[kind]()
    first, again, changed = (digest(using(thing, factor), code=True) for factor in (1, 1, 2))
    assert first == again != changed


def test_logging_does_not_change_the_hash():
    logger = logging.getLogger("d.e")
    before = digest(using(logger), code=True)
    logger.debug("This fills its cache.")
    logging.getLogger("d.f")
    assert digest(using(logger), code=True) == before


def test_every_cell_of_a_long_table_counts(monkeypatch):
    monkeypatch.setattr(fingerprint, "_MOST_REVISITS", 3)
    days = [datetime.date(2020, 1, 1), datetime.date(2021, 1, 1)]
    tables = [pd.DataFrame({"day": [*days * 9, last]}) for last in days]
    assert digest([tables[0]]) != digest([tables[1]])


READERS = {
    "attribute": "import my_helpers\ndef mine(): return my_helpers.COST",
    "function": "import my_helpers\ndef mine(): return my_helpers.cost()",
    "by name": "import my_helpers\ndef mine(): return getattr(my_helpers, 'COST')",
    "inner import": "def mine():\n    from my_helpers import cost\n    return cost()",
    "held module": "import my_helpers\ndef mine(config=[my_helpers]): return config[0].COST",
    "property": "import my_helpers\nclass mine:\n    cost = property(lambda _: my_helpers.COST)",
    "private constant": "from my_helpers import COST\nclass mine:\n    _cost = COST",
    "function's attribute": "from my_helpers import COST\ndef mine(): pass\nmine.cost = COST",
    "decorator": "import functools, shutil\nfrom my_helpers import COST\n"
    "mine = functools.wraps(shutil.copy)(lambda: COST)",
}


@pytest.mark.parametrize("reader", READERS)
def test_an_edit_to_what_a_users_code_reads_is_seen(reader, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def digest_with(cost, unused):
        source = f"COST, UNUSED = {cost}, {unused}\ndef cost(): return COST"
        (tmp_path / "my_helpers.py").write_text(source)
        namespace = {"__name__": "__main__"}
        exec(READERS[reader], namespace)
        found = digest(namespace["mine"], code=True)
        del sys.modules["my_helpers"]
        return found

    assert digest_with(1, 0) == digest_with(1, 5) != digest_with(2, 0)
