"""Each update equation, worked by hand with fixed draws or held against its distribution."""

import math
from functools import partial

import numpy as np
import pytest
from operator_helpers import MANY, WIDE, Fixed, at, scored
from scipy import stats

from deapfs import operators as ops
from deapfs.operators import Space


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def flip_rates(operator, rng, n_each=MANY, **state):
    """Return flip rates where x differs from neither best, from pb, from gb, and from both."""
    pb, gb = np.repeat([0, 1, 0, 1], n_each), np.repeat([0, 0, 1, 1], n_each)
    particle = scored(np.zeros(4 * n_each), 0, pbest=scored(pb, 1), **state)
    operator(particle, best=scored(gb, 2), rng=rng)
    return ops.get_bits(particle).reshape(4, -1).mean(axis=1)


def test_sticky_flip_rates(rng):
    rates = flip_rates(ops.mut_sticky_flip, rng, stickiness=np.full(4 * MANY, 0.6))
    assert rates == pytest.approx([0.1, 0.35, 0.6, 0.85], abs=0.01)


def test_stickiness_resets_on_a_flip_and_otherwise_decays_to_zero():
    particle = scored([0, 0, 0, 0], stickiness=np.array([0.5, 0.5, 0.01, 0.5]))
    allowed = np.array([True, True, True, False])
    ops.mut_sticky_flip(particle, best=scored([1, 0, 0, 1]), allowed=allowed, rng=Fixed(0.4))
    assert list(particle) == [1, 0, 0, 0]
    assert particle.stickiness == pytest.approx([1, 0.48, 0, 0.48])


@pytest.mark.slow
def test_dynamic_sticky_flip_halfway(rng):
    operator = partial(ops.mut_dynamic_sticky_flip, progress=0.5, generations=100)
    rates = [flip_rates(operator, rng, 5, stickiness=np.zeros(20)) for _ in range(4000)]
    assert np.mean(rates, axis=0) == pytest.approx([0.25, 0.75, 0.5, 1], abs=0.015)
    (still,) = operator(scored([0] * 20), rng=rng)
    assert still.stickiness == pytest.approx(1 - 1 / 5.5)


def test_probability_flip_rates(rng):
    rates = flip_rates(ops.mut_probability_flip, rng)
    assert rates == pytest.approx([0.05, 0.4, 0.65, 1], abs=0.01)


@pytest.mark.parametrize(
    ("name", "chance_of_one"),
    [
        ("S1", 1 / (1 + math.exp(2.4))),
        ("S2", 1 / (1 + math.exp(1.2))),
        ("S3", 1 / (1 + math.exp(0.6))),
        ("S4", 1 / (1 + math.exp(0.4))),
        ("V1", 1 - math.erf(0.6 * math.sqrt(math.pi))),
        ("V2", 1 - math.tanh(1.2)),
        ("V3", 1 - 1.2 / math.sqrt(2.44)),
        ("V4", 1 - 2 / math.pi * math.atan(0.6 * math.pi)),
    ],
)
def test_transfer_functions_set_or_flip(name, chance_of_one, rng):
    particle = scored([1] * MANY, velocity=np.full(MANY, -1.2))
    ops.mut_binary_velocity(particle, name, rng=rng)
    assert np.mean(particle) == pytest.approx(chance_of_one, abs=0.008)


def test_binary_velocity_with_rising_inertia():
    particle = scored([0, 1, 0], velocity=np.array([1, 1, 8.0]), pbest=scored([1, 0, 1], 1))
    rising = ops.Linear(0.4, 1, until=0.9)
    best = scored([1, 1, 1], 2)
    ops.mut_binary_velocity(particle, inertia=rising, progress=0.45, best=best, rng=Fixed(0.25))
    assert particle.velocity == pytest.approx([1.7, 0.2, 6])
    assert rising(0.95) == 1


@pytest.mark.parametrize(("own", "turns"), [(0, [2, -1, -1]), (1, [1, 0, -1]), (2, [0, 0, 0])])
def test_quantum_rotation_turns_only_towards_fitter_bests(own, turns):
    particle = scored([0, 1, 1], own, pbest=scored([1, 0, 1], 1))
    turns = np.array(turns)
    ops.mut_quantum_rotation(particle, progress=0.5, best=scored([1, 1, 0], 2), rng=Fixed(0.55))
    assert particle.angle == pytest.approx(math.pi / 4 + 0.03 * math.pi * turns)
    assert list(particle) == list(turns > 0)


def test_velocity_move_clamps_speed_and_position():
    box = Space()
    pbest, best = at([0.4, 0.9, 1], 1, box), at([0.1, 1, 1], 2, box)
    particle = at([0.2, 0.1, 0.9], 0, box, velocity=np.array([0.1, 0, 0.2]), pbest=pbest)
    ops.mut_velocity(particle, best=best, space=box, rng=Fixed(0.5))
    assert particle.velocity == pytest.approx([0.19, 0.5, 0.38])
    assert particle.position == pytest.approx([0.39, 0.6, 1])
    assert list(particle) == [0, 1, 1]


def test_comprehensive_learning_follows_its_exemplars():
    state = {"velocity": np.array([1.0, 1.0]), "exemplars": np.array([1, 0]), "failures": 0}
    swarm = [at([0, 0], 0, pbest=at([2, 4], 1), **state), at([10, 20], 5)]
    ops.mut_comprehensive_learning(
        swarm[0], cognitive=2, population=swarm, progress=1, space=WIDE, rng=Fixed(0.5)
    )
    assert swarm[0].position == pytest.approx([10.2, 4.2])
    assert swarm[0].failures == 1


def test_exemplars_are_drawn_by_rank_and_tournament_and_renewed_after_the_gap(rng):
    swarm = [at(np.zeros(MANY), fitness) for fitness in (2, 0, 1)]
    learner = swarm[1]
    ops.mut_comprehensive_learning(learner, population=swarm, rng=rng)
    learning = 0.5 * (math.exp(2.5) - 1) / (math.exp(5) - 1)
    shares = np.bincount(learner.exemplars) / MANY
    assert shares[[0, 2]] == pytest.approx(learning * np.array([5, 3]) / 9, abs=0.003)
    first, renewed = learner.exemplars, []
    for fitness in (-1, -1, 9, -1, -1, -1):
        learner.fitness.values = (fitness,)
        ops.mut_comprehensive_learning(learner, population=swarm, rng=rng)
        renewed.append(learner.exemplars is not first)
    assert renewed == [False] * 5 + [True]


def test_competitive_move():
    loser = at([1, 2], velocity=np.array([4.0, 0]))
    winner, centre = at([3, -2]), np.array([11, 2])
    ops.mut_competitive(loser, winner=winner, centre=centre, space=WIDE, rng=Fixed(0.5))
    assert loser.position == pytest.approx([1 + 2 + 1 + 0.5, 2 - 2])


def test_grey_wolf_move():
    wolf, leaders = at([3]), [at([2]), at([4]), at([-6])]
    ops.mut_grey_wolf(wolf, leaders=leaders, progress=0.5, space=WIDE, rng=Fixed(0.75))
    assert wolf.position == pytest.approx([((2 - 0) + (4 - 1.5) + (-6 - 6)) / 3])


@pytest.mark.slow
def test_brain_storm_bases_and_noise(rng):
    clusters = [np.array([[0.0], [1], [2]]), np.array([[50.0]])]
    storm = partial(ops.mut_brainstorm, clusters=clusters, space=WIDE, rng=rng)
    quiet = partial(
        storm, centres=[np.array([-9.0]), np.array([70.0])], generations=1e5, progress=1
    )
    bases = np.array([quiet(at([0]))[0].position[0] for _ in range(5000)]).round(6)
    assert np.mean(bases == -9) == pytest.approx(0.8 * 0.75 * 0.4 + 0.2 * 0.25 * 0.5, abs=0.02)
    assert np.mean(bases == 50) == pytest.approx(0.8 * 0.25 * 0.6 + 0.2 * 0.25 * 0.5, abs=0.02)
    zeros = np.zeros((1, MANY))
    (idea,) = storm(at(zeros[0]), clusters=[zeros], centres=zeros, progress=0.3)
    assert idea.position.std() == pytest.approx(3**-0.5 / (1 + math.exp(-1)), rel=0.03)


@pytest.mark.parametrize(("guidance", "moved"), [(0, 2 - 2), (1.5, 2 - 2 + 1.125 * 8)])
def test_bee_moves_one_unmasked_coordinate(guidance, moved):
    sources = [at([1, 2, 3]), at([9, 6, 9])]
    shared = {"best": at([0, 10, 0]), "allowed": np.array([False, True, False]), "space": WIDE}
    ops.mut_bee(sources[0], guidance, population=sources, rng=Fixed(0.75), **shared)
    assert sources[0].position == pytest.approx([1, moved, 3])


@pytest.mark.parametrize(("roulette", "superior"), [(False, 3 / 4), (True, 8 / 9)])
def test_superior_tracking_distribution(roulette, superior, rng):
    sources = [at(np.zeros(MANY), 0), at(np.full(MANY, 2), 1)]
    (bee,) = ops.mut_superior_tracking(
        at(np.zeros(MANY)), 0.8, roulette, population=sources, space=WIDE, rng=rng
    )
    steps = bee.position[bee.position != 0]
    assert len(steps) / MANY == pytest.approx(0.8 * superior, abs=0.01)
    assert stats.kstest(steps, stats.uniform(-2, 4).cdf).pvalue > 0.01


def test_cauchy_step_shrinks_with_the_generation():
    (mutant,) = ops.mut_cauchy(at([5, 5]), 2, progress=0.02, space=WIDE, rng=Fixed(0.75))
    assert mutant.position == pytest.approx([5, 5 + 0.75 / 3 * 2])


@pytest.mark.slow
def test_cauchy_flips_unmasked_bits_where_there_is_no_position(rng):
    allowed = np.arange(400) % 2 == 0
    mutate = partial(ops.mut_cauchy, delta=lambda t, T, u: 1, allowed=allowed, rng=rng)
    mutants = np.array([mutate(scored([0] * 400))[0] for _ in range(12_000)])
    assert not mutants[:, ~allowed].any()
    expected = np.diff(stats.halfcauchy.cdf([0, 1, 2, 3]))
    assert np.bincount(mutants.sum(axis=1))[:4] / 12_000 == pytest.approx([0, *expected], abs=0.015)


@pytest.mark.slow
def test_masked_mutation_flips_one_unmasked_bit_on_average(rng):
    allowed = np.arange(50) < 5
    mutate = partial(ops.mut_flip_unmasked, allowed=allowed, rng=rng)
    rates = np.mean([mutate(scored([0] * 50))[0] for _ in range(5000)], axis=0)
    assert rates[:5] == pytest.approx([0.2] * 5, abs=0.02)
    assert not rates[5:].any()


def test_crossover_cuts_uniformly_at_unmasked_bits_but_the_first(rng):
    allowed = np.array([0, 1, 0, 1, 1, 0], bool)
    cuts = []
    for _ in range(2000):
        a, b = ops.cx_one_point([0] * 6, [1] * 6, allowed=allowed, rng=rng)
        assert a == sorted(a) == [1 - bit for bit in b]
        cuts.append(a.index(1))
    assert np.bincount(cuts) / 2000 == pytest.approx([0, 0, 0, 0.5, 0.5], abs=0.04)
    assert ops.cx_one_point([0], [1]) == ([0], [1])


def test_mask_keeps_what_personal_bests_use():
    behind = scored([1, 0, 0, 0], 0, pbest=scored([0, 1, 0, 0], 1))
    assert list(ops.mask_unused_bits([behind, scored([0, 0, 1, 0])])) == [False, True, True, False]


def test_personal_best_prefers_fitness_then_fewer_features():
    old = scored([1, 1, 0], 1)
    for bits, fitness, wins in ([1, 1, 1], 2, True), ([1, 0, 0], 1, True), ([0, 1, 1], 1, False):
        particle = scored(bits, fitness, pbest=old)
        assert ops.personal_best(particle) is (particle if wins else old)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("weights", "rates"),
    [([3, 5, 5.4, 7], [0.5 / (1 + math.exp(z)) for z in (10, 0, -2, -10)]), ([2, 2], [0.25] * 2)],
)
def test_weighted_start(weights, rates, rng):
    population = ops.init_weighted(20_000, weights, rng=rng)
    assert np.mean(population, axis=0) == pytest.approx(rates, abs=0.01)


def test_mixed_start(rng):
    swarm = ops.init_mixed(
        900, 100, space=Space(decode=partial(ops.decode_threshold, cut=0.6)), rng=rng
    )
    sizes = np.sum(swarm, axis=1)
    assert (sizes[:300].min(), sizes[:300].max()) == (50, 100)
    assert sizes[300:].mean() == pytest.approx(10, abs=0.4)
    assert (abs(np.array([particle.position for particle in swarm]) - 0.5) >= 0.1).all()


def test_other_starts(rng):
    assert list(np.sum(ops.init_sparse(4, 16, rng=rng), axis=1)) == [1, 2, 4, 8]
    assert np.mean(ops.init_random(200, 200, 0.3, rng=rng)) == pytest.approx(0.3, abs=0.01)
    (member,) = ops.init_uniform(1, 5000, space=WIDE, rng=rng)
    assert stats.kstest(member.position, stats.uniform(-100, 200).cdf).pvalue > 0.01


def test_decoders(rng):
    assert list(ops.decode_threshold(np.array([0.4, 0.5, 0.6]))) == [False, False, True]
    rates = ops.decode_sigmoid(np.repeat([-1e4, 0, 1], MANY), rng=rng).reshape(3, -1).mean(axis=1)
    assert rates == pytest.approx([0, 0.5, 0.731], abs=0.01)


def test_a_coordinate_follows_a_bit_that_another_operator_changed():
    member = at([0.2, 0.7, 0.9], space=Space())
    member[0], member[1] = 1, 0
    assert list(Space().position(member)) == [1, 0, 0.9]
    assert list(WIDE.position(scored([0, 1]))) == [-100, 100]


def test_onlookers_draw_by_inverse_cost(rng):
    sources = [scored([1], fitness) for fitness in (0, 1, 2.5, -math.inf)]
    drawn = ops.sel_onlookers(sources, MANY, rng=rng)
    shares = [np.mean([one is source for one in drawn]) for source in sources]
    assert shares == pytest.approx(np.array([0.5, 1, 2.5, 0]) / 4, abs=0.01)


@pytest.mark.parametrize(("radius", "chosen"), [(0, 0), (1, 2), (3, 3)])
def test_best_neighbour(radius, chosen):
    sources = [at([x], fitness) for fitness, x in enumerate([0, 1, 3, 8])]
    assert ops.best_neighbour(sources[0], radius, population=sources) is sources[chosen]


def test_nsga2_keeps_the_front_and_drops_repeats():
    small, large = scored([1, 0, 0], score=0.6), scored([1, 1, 1], score=0.9)
    beaten, failed = scored([1, 1, 0], score=0.5), scored([0, 1, 0], score=math.nan)
    population = [beaten, small, scored(small, score=0.6), failed, large]
    assert sorted(ops.sel_nsga2(population, 2)) == [small, large]
    assert sorted(ops.sel_nsga2(population, 3)) == [small, beaten, large]
    assert len(ops.sel_nsga2(population, 5)) == 5
    parents = ops.sel_crowded_tournament([small, beaten], 999)
    assert len(parents) == 999
    assert parents.count(small) / 999 == pytest.approx(0.75, abs=0.05)
