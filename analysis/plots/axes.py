"""Where an axis starts and ends, chosen so that one runaway trial does not flatten the rest."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from statistics import median_low
from typing import get_args

from toprung.analysis.plots.chart import Arrow, Axis, Key, Panel, Series, shorten_all
from toprung.analysis.plots.colours import MUTED

TITLES = {
    "train_loss": "Training loss",
    "val_loss": "Validation loss",
    "train_accuracy": "Training accuracy",
    "val_accuracy": "Validation accuracy",
    "val_macro_f1": "Validation macro-F1",
}
_MARGIN = 0.06
# A score is a runaway once it lies this many times further from the best than a typical one does.
_REACH = 3
_MOST_TICKS = 6


def number(value: float) -> str:
    """Three significant digits, short enough for a tick."""
    for size, suffix in ((1e9, "G"), (1e6, "M"), (1e3, "k")):
        if 10_000 <= abs(value) < 1e12 and abs(value) >= size:
            return f"{value / size:.3g}{suffix}"
    if 1000 <= abs(value) < 10_000:
        return f"{value:.0f}"
    if 0 < abs(value) < 1e-3:
        mantissa, exponent = f"{value:.2e}".split("e")
        return f"{float(mantissa):g}e{int(exponent)}"
    return f"{value:.3g}"


def linear(title: str, values: Iterable[float], *, percent: bool = False) -> Axis:
    known = [value for value in values if math.isfinite(value)] or [0, 1]
    low, high = min(known), max(known)
    margin = (high - low) * _MARGIN or abs(high) * 0.02 or 0.5
    return Axis(title, (low - margin, high + margin), percent=percent)


def logarithmic(title: str, values: Iterable[float]) -> Axis:
    start, end = linear(title, (math.log10(value) for value in values if value > 0)).limits
    low, high = 10**start, 10**end
    powers = range(math.floor(start), math.ceil(end) + 1)
    for digits in ((1,), (1, 3), (1, 2, 5), (1, 1.5, 2, 3, 4, 5, 7)):
        ticks = [tick for power in powers for digit in digits if low <= (tick := digit * 10.0**power) <= high]
        if len(ticks) >= 3:
            break
    ticks = ticks[:: math.ceil(len(ticks) / _MOST_TICKS)] if ticks else [math.sqrt(low * high)]
    return Axis(title, (low, high), log=True, ticks={tick: number(tick) for tick in ticks})


def _round_step(least: float) -> float:
    power = 10.0 ** math.floor(math.log10(least))
    return next(digit * power for digit in (1, 2, 5, 10) if digit * power >= least)


def counting(title: str, last: int, room: float = 0) -> Axis:
    """From 1 to `last`, with whole ticks."""
    step, room = int(_round_step(max(1, last / 10))), room or 0.5 * (last == 1)
    ticks = {float(tick): str(tick) for tick in range(step, last + 1, step)}
    return replace(linear(title, [1 - room, last + room]), ticks=ticks)


def categories(names: Sequence[str], *, downward: bool = False) -> Axis:
    ends = (-0.6, len(names) - 0.4)
    ticks = {float(place): name for place, name in enumerate(shorten_all(names))}
    return Axis("", (ends[1], ends[0]) if downward else ends, ticks=ticks)


def score(metric: str, values: Iterable[float], typical: Iterable[float] | None = None) -> Axis:
    """An axis that holds the best score, and every other that is not a runaway."""
    loss = metric.endswith("loss")
    known = [value for value in values if math.isfinite(value)]
    if known:
        best = min(known) if loss else max(known)
        gaps = [abs(value - best) for value in (known if typical is None else typical) if math.isfinite(value)]
        reach = max(_REACH * median_low(gaps or [0]), 2 * best if loss else 0.1)
        known = [value for value in known if abs(value - best) <= reach]
    return linear(TITLES[metric], known, percent=metric.endswith("accuracy"))


def edge(axis: Axis, *, top: bool) -> float:
    """Just inside the axis, and outside the values that it was fitted to."""
    low, high = axis.limits
    inset = (high - low) * _MARGIN / 2.5
    return high - inset if top else low + inset


def runaways(series: Iterable[Series], x: Axis, y: Axis) -> list[Series]:
    """Arrowheads on the edge, for the points that lie beyond it."""
    found = []
    for one in series:
        beyond: dict[Arrow, list[tuple[int, float, float]]] = {}
        for index, (across, up) in enumerate(zip(one.x, one.y, strict=True)):
            if math.isfinite(up) and not y.inside(up):
                top = up > y.limits[1]
                beyond.setdefault("up" if top else "down", []).append((index, across, edge(y, top=top)))
            elif math.isfinite(across) and not x.inside(across):
                top = across > x.limits[1]
                beyond.setdefault("right" if top else "left", []).append((index, edge(x, top=top), up))
        for arrow, places in beyond.items():
            indices, xs, ys = zip(*places, strict=True)
            trials = one.trials and [one.trials[index] for index in indices]
            found.append(Series(one.name, one.colour, arrow, xs, ys, trials=trials))
    return sorted(found, key=lambda one: one.mark)


def runaway_keys(panels: Iterable[Panel]) -> list[Key]:
    arrows = [one.mark for panel in panels for one in panel.series if one.mark in get_args(Arrow)]
    return [Key("beyond the axis", MUTED, arrow) for arrow in arrows[:1]]


def ticks(axis: Axis) -> dict[float, str]:
    """The axis's own ticks, or else round ones."""
    if axis.ticks is not None:
        return dict(axis.ticks)
    step = _round_step((axis.limits[1] - axis.limits[0]) / (_MOST_TICKS + 1))
    values = [n * step for n in range(math.ceil(axis.limits[0] / step), math.floor(axis.limits[1] / step) + 1)]
    return {value: f"{value * 100:g}%" if axis.percent else f"{value:g}" for value in values}
