import base64
import re
from html.parser import HTMLParser
from xml.etree import ElementTree

import moocore
import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot, rcParams
from matplotlib.backends.backend_pdf import PdfPages
from matplotlib.figure import Figure
from matplotlib.text import Text
from sklearn.datasets import load_wine
from sklearn.feature_selection import SelectKBest

from deapfs import FeatureSelector, algorithms, compare, plots, stats

NAMES = ["<b>", "$x_1", "50%", "=1+1", r"$\frac$", "_private", "名前"]
X, y = load_wine(return_X_y=True, as_frame=True)
X = X.set_axis([*NAMES, *X.columns[len(NAMES) :]], axis="columns")


@pytest.fixture(scope="module")
def study():
    entrants = dict(
        zip(NAMES, ["isbpso", "ga", "sfs", "sbpso", "pso", "abc", SelectKBest()], strict=True)
    )
    return compare(entrants, {"<i>wine": (X, y)}, runs=3, max_evals=120, random_state=0)


@pytest.fixture(scope="module")
def selector():
    toolbox = algorithms.isbpso(size=6, generations=12)
    return FeatureSelector(algorithm=toolbox, callback=plots.FeatureHistory(), random_state=0).fit(
        X, y
    )


@pytest.fixture
def ax():
    return Figure().add_subplot()


class Page(HTMLParser):
    """A report's tags, its text, and the text of each of its pictures."""

    def __init__(self, path):
        super().__init__()
        self.tags, self.text, self.pictures, self.links = set(), [], [], []
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]
        if tag == "img":
            svg = base64.b64decode(dict(attributes)["src"].partition(",")[2])
            self.pictures.append({text.strip() for text in ElementTree.fromstring(svg).itertext()})

    def handle_data(self, data):
        self.text.append(data.strip())


@pytest.mark.slow
@pytest.mark.parametrize(
    ("plot", "measure"), [(plots.convergence, "best_fitness"), (plots.subset_size, "mean_size")]
)
def test_a_curve_is_the_median_and_its_band_the_quartiles(study, ax, plot, measure):
    assert plot(study, ax=ax) is ax
    runs = study.curves.query("algorithm == '<b>'").groupby("evals")[measure]
    assert ax.lines[0].get_xydata() == pytest.approx(runs.median().reset_index().to_numpy())
    heights = ax.collections[0].get_paths()[0].vertices[:, 1]
    band = runs.quantile(0.25).min(), runs.quantile(0.75).max()
    assert (heights.min(), heights.max()) == pytest.approx(band)


def test_a_selectors_curve_is_its_logbook(selector, ax):
    line = plots.convergence(selector, ax=ax).lines[0]
    assert line.get_ydata().tolist() == selector.logbook_.select("best_fitness")


def test_the_box_plot_shows_every_run_of_a_plain_table(ax):
    plots.boxplot(pd.DataFrame({"a": [1, 2, 4], "b": [5, 6, 9]}), ax=ax)
    assert [dots.get_offsets()[:, 0].tolist() for dots in ax.collections] == [[1, 2, 4], [5, 6, 9]]


def test_the_front_joins_only_unbeaten_means(ax):
    runs = {"algorithm": list("abcd"), "n_selected": [2, 4, 6, 2], "test_score": [5, 4, 7, 3]}
    assert plots.front(pd.DataFrame(runs), ax=ax).lines[0].get_xydata().tolist() == [[2, 5], [6, 7]]


def test_frequency_bars_are_the_most_frequent_features(study, ax):
    plots.frequency(study, algorithm="<b>", top=4, ax=ax)
    expected = sorted(study.supports("<i>wine", "<b>").mean(), reverse=True)[:4]
    assert [bar.get_width() for bar in ax.patches] == expected


def test_the_diagram_joins_exactly_the_pairs_that_do_not_differ(ax):
    scores = pd.DataFrame(np.random.default_rng(0).normal(np.arange(6) / 2, size=(20, 6)))
    test = stats.friedman(scores)
    lines = plots.critical_difference(scores, ax=ax).lines
    bars = [line.get_xdata() for line in lines if line.get_color() == "black"]
    for pair in test.pairs.itertuples():
        low, high = test.ranks[pair.better], test.ranks[pair.worse]
        assert any(start <= low and high <= end for start, end in bars) != pair.significant
    assert test.pairs["significant"].nunique() == 2


def test_the_history_holds_the_mask_and_the_populations_size(selector, ax):
    history, log = selector.callback, selector.logbook_
    assert [mask.sum() for mask in history.allowed] == log.select("allowed")
    assert [use.sum() for use in history.use] == pytest.approx(log.select("mean_size"))
    pixels = plots.feature_history(history, X.columns, ax=ax).images[0].get_array()
    tan = pixels[..., 0] > pixels[..., 2]
    assert (13 - tan.sum(axis=0)).tolist() == log.select("allowed")
    assert tan.any()


def test_five_survivors_of_thousands_fill_a_visible_part_of_the_history(ax):
    history, lasts = plots.FeatureHistory(), np.arange(6400) % 1280 == 7
    history.generations, history.use, history.allowed = [0], [lasts * 1.0], [lasts]
    pixels = plots.feature_history(history, ax=ax).images[0].get_array()
    assert (pixels[..., 2] > pixels[..., 0]).mean() == pytest.approx(np.log(6) / np.log(6401), 0.05)


@pytest.mark.slow
def test_the_history_thins_a_long_run_and_forgets_an_earlier_fit():
    history = plots.FeatureHistory()
    for generations in (3, 601):
        toolbox = algorithms.sbpso(size=2, generations=generations)
        FeatureSelector(algorithm=toolbox, callback=history, random_state=0).fit(X, y)
    assert history.generations == [*range(0, 601, 2), 601]


@pytest.mark.slow
def test_the_study_report_is_self_contained_and_keeps_names_as_text(study, tmp_path):
    study.report(tmp_path / "r.html", title="<script>")
    page = Page(tmp_path / "r.html")
    assert not page.tags & {"b", "i", "script"}
    assert all(re.match("data:|#", link) for link in page.links)
    assert {*NAMES, "<i>wine", "<script>"} <= set(page.text)
    assert f"{study.summary()['mean'][0]:.3f}" in page.text
    ranks, *others = page.pictures
    assert len(others) == 6
    assert all(set(NAMES[:-1]) <= picture for picture in others)
    assert set(NAMES) <= {text.rpartition(" (")[0] for text in ranks}


@pytest.mark.slow
def test_the_selection_report_keeps_names_as_text(selector, tmp_path):
    path = tmp_path / "r.html"
    plots.selection_report(selector, path, history=selector.callback, held_out={"<i>": 0.8125})
    page = Page(path)
    assert not page.tags & {"b", "i"}
    assert {*selector.get_feature_names_out(), "0.8125", "held out: <i>"} <= set(page.text)
    assert set(NAMES) <= page.pictures[-1]


@pytest.mark.slow
def test_a_study_of_one_filter_and_one_run_has_a_report(tmp_path):
    compare([SelectKBest(k=1)], ["diabetes"], runs=1).report(tmp_path / "r.html")
    assert len(Page(tmp_path / "r.html").pictures) == 3


@pytest.fixture
def figure():
    yield plots.boxplot(pd.DataFrame({"first": [1, 2], "β": [3, 4]})).figure
    pyplot.close("all")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("suffix", "truetype"), [("pdf", b"/CIDFontType2"), ("eps", b"/FontType 42")]
)
def test_saved_figures_have_truetype_fonts(figure, tmp_path, suffix, truetype):
    path = tmp_path / f"figure.{suffix}"
    figure.savefig(path)
    assert truetype in path.read_bytes()
    assert b"/Type3" not in path.read_bytes()
    assert rcParams["pdf.fonttype"] == rcParams["ps.fonttype"] == 3
    Figure.savefig(figure, path)
    assert truetype not in path.read_bytes()


def test_the_pages_of_one_pdf_keep_to_its_fonts(figure, tmp_path):
    def write(path, save):
        with PdfPages(path, metadata={"CreationDate": None}) as pages:
            save(pages)
        return path.read_bytes()

    figure.set_layout_engine("none")
    ours = write(tmp_path / "a.pdf", lambda pages: pages.savefig(figure))
    assert ours == write(tmp_path / "b.pdf", lambda to: Figure.savefig(figure, to, format="pdf"))


@pytest.mark.slow
@pytest.mark.parametrize("plot", [plots.boxplot, plots.front, plots.critical_difference])
def test_a_label_is_a_formula_only_when_asked(plot):
    names = [r"$\mu$=0.5 for $5", "b", "c"] * 4
    runs = pd.DataFrame({"algorithm": names, "test_score": range(12), "n_selected": 3})
    for math, label in (False, r"\$\mu\$=0.5 for \$5"), (True, r"$\mu$=0.5 for \$5"):
        figure = plot(runs, math=math, ax=Figure().add_subplot()).figure
        figure.draw_without_rendering()
        assert any(text.get_text().startswith(label) for text in figure.findobj(Text))


@pytest.fixture(scope="module")
def fronts():
    return compare(
        ["nsga2", "ga"], {"wine": (X, y)}, runs=6, max_evals=60, fronts=True, random_state=0
    )


@pytest.mark.slow
@pytest.mark.parametrize("measure", ["test_score", "search_score"])
def test_an_attainment_curve_is_moocores_median_surface(fronts, ax, measure):
    *lines, everything = plots.attainment(fronts, measure=measure, ax=ax).lines
    for line, name in zip(lines, ["nsga2", "ga"], strict=True):
        rows = fronts.fronts[fronts.fronts["algorithm"] == name]
        points = np.column_stack([rows["n_selected"], -rows[measure]])
        corners = moocore.eaf(points, rows["run"].to_numpy() + 1, percentiles=[50])
        for size, score in line.get_xydata():
            reached = -corners[corners[:, 0] <= size, 1]
            assert score == pytest.approx(max(reached, default=np.nan), nan_ok=True)
    assert everything.get_ydata()[0] == fronts.results[measure].tail(6).median()


@pytest.mark.slow
def test_the_report_of_fronts_has_their_tables_and_plots(fronts, tmp_path):
    fronts.report(tmp_path / "r.html")
    page = Page(tmp_path / "r.html")
    assert {"Held-out hypervolume", "Held-out IGD"} <= set(page.text)
    assert f"{fronts.summary('test_hv')['mean'].max():.3f}" in page.text
    assert sum("features selected, at most" in picture for picture in page.pictures) == 2


def test_bad_input_is_named(study, ax):
    with pytest.raises(ValueError, match="one of: <i>wine"):
        plots.boxplot(study, "beer", ax=ax)
    with pytest.raises(TypeError, match="needs a Study"):
        plots.convergence(study.results, ax=ax)
    with pytest.raises(ValueError, match="fitted"):
        plots.front(FeatureSelector(), ax=ax)
    with pytest.raises(ValueError, match="Nothing was recorded"):
        plots.feature_history(plots.FeatureHistory(), ax=ax)
