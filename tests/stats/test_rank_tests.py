"""Each test against a calculation from its definition, in exact or elementary arithmetic."""

import math
import warnings
from itertools import combinations, product
from statistics import NormalDist

import numpy as np
import pandas as pd
import pytest

from deapfs import stats


def ranks_of(values):
    return [sum(v < x for v in values) + (sum(v == x for v in values) + 1) / 2 for x in values]


def tie_term(values):
    return sum(values.count(v) ** 3 - values.count(v) for v in set(values))


def two_sided(z):
    return min(1, 2 * NormalDist().cdf(-abs(z)))


def signed_rank_by_enumeration(gaps):
    gaps = [gap for gap in gaps if gap]
    ranks = ranks_of([abs(gap) for gap in gaps])
    seen = abs(sum(math.copysign(rank, gap) for rank, gap in zip(ranks, gaps, strict=True)))
    sums = [abs(np.dot(signs, ranks)) for signs in product((-1, 1), repeat=len(ranks))]
    return sum(total >= seen for total in sums) / len(sums)


def u_statistic(ours, theirs):
    return sum((a > b) + (a == b) / 2 for a in ours for b in theirs)


def pair(ours, theirs, **options):
    runs = pd.DataFrame({"ours": pd.Series(ours), "theirs": pd.Series(theirs)})
    return stats.pairwise(runs, "ours", **options).iloc[0]


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("levels", [6, 10**6])
def test_wilcoxon_matches_enumeration_despite_rounding_noise(seed, levels):
    ours, theirs = np.random.default_rng(seed).integers(levels, size=(2, 10))
    expected = signed_rank_by_enumeration(ours - theirs)
    assert pair((ours + 40) / 63, (theirs + 40) / 63).p_value == pytest.approx(expected)


def test_wilcoxon_on_many_tied_pairs_matches_the_normal_approximation():
    gaps = [int(gap) for gap in np.random.default_rng(0).integers(-3, 6, 50) if gap]
    n, sizes = len(gaps), [abs(gap) for gap in gaps]
    positive = sum(rank for rank, gap in zip(ranks_of(sizes), gaps, strict=True) if gap > 0)
    variance = n * (n + 1) * (2 * n + 1) / 24 - tie_term(sizes) / 48
    expected = two_sided((positive - n * (n + 1) / 4) / math.sqrt(variance))
    assert pair(gaps, [0] * n).p_value == pytest.approx(expected)


def test_wilcoxon_pairs_by_run_number_not_by_row_order():
    base = np.arange(8.0) * 10
    runs = pd.DataFrame(
        {
            "algorithm": ["a"] * 8 + ["b"] * 7,
            "run": [*range(8), *range(6, -1, -1)],
            "test_score": [*(base + 1), *base[6::-1]],
        }
    )
    row = stats.pairwise(runs, "a").iloc[0]
    assert (row.p_value, row.difference, row.mark) == (2 / 2**7, 1, "+")


def test_mann_whitney_matches_enumeration():
    pooled = list(np.random.default_rng(1).normal(size=11) + ([1] * 5 + [0] * 6))
    ours, theirs = pooled[:5], pooled[5:]
    seen = abs(u_statistic(ours, theirs) - 15)
    deviations = [
        abs(u_statistic(some, [v for v in pooled if v not in some]) - 15)
        for some in combinations(pooled, 5)
    ]
    expected = np.mean([deviation >= seen for deviation in deviations])
    assert pair(ours, theirs, test="mannwhitney").p_value == pytest.approx(expected)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:Too few runs")
@pytest.mark.parametrize("sizes", [(3, 3), (2, 9), (7, 4), (6, 6), (1, 5)])
def test_mann_whitney_with_ties_matches_enumeration(sizes):
    pooled = np.random.default_rng(sizes).integers(3, size=sum(sizes))
    pooled[: sizes[0]] += 1
    deviations = [
        abs(u_statistic(pooled[list(some)], np.delete(pooled, some)) - math.prod(sizes) / 2)
        for some in combinations(range(len(pooled)), sizes[0])
    ]
    row = pair(*np.split(pooled, sizes[:1]), test="mannwhitney")
    assert row.p_value == pytest.approx(np.mean(np.array(deviations) >= deviations[0]))


def test_equal_gaps_make_wilcoxon_a_sign_test():
    expected = 2 * sum(math.comb(20, k) for k in range(6)) / 2**20
    assert pair([1] * 15 + [-1] * 5, [0] * 20).p_value == pytest.approx(expected)


@pytest.mark.parametrize(
    ("test", "alpha", "runs", "p_value"),
    [("wilcoxon", 0.05, 5, 1 / 16), ("wilcoxon", 0.01, 7, 1 / 64), ("mannwhitney", 0.05, 3, 0.1)],
)
def test_runs_too_few_for_any_mark_give_a_warning(test, alpha, runs, p_value):
    with pytest.warns(UserWarning, match=f"Too few runs.*below {p_value:.3g}"):
        assert pair([0.9] * runs, [0.8] * runs, test=test, alpha=alpha).p_value == p_value
    with warnings.catch_warnings(action="error"):
        assert pair([0.9] * (runs + 1), [0.8] * (runs + 1), test=test, alpha=alpha).mark == "+"


def test_blocks_too_few_for_any_pair_give_a_warning():
    with pytest.warns(UserWarning, match="Too few runs or data sets"):
        stats.friedman(pd.DataFrame([[1, 2, 3]] * 2))
    with warnings.catch_warnings(action="error"):
        assert stats.friedman(pd.DataFrame([[1, 2, 3]] * 3)).pairs["significant"].any()


def test_mann_whitney_on_many_tied_runs_matches_the_normal_approximation():
    rng = np.random.default_rng(2)
    ours, theirs = rng.integers(2, 9, 40).tolist(), rng.integers(0, 8, 40).tolist()
    variance = 1600 / 12 * (81 - tie_term(ours + theirs) / (80 * 79))
    z = (abs(u_statistic(ours, theirs) - 800) - 0.5) / math.sqrt(variance)
    assert pair(ours, theirs, test="mannwhitney").p_value == pytest.approx(two_sided(z))


@pytest.mark.parametrize("test", ["wilcoxon", "mannwhitney"])
def test_marks_follow_the_direction_of_the_measure(test):
    high, low = np.arange(10.0) + 20, np.arange(10.0) / 2
    assert pair(high, low, test=test).mark == "+"
    assert pair(low, high, test=test).mark == "-"
    assert pair(low, high, test=test, measure="n_selected").mark == "+"
    assert pair(low, high, test=test, measure="error", greater_is_better=False).mark == "+"
    assert pair([1.0] * 9, [1.0] * 9, test=test)[["p_value", "mark"]].tolist() == [1, "="]


def test_one_outlier_does_not_turn_a_mark_round():
    row = pair([-1000, *range(1, 20)], [0] * 20)
    assert (row.difference < 0, row.mark) == (True, "+")


def test_win_draw_loss_counts_data_sets():
    shifts = {"d1": 5, "d2": 5, "d3": 0, "d4": -5}
    runs = pd.DataFrame(
        [
            (dataset, algorithm, run / 10 + shift * (algorithm == "new"))
            for dataset, shift in shifts.items()
            for algorithm in ("new", "old")
            for run in range(8)
        ],
        columns=["dataset", "algorithm", "test_score"],
    )
    assert stats.win_draw_loss(stats.pairwise(runs, "new")).values.tolist() == [["old", 2, 1, 1]]
    table = stats.table(runs, reference="new", digits=2)
    assert table["old"].tolist() == [*(f"0.35 ± 0.24 {mark}" for mark in "++=-"), "2/1/1"]


@pytest.fixture
def blocks():
    scores = np.random.default_rng(3).integers(0, 4, (14, 4)) + np.array([3, 2, 1, 0])
    return pd.DataFrame(scores, columns=list("abcd"))


def test_friedman_matches_the_formula_with_ties(blocks):
    rows = (-blocks).values.tolist()
    mean_ranks = np.mean([ranks_of(row) for row in rows], axis=0)
    plain = 12 * 14 / (4 * 5) * ((mean_ranks - 2.5) ** 2).sum()
    x = plain / (1 - sum(map(tie_term, rows)) / (14 * 4 * 15))
    tail_of_3_degrees = math.erfc(math.sqrt(x / 2)) + math.sqrt(2 * x / math.pi) * math.exp(-x / 2)
    result = stats.friedman(blocks)
    assert (result.statistic, result.p_value) == pytest.approx((x, tail_of_3_degrees))
    assert result.ranks.to_dict() == pytest.approx(dict(zip("abcd", mean_ranks, strict=True)))


@pytest.mark.parametrize(("reference", "n_pairs"), [(None, 6), ("b", 3)])
def test_holm_matches_the_step_down_procedure(blocks, reference, n_pairs):
    result = stats.friedman(blocks, reference=reference)
    assert len(result.pairs) == n_pairs
    going, adjusted = True, 0
    for place, row in enumerate(result.pairs.sort_values("p_value").itertuples()):
        gap = result.ranks[row.worse] - result.ranks[row.better]
        p_value = two_sided(gap / math.sqrt(20 / 84))
        going = going and p_value < 0.05 / (n_pairs - place)
        adjusted = min(1, max(adjusted, p_value * (n_pairs - place)))
        assert (row.p_value, row.p_holm) == pytest.approx((p_value, adjusted))
        assert row.significant == going == (gap > result.critical_difference)
    assert result.pairs["significant"].nunique() == 2


def test_friedman_ranks_the_means_of_complete_data_sets(blocks):
    tidy = blocks.rename_axis("dataset").reset_index().melt("dataset", var_name="algorithm")
    partial = pd.DataFrame({"dataset": [99], "algorithm": ["a"], "value": [0]})
    runs = pd.concat([tidy.assign(value=tidy["value"] + step) for step in (-1, 1)] + [partial])
    result = stats.friedman(runs, "value")
    assert (result.n_blocks, result.statistic) == (14, stats.friedman(blocks).statistic)


def test_friedman_finds_nothing_where_everything_ties():
    result = stats.friedman(pd.DataFrame(np.ones((5, 3))))
    assert (result.p_value, result.pairs["significant"].any()) == (1, False)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda t: stats.pairwise(t, "z"), "'z' has no results.*a, b, c, d"),
        (lambda t: stats.pairwise(t, "a", test="t"), "wilcoxon, mannwhitney"),
        (lambda t: stats.pairwise(t, "a", alpha=5), "alpha"),
        (lambda t: stats.friedman(t[["a", "b"]]), "three algorithms"),
        (lambda t: stats.friedman(t.head(1)), "two data sets"),
        (lambda t: stats.summary(t.assign(name="x")), "'name' labels the rows"),
        (lambda t: stats.summary(t.assign(algorithm="x")), "no column 'test_score'"),
        (lambda t: stats.summary(t.assign(algorithm="x", run=0), "a"), "listed twice"),
        (lambda t: stats.summary(t.assign(a=np.inf)), "finite"),
    ],
)
def test_bad_input_is_named(blocks, call, message):
    with pytest.raises(ValueError, match=message):
        call(blocks)


def test_holms_correction_is_over_the_rivals_on_each_data_set():
    # With k of seven gaps positive and the rest zero, the signed-rank test gives 2 / 2**k.
    def runs(dataset, **n_gaps):
        scores = {name: -1.0 * (np.arange(7) < k) for name, k in n_gaps.items()}
        wide = pd.DataFrame({"new": np.zeros(7), **scores})
        return wide.melt(var_name="algorithm", value_name="test_score").assign(dataset=dataset)

    results = pd.concat([runs("three", a=6, b=7, c=2), runs("one", a=6)])
    marks = stats.pairwise(results, "new", correction="holm")
    assert marks["p_value"].tolist() == [1 / 32, 1 / 64, 1 / 2, 1 / 32]
    assert marks["p_holm"].tolist() == [2 / 32, 3 / 64, 1 / 2, 1 / 32]
    assert "".join(marks["mark"]) == "=+=+"
    assert stats.table(results, reference="new", correction="holm")["a"].iloc[-1] == "1/1/0"
    assert stats.table(results, reference="new")["a"].iloc[-1] == "2/0/0"
    with pytest.warns(UserWarning, match="cannot give p below 0.0625"):
        stats.pairwise(runs("four", a=7, b=7, c=7, d=7), "new", correction="holm")
    with pytest.raises(ValueError, match="'holm' or None"):
        stats.pairwise(results, "new", correction="bonferroni")


def test_a_friedman_test_is_exported_as_ranks_and_p_values():
    test = stats.friedman(pd.DataFrame({"b": [2] * 8, "a": [3] * 8, "c": [1] * 8}))
    near, far = 2 * two_sided(1 / 0.5), 3 * two_sided(2 / 0.5)
    heading, *rows = (line.split(",") for line in stats.export(test, "csv").splitlines())
    assert heading == ["algorithm", "mean rank", "Holm p: a", "Holm p: b", "Holm p: c"]
    assert [row[0] for row in rows] == list("abc")
    numbers = [[float(cell or "nan") for cell in row[1:]] for row in rows]
    expected = [[1, np.nan, near, far], [2, near, np.nan, near], [3, far, near, np.nan]]
    np.testing.assert_allclose(numbers, expected)
