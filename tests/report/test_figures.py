"""The seaborn figures."""

import gc
import io
from itertools import combinations

import matplotlib as mpl
import pytest
from IPython.core.formatters import DisplayFormatter
from matplotlib import pyplot
from matplotlib.backends.backend_agg import FigureCanvasAgg
from PIL import Image
from synthetic import BASELINE, SPACE, make_sweep, write_training

from toprung.analysis import load
from toprung.analysis.report import write_report
from toprung.analysis.result import Result

pytestmark = pytest.mark.filterwarnings("ignore:Glyph .* missing")


def texts(figure):
    found = [*figure.texts, *(text for legend in figure.legends for text in legend.get_texts())]
    for axes in figure.axes:
        found += [*axes.texts, *axes.get_xticklabels(), *axes.get_yticklabels(), axes.xaxis.label, axes.yaxis.label]
    return [text for text in found if text.get_text().strip()]


def assert_legible(figure):
    renderer = FigureCanvasAgg(figure).get_renderer()
    figure.draw_without_rendering()
    boxes = {text: text.get_window_extent(renderer) for text in texts(figure)}
    for text, box in boxes.items():
        assert all(figure.bbox.contains(*corner) for corner in box.corners()), f"{text} is cut off"
    # The upright boxes of slanted labels overlap even where their letters do not.
    upright = {text: box.padded(-0.5) for text, box in boxes.items() if text.get_rotation() % 90 == 0}
    assert not [(a, b) for a, b in combinations(upright, 2) if upright[a].overlaps(upright[b])]


def test_every_chart_has_a_method_and_no_label_overlaps_or_is_cut_off(usual):
    assert len(usual.plot.charts) == 15
    for name, chart in usual.plot.charts.items():
        by = name.removeprefix("convergence_")
        figure = usual.plot.convergence(by) if by != name else getattr(usual.plot, name)()
        assert figure.texts[0].get_text() == chart.title
        assert_legible(figure)


def test_long_names_and_a_hundred_classes_stay_legible(tmp_path):
    models = [f"timm/vit_small_patch16_224.augreg_in21k_ft_in{place}k" for place in range(12)]
    space = {**BASELINE, "model": models, "lr": SPACE["lr"]["adam"]}
    classes = [f"a rather long name for class {place}" for place in range(100)]
    plot = Result(tmp_path, make_sweep(space=space, compare="model", classes=classes, trials=36).history).plot
    for figure in (plot.finalists(), plot.convergence(), plot.parameters(), plot.confusion()):
        assert_legible(figure)
    assert len({label.get_text() for label in figure.axes[0].get_yticklabels()}) == 100


def test_the_lines_drawn_are_the_chart_data(usual):
    drawn = {line.get_color(): line.get_ydata().tolist() for line in usual.plot.convergence().axes[3].lines}
    assert drawn == {one.colour: one.y for one in usual.plot.charts["convergence_epochs"].panels[3].series}


def test_names_are_never_read_as_mathtext(awkward, awkward_names):
    confusion = awkward.plot.confusion()
    assert [label.get_text() for label in confusion.axes[0].get_yticklabels()] == awkward_names
    for name in awkward.plot.charts:
        figure = awkward.plot.figure(name)
        assert not any(text.get_parse_math() for text in texts(figure))
        figure.savefig(io.BytesIO(), dpi=20)


def test_a_figure_shows_itself_in_jupyter(usual):
    shown, _ = DisplayFormatter().format(usual.plot.finalists())
    assert Image.open(io.BytesIO(shown["image/png"])).width > 600


def test_a_report_leaves_no_global_state_behind(tmp_path):
    settings, figures = mpl.rcParams.copy(), pyplot.get_fignums()
    write_report(load(write_training(tmp_path)))
    assert (mpl.rcParams.copy(), pyplot.get_fignums(), gc.isenabled()) == (settings, figures, True)
