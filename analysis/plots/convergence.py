"""How the finalists trained, and where they ended."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

import numpy as np

from toprung.analysis.plots import axes
from toprung.analysis.plots.chart import Chart, Key, Panel, Series, finite
from toprung.analysis.plots.colours import MUTED, OTHERS
from toprung.analysis.plots.lineup import Entry, Lineup
from toprung.analysis.verdict import Verdict
from toprung.trainables.config import Config, steps_per_epoch
from toprung.trainables.schedules import factor

By = Literal["epochs", "seconds"]

_FIELDS = ("train_loss", "val_loss", "train_accuracy", "val_accuracy")
_RATE_POINTS = 240


def _curve(entry: Entry, field: str, by: By) -> Series:
    values = np.array([[finite(row[field]) for row in run.epochs] for run in entry.runs])
    seconds = np.mean([[row["seconds"] for row in run.epochs] for run in entry.runs], axis=0).cumsum()
    x = seconds.tolist() if by == "seconds" else list(range(1, len(seconds) + 1))
    band = (values.min(axis=0).tolist(), values.max(axis=0).tolist()) if len(entry.runs) > 1 else None
    return Series(entry.name, entry.colour, entry.key.mark, x, values.mean(axis=0).tolist(), band)


def _panel(title: str, field: str, series: Sequence[Series], by: By, *, whole: bool = False) -> Panel:
    last = max(one.x[-1] for one in series)
    x = axes.counting("Epoch", int(last)) if by == "epochs" else axes.linear("Seconds of training", [0, last])
    values = [value for one in series for part in one.band or [one.y] for value in part]
    y = axes.score(field, values, typical=[one.y[0] for one in series])
    y = axes.linear("", values, percent=y.percent) if whole else replace(y, title="")
    return Panel(title, x, y, [*series, *axes.runaways(series, x, y)])


def _pair(entry: Entry, measure: str, by: By) -> list[Series]:
    training = replace(_curve(entry, f"train_{measure}", by), name="training", colour=OTHERS)
    return [training, replace(_curve(entry, f"val_{measure}", by), name="validation")]


def curves(entries: Sequence[Entry], by: By) -> Chart | None:
    """A panel for each measure. One configuration alone has training and validation together, to show their gap."""
    if not entries:
        return None
    if len(entries) > 1:
        panels = [_panel(axes.TITLES[f], f, [_curve(entry, f, by) for entry in entries], by) for f in _FIELDS]
    else:
        panels = [
            _panel("Loss", "val_loss", _pair(entries[0], "loss", by), by),
            _panel("Accuracy", "val_accuracy", _pair(entries[0], "accuracy", by), by, whole=True),
        ]
    seeds = max(len(entry.runs) for entry in entries)
    caption = "Each line is the mean over fresh seeds, and its band their range." if seeds > 1 else ""
    legend = [Key(one.name, one.colour, one.mark) for one in panels[0].series if one.mark in ("line", "dashed")]
    title = f"Loss and accuracy by {'epoch' if by == 'epochs' else 'seconds'}"
    return Chart(f"convergence_{by}", title, caption, panels, legend + axes.runaway_keys(panels), 2, (4.2, 2.5))


def _rates(entry: Entry) -> Series:
    run, history = entry.runs[0], entry.history
    config = Config.of(run.config)
    each = steps_per_epoch(history.data.sizes["train"], config.batch_size)
    steps = np.unique(np.linspace(0, each * len(run.epochs) - 1, _RATE_POINTS).round()).astype(int).tolist()
    shape = (each, history.spec["epochs"], config.warmup, config.lr_floor)
    rates = [config.peak_lr * factor(config.schedule, step, *shape) for step in steps]
    return Series(entry.name, entry.colour, entry.key.mark, steps, rates)


def learning_rate(entries: Sequence[Entry]) -> Chart | None:
    if not entries:
        return None
    series = [_rates(entry) for entry in entries]
    peaks = [max(one.y) for one in series]
    if max(peaks) > 10 * min(peaks):
        y = axes.logarithmic("Learning rate", [min(peaks) / 30, max(peaks)])
    else:
        y = axes.linear("Learning rate", [0, max(peaks)])
    panel = Panel("", axes.linear("Step", [0, *(one.x[-1] for one in series)]), y, series)
    several = len(entries) > 1
    caption = "Smaller batches take more steps in the same epochs." if len({one.x[-1] for one in series}) > 1 else ""
    return Chart(
        "learning_rate", "Learning rate by step", caption, [panel], [e.key for e in entries] * several, size=(4.8, 2.3)
    )


def finalists(lineup: Lineup, verdict: Verdict) -> Chart | None:
    trials = lineup.history.trials
    rows = [(trials[one.trial], one.scores, one.confirmed) for one in verdict.standings if one.confirmed]
    if rows and verdict.baseline and verdict.baseline.score:
        runs = [trials[number] for number in verdict.baseline.runs]
        rows.append((runs[0], tuple(map(lineup.score, runs)), verdict.baseline.score))
    if len(rows) < 2:
        return None
    lines, seeds, means = [], [], []
    for place, (trial, scores, estimate) in enumerate(rows):
        who = (lineup.name(trial), lineup.colour(trial))
        if estimate.low is not None and estimate.high is not None:
            lines.append(Series(*who, "line", [estimate.low, estimate.high], [place] * 2))
        if len(scores) > 1:
            seeds.append(Series(*who, "faint", scores, [place + 0.28] * len(scores)))
        means.append(Series(*who, "diamond", [estimate.mean], [place]))
    series = lines + seeds + means
    values = [value for one in series for value in one.x if math.isfinite(value)]
    x = axes.score(lineup.history.metric, values, typical=[one.x[0] for one in means])
    y = axes.categories([one.name for one in means], downward=True)
    panel = Panel("", x, y, series + axes.runaways(seeds + means, x, y))
    legend = [Key("mean", MUTED, "diamond"), Key("95% interval", MUTED, "line"), Key("one seed", MUTED, "faint")]
    legend = legend if lines else []
    size = (5.2, max(1.4, 0.34 * len(rows)))
    caption = "A score from one seed has no interval." if len(lines) < len(rows) else ""
    return Chart(
        "finalists", "The finalists on fresh seeds", caption, [panel], legend + axes.runaway_keys([panel]), 1, size
    )
