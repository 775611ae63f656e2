"""A panel as plotly's JSON. Plain dicts, because plotly's checked objects take a hundred times longer to build."""

import html
import math
from collections.abc import Iterable
from typing import Any, get_args

import numpy as np

from toprung.analysis.plots.chart import Arrow, Axis, Matrix, Panel, Series, shorten, shorten_all
from toprung.analysis.plots.colours import BLUES, GRID, INK, MUTED

Json = dict[str, Any]

_LINES: dict[str, Json] = {
    "line": {"width": 2},
    "dashed": {"width": 1.6, "dash": "5px,4px"},
    "step": {"width": 2, "shape": "hv"},
    "thread": {"width": 1},
    "span": {"width": 6},
}
_MARKERS: dict[str, Json] = {
    "point": {"size": 8, "line": {"color": "white", "width": 0.8}},
    "faint": {"size": 6, "opacity": 0.45},
    "diamond": {"size": 12, "symbol": "diamond", "line": {"color": "white", "width": 1}},
    "cross": {"size": 8, "symbol": "x"},
    **{way: {"size": 8, "symbol": f"triangle-{way}"} for way in get_args(Arrow)},
}
_LAYOUT: Json = {
    "font": {"family": "-apple-system, 'Segoe UI', Roboto, Arial, sans-serif", "size": 12, "color": MUTED},
    "margin": {"l": 8, "r": 12, "t": 8, "b": 8},
    "showlegend": False,
    "hovermode": "closest",
    "hoverlabel": {"bgcolor": "white", "font": {"color": INK}, "align": "left"},
}


def text(plain: str) -> str:
    """Plotly reads tags and entities in every string that it shows."""
    return html.escape(plain, quote=False)


def _numbers(values: Iterable[float]) -> list[float | None]:
    return [float(f"{value:.5g}") if math.isfinite(value) else None for value in values]


def _title(plain: str) -> Json:
    return {"text": text(shorten(plain, 44)), "standoff": 8, "font": {"size": 12}}


def _axis(axis: Axis) -> Json:
    found: Json = {
        "title": _title(axis.title),
        "type": "log" if axis.log else "linear",
        "range": [math.log10(end) if axis.log else end for end in axis.limits],
        "hoverformat": ".2%" if axis.percent else ".4~g",
        "gridcolor": GRID,
        "zeroline": False,
        "automargin": True,
        "tickformat": ".2~%" if axis.percent else ",.6~g",
        "ticklabelstandoff": 4,
        "ticklabeloverflow": "allow",
        "autotickangles": [0, -35, -90],
    }
    if axis.ticks is not None:
        found |= {"tickvals": list(axis.ticks), "ticktext": [text(tick) for tick in axis.ticks.values()]}
    return found


def _traces(series: Series, scale: float) -> list[Json]:
    x = _numbers(series.x)
    # The legend finds a trace by `legendgroup`, which is never shown.
    shared = {"legendgroup": series.name, "name": text(shorten(series.name, 40))}
    trace: Json = shared | {"x": x, "y": _numbers(series.y), "hoverlabel": {"namelength": -1}}
    if series.mark == "bar":
        trace |= {"type": "bar", "orientation": "h", "width": 0.62, "hoverinfo": "x"}
        trace["marker"] = {"color": series.colour}
    elif series.mark in _LINES:
        trace |= {"mode": "lines" if len(x) > 1 else "markers", "line": _LINES[series.mark] | {"color": series.colour}}
        trace["opacity"] = 0.35 if series.mark == "thread" else 1
    else:
        marker = _MARKERS[series.mark]
        trace |= {"mode": "markers", "marker": marker | {"color": series.colour, "size": marker["size"] * scale}}
    if series.trials:
        # The page turns these into words, which it holds once for all charts.
        trace |= {"customdata": list(series.trials), "hoverinfo": "text"}
    elif series.mark in ("thread", "cross", *get_args(Arrow)):
        trace["hoverinfo"] = "skip" if series.mark == "thread" else "name"
    if not series.band:
        return [trace]
    low, high = series.band
    band = {"x": x + x[::-1], "y": _numbers([*low, *reversed(high)]), "mode": "none", "hoverinfo": "skip"}
    return [shared | band | {"fill": "toself", "fillcolor": series.colour + "2b"}, trace]


def _matrix(matrix: Matrix) -> Json:
    count = len(matrix.classes)
    ticks = {
        "tickvals": list(range(count)),
        "ticktext": list(map(text, shorten_all(matrix.classes))),
        "tickfont": {"size": 12 if count <= 30 else 10 if count <= 80 else 9},
        "ticks": "",
        "showgrid": False,
        "zeroline": False,
        "automargin": True,
        "constrain": "domain",
        "ticklabelstandoff": 3,
        "ticklabeloverflow": "allow",
    }
    trace = {
        "type": "heatmap",
        "zmin": 0,
        "zmax": 1,
        "showscale": False,
        "colorscale": [[stop, colour] for stop, colour in BLUES.items()],
        "xgap": 1,
        "ygap": 1,
        # The page fills in the grid: most cells of a large matrix are empty.
        "meta": {
            "classes": [text(name) for name in matrix.classes],
            "cells": [[*cell, int(matrix.counts[*cell])] for cell in np.argwhere(matrix.counts).tolist()],
            "totals": list(matrix.totals),
            "labels": [[*cell, label] for cell, label in matrix.labels.items()],
        },
    }
    x = ticks | {"title": _title("Predicted"), "tickangle": 0 if matrix.narrow else -45 if count <= 20 else -90}
    y = ticks | {"title": _title("True class"), "autorange": "reversed", "scaleanchor": "x"}
    return {"data": [trace], "layout": _LAYOUT | {"xaxis": x, "yaxis": y}}


def figure(panel: Panel | Matrix) -> Json:
    if isinstance(panel, Matrix):
        return _matrix(panel)
    style = {"showarrow": False, "xanchor": "left", "xshift": 3, "bgcolor": "#ffffffcc", "font": {"color": INK}}
    labels = [style | {"x": label.x, "y": label.y, "text": text(label.text)} for label in panel.labels]
    layout = _LAYOUT | {"xaxis": _axis(panel.x), "yaxis": _axis(panel.y), "annotations": labels}
    return {"data": [trace for series in panel.series for trace in _traces(series, panel.dot_scale)], "layout": layout}
