"""A chart as a matplotlib figure, drawn with seaborn.

Every position is worked out in inches beforehand, since a layout pass costs as much as the drawing. Nothing here
goes through pyplot or leaves a setting changed.
"""

import io
import math
import textwrap
import warnings
from collections.abc import Iterable, Sequence
from functools import cache
from itertools import groupby
from typing import Any, get_args

import matplotlib as mpl
import matplotlib.backends.backend_agg
import matplotlib.backends.backend_pdf
import numpy as np
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.axis import Axis as Ruler
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, fontManager
from matplotlib.lines import Line2D
from matplotlib.textpath import text_to_path
from matplotlib.ticker import NullLocator

from toprung.analysis.plots.axes import ticks
from toprung.analysis.plots.chart import Arrow, Chart, Matrix, Panel, Series, shorten, shorten_all
from toprung.analysis.plots.colours import BLUES, GRID, INK, MUTED

_LINES: dict[str, dict[str, Any]] = {
    "line": {"linewidth": 1.6},
    "dashed": {"linewidth": 1.3, "linestyle": (0, (4, 2.5))},
    "step": {"linewidth": 1.6, "drawstyle": "steps-post"},
    "thread": {"linewidth": 0.7, "alpha": 0.35},
    "span": {"linewidth": 4.5, "solid_capstyle": "butt"},
}
_MARKERS: dict[str, dict[str, Any]] = {
    "point": {"marker": "o", "s": 32, "linewidth": 0.5},
    "faint": {"marker": "o", "s": 16, "linewidth": 0, "alpha": 0.45},
    "diamond": {"marker": "D", "s": 48, "linewidth": 0.6},
    "cross": {"marker": "X", "s": 36, "linewidth": 0},
    **{way: {"marker": sign, "s": 28, "linewidth": 0} for way, sign in zip(get_args(Arrow), "^v<>", strict=True)},
}
_TICK, _TITLE = 8.5, 9.5  # points
_ROW = 0.22  # inches, for a line of text
_DPI = 150
# Light compression is quicker; with no date, the same sweep gives the same PDF.
_FORMATS: dict[str, dict[str, Any]] = {
    "png": {"pil_kwargs": {"compress_level": 3}},
    "pdf": {"metadata": {"CreationDate": None}},
}
# DejaVu comes with matplotlib; the others supply the scripts that it lacks.
_FONTS = ("DejaVu Sans", "Noto Sans CJK JP", "Arial Unicode MS", "Microsoft YaHei", "WenQuanYi Zen Hei")


class Picture(Figure):
    """A figure that shows itself in Jupyter without pyplot."""

    def render(self, suffix: str) -> bytes:
        file = io.BytesIO()
        # Journals refuse the Type 3 fonts that a PDF gets by default.
        with mpl.rc_context({"pdf.fonttype": 42, "savefig.bbox": None}), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing")
            self.savefig(file, format=suffix, dpi=_DPI, **_FORMATS[suffix])
        return file.getvalue()

    def _repr_png_(self) -> tuple[bytes, dict[str, int]]:
        return self.render("png"), {"width": round(self.get_figwidth() * 96)}


@cache
def _families() -> list[str]:
    return [font for font in _FONTS if font in fontManager.get_font_names()]


def _text(size: float, colour: str = MUTED) -> dict[str, Any]:
    return {"fontsize": size, "color": colour, "fontfamily": _families(), "parse_math": False, "usetex": False}


def _width(texts: Iterable[str], size: float = _TICK) -> float:
    """Of the widest, in inches."""
    font = FontProperties(family=_families(), size=size)
    return max((text_to_path.get_text_width_height_descent(text, font, False)[0] for text in texts), default=0) / 72


def _slanted(panel: Panel, width: float) -> bool:
    labels = ticks(panel.x).values()
    return (_width(labels) + 0.04) * len(labels) > width


def _class_names(matrix: Matrix) -> tuple[dict[float, str], float]:
    size = _TICK if len(matrix.classes) <= 30 else 6.5
    return dict(enumerate(shorten_all(matrix.classes))), size


def _margins(panel: Panel | Matrix, width: float) -> tuple[float, float]:
    """The inches that labels need to the left and below."""
    if isinstance(panel, Matrix):
        names, size = _class_names(panel)
        return (_width(names.values(), size) + 0.4,) * 2
    left = _width(ticks(panel.y).values()) + 0.2 + _ROW * bool(panel.y.title)
    below = 0.0
    if _slanted(panel, width):
        longest = _width(ticks(panel.x).values())
        left, below = max(left, 0.85 * longest), 0.6 * longest
    return left, below + 0.32 + _ROW * bool(panel.x.title)


def _ruler(ruler: Ruler, title: str, labels: dict[float, str], size: float = _TICK) -> None:
    ruler.set_minor_locator(NullLocator())
    ruler.set_tick_params(length=0, pad=4)
    ruler.set_ticks(list(labels), list(labels.values()), **_text(size))
    ruler.set_label_text(shorten(title, 44), **_text(_TITLE))


def _marks(axes: Axes, mark: str, many: Sequence[Series], scale: float) -> None:
    """One seaborn call for all series of a kind, since each call has a high fixed cost."""
    x, y = np.concatenate([one.x for one in many]), np.concatenate([one.y for one in many])
    hue = np.repeat(range(len(many)), [len(one.x) for one in many])
    shared = {"x": x, "y": y, "hue": hue, "palette": dict(enumerate(one.colour for one in many)), "legend": False}
    if not np.isfinite(y).any():
        return
    if mark == "bar":
        axes.barh(y, x, height=0.62, color=[many[index].colour for index in hue], zorder=2)
    elif mark == "thread":
        for one in many:  # seaborn would join the pieces that NaN separates
            axes.plot(one.x, one.y, color=one.colour, **_LINES[mark])
    elif mark in _LINES:
        alone = {"marker": "o"} if len(x) == len(many) else {}
        sns.lineplot(**shared, estimator=None, sort=False, ax=axes, **_LINES[mark], **alone)
    else:
        sns.scatterplot(**shared, ax=axes, zorder=3, **_MARKERS[mark] | {"s": _MARKERS[mark]["s"] * scale**2})
    for one in many:
        if one.band:
            axes.fill_between(one.x, *one.band, color=one.colour, alpha=0.17, linewidth=0)


def _panel(axes: Axes, panel: Panel, width: float) -> None:
    # Seaborn asks for the tick labels at each call, so there are none until it is done.
    axes.set(xticks=[], yticks=[], xlabel=" ", ylabel=" ")
    for mark, many in groupby(panel.series, lambda series: series.mark):
        _marks(axes, mark, list(many), panel.dot_scale)
    axes.set(xscale="log" if panel.x.log else "linear", yscale="log" if panel.y.log else "linear")
    axes.grid(color=GRID, linewidth=0.7)
    _ruler(axes.xaxis, panel.x.title, ticks(panel.x))
    _ruler(axes.yaxis, panel.y.title, ticks(panel.y))
    axes.set(xlim=panel.x.limits, ylim=panel.y.limits, axisbelow=True)
    if _slanted(panel, width):
        for tick in axes.get_xticklabels():
            tick.set(rotation=35, horizontalalignment="right", rotation_mode="anchor")
    for label in panel.labels:
        box = {"facecolor": "white", "alpha": 0.8, "linewidth": 0, "pad": 1}
        place: dict[str, Any] = {"xytext": (5, 0), "textcoords": "offset points", "va": "center", "bbox": box}
        axes.annotate(label.text, (label.x, label.y), **place, **_text(_TICK, INK))


def _matrix(axes: Axes, matrix: Matrix) -> None:
    shares = matrix.shares
    colours = LinearSegmentedColormap.from_list("blues", list(BLUES.items()), 1024)
    axes.imshow(shares, cmap=colours, vmin=0, vmax=1, interpolation="none", aspect="auto")
    names, size = _class_names(matrix)
    axes.grid(False)
    for rule in (axes.hlines, axes.vlines):
        rule(np.arange(len(shares) - 1) + 0.5, -0.5, len(shares) - 0.5, color="white", linewidth=0.6)
    _ruler(axes.xaxis, "Predicted", names, size)
    _ruler(axes.yaxis, "True class", names, size)
    axes.xaxis.set_tick_params(labelrotation=0 if matrix.narrow else 90)
    for (row, column), text in matrix.labels.items():
        axes.text(
            column, row, text, ha="center", va="center", **_text(_TICK, "white" if shares[row, column] > 0.5 else INK)
        )


def _legend(figure: Figure, chart: Chart, columns: int, top: float) -> None:
    handles = []
    for key in chart.legend:
        style = _LINES.get(key.mark) or {"marker": _MARKERS.get(key.mark, {}).get("marker", "s"), "linestyle": ""}
        line: dict[str, Any] = {"alpha": 0.45 if key.mark == "faint" else 1, **style}
        handles.append(Line2D([], [], color=key.colour, markeredgewidth=0, **line))
    corner = (0.1 / figure.get_figwidth(), top)
    # Labels are set afterwards, because a legend reads the ones that it is given as mathtext.
    legend = figure.legend(
        handles, ["-"] * len(handles), loc="upper left", bbox_to_anchor=corner, ncols=columns, frameon=False,
        fontsize=_TICK, borderaxespad=0, columnspacing=1.2, handletextpad=0.5,
    )  # fmt: skip
    for text, key in zip(legend.get_texts(), chart.legend, strict=True):
        text.set(text=shorten(key.name, 32), **_text(_TICK, INK))


def draw(chart: Chart) -> Picture:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        return _draw(chart)


def _draw(chart: Chart) -> Picture:
    columns = min(chart.columns, len(chart.panels))
    width, height = chart.size
    margins = [_margins(panel, width) for panel in chart.panels]
    left = max(margin[0] for margin in margins)
    below = [max(margin[1] for margin in margins[at : at + columns]) for at in range(0, len(margins), columns)]
    above = 0.1 + _ROW * any(panel.title for panel in chart.panels)
    cell = left + width + 0.2
    total = columns * cell

    caption = textwrap.wrap(chart.caption, int(total * 14.5))
    widths = [_width([shorten(key.name, 32)]) + 0.44 for key in chart.legend] or [0]
    keys = len(widths) if sum(widths) < total - 0.1 else max(1, int((total - 0.2) / max(widths)))
    words = 0.42 + 0.16 * len(caption)
    head = words + 0.2 * math.ceil(len(chart.legend) / keys) + 0.06
    tall = head + sum(above + height + margin for margin in below)

    figure = Picture((total, tall), facecolor="white")
    figure.set_layout_engine("none")
    # Not bold, since each face that a PDF embeds takes as long as a panel does to draw.
    figure.text(0.15 / total, 1 - 0.12 / tall, chart.title, va="top", **_text(13, INK))
    figure.text(0.15 / total, 1 - 0.38 / tall, "\n".join(caption), va="top", **_text(_TICK))
    if chart.legend:
        _legend(figure, chart, keys, 1 - words / tall)
    for index, panel in enumerate(chart.panels):
        row, column = divmod(index, columns)
        bottom = tall - head - (row + 1) * (above + height) - sum(below[:row])
        axes = figure.add_axes(((column * cell + left) / total, bottom / tall, width / total, height / tall))
        axes.set(facecolor="white", frame_on=False)
        if isinstance(panel, Matrix):
            _matrix(axes, panel)
        else:
            _panel(axes, panel, width)
        # With their places given, matplotlib does not measure the ticks to find them.
        axes.set_title(shorten(panel.title, 48), loc="left", y=1, **_text(_TITLE, INK))
        axes.yaxis.set_label_coords(-(left - 0.26) / width, 0.5)
        axes.xaxis.set_label_coords(0.5, -(margins[index][1] - 0.28) / height)
    return figure
