"""No decorator, on any alias of any recipe, changes the seeded result."""

import functools
from unittest import mock

import pytest
from deap import tools
from problems import Linear, classification, essentials

import deapfs
from deapfs import FeatureSelector, algorithms, operators

X, y = classification(40, 8)


def bare(function):
    return lambda *arguments, **keywords: function(*arguments, **keywords)


def wrapping(function):
    return functools.wraps(function)(bare(function))


def reporting(function, report=len):
    def wrapper(*arguments, **keywords):
        report(arguments)
        return function(*arguments, **keywords)

    return wrapper


def by_default(function):
    return lambda *arguments, _inner=function, **keywords: _inner(*arguments, **keywords)


class Counting:
    def __init__(self, function):
        self.function, self.count = function, 0

    def __call__(self, *arguments, **keywords):
        self.count += 1
        return self.function(*arguments, **keywords)


def stacked(function):
    return bare(wrapping(Counting(reporting(function))))


def decorated(toolbox, decorator):
    for alias in list(vars(toolbox)):
        toolbox.decorate(alias, decorator)
    return toolbox


def solved(toolbox, decorator=None):
    toolbox.register("evaluate", Linear(20))
    toolbox = decorated(toolbox, decorator) if decorator else toolbox
    result = deapfs.run(toolbox, 20, max_evals=150, random_state=0)
    return list(result.best), repr(list(result.logbook))


@pytest.mark.slow
@pytest.mark.parametrize("name", algorithms.names())
def test_in_run(name):
    plain = solved(algorithms.get(name))
    for decorator in (bare, wrapping, reporting, by_default, Counting, stacked):
        assert solved(algorithms.get(name), decorator) == plain, decorator.__name__


@pytest.mark.slow
@pytest.mark.parametrize("name", algorithms.names())
def test_in_the_selector(name):
    def fit(toolbox):
        selector = FeatureSelector(algorithm=toolbox, max_evals=100, random_state=0).fit(X, y)
        return selector.logbook_.select("mean_fitness"), essentials(selector)[1]

    plain = fit(algorithms.get(name))
    for decorator in (bare, wrapping):
        assert fit(decorated(algorithms.get(name), decorator)) == plain


def test_a_decorated_guide_sees_every_call():
    toolbox, spies = algorithms.guided_annealing(), []

    def spy(function):
        spies.append(Counting(function))
        return functools.wraps(function)(bare(spies[-1]))

    toolbox.decorate("guide", spy)
    FeatureSelector(algorithm=toolbox, max_evals=60, random_state=0).fit(X, y)
    assert spies[0].count > 10


def test_history_records_a_swarm_and_changes_nothing():
    toolbox, history = algorithms.sbpso(), tools.History()
    toolbox.decorate("move", history.decorator)
    assert solved(toolbox) == solved(algorithms.sbpso())
    assert history.genealogy_index == 120


def test_a_mock_and_a_wrapper_of_a_global_are_seen_through():
    def wrapper(*arguments, **keywords):
        return operators.mut_sticky_flip(*arguments, **keywords)

    for move in (wrapper, mock.Mock(wraps=operators.mut_sticky_flip)):
        toolbox = algorithms.sbpso()
        toolbox.register("move", move)
        assert solved(toolbox) == solved(algorithms.sbpso())


def test_a_wrapper_that_cannot_pass_the_shared_state_on_says_so():
    toolbox = algorithms.isbpso()
    toolbox.decorate("mutate", lambda function: lambda *arguments: function(*arguments))
    toolbox.register("generation", deapfs.steps.breed_bests)
    with pytest.raises(TypeError, match=r"'mutate' is wrapped .* allowed, rng .* \*\*kwargs"):
        solved(toolbox)
    toolbox.register("mutate", operators.mut_flip_unmasked)
    toolbox.decorate("mutate", lambda function: lambda individual: function(individual))
    with pytest.warns(UserWarning, match="cannot pass on allowed, rng"):
        solved(toolbox)


def test_a_wrapper_of_two_operators_asks_for_wraps():
    def either(first, second):
        return lambda *arguments, **keywords: (first or second)(*arguments, **keywords)

    toolbox = algorithms.sbpso()
    toolbox.register("move", either(operators.mut_sticky_flip, operators.mut_flip_unmasked))
    with pytest.raises(TypeError, match=r"functools\.wraps"):
        solved(toolbox)
