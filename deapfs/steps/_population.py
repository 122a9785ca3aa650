"""Steps on the population as a whole."""

from deapfs._loop.search import Search


def narrow(search: Search) -> None:
    """Mask, for good, the bits that ``mask`` leaves out. It costs no evaluation."""
    search.restrict(search.call("mask", search.population))


def resample(search: Search) -> None:
    """Replace the population with a new one from ``population``, and score it."""
    search.population = search.new_population()
    search.evaluate(search.population)
