"""How the search went: its progress, its rungs, what it cost and whether pruning was safe."""

import math
import random
from collections import Counter
from collections.abc import Callable, Sequence
from itertools import accumulate

from toprung.analysis import wording
from toprung.analysis.findings.types import Audit, Budget
from toprung.analysis.history import Trial
from toprung.analysis.plots import axes
from toprung.analysis.plots.chart import Axis, Chart, Key, Mark, Panel, Series, finite
from toprung.analysis.plots.colours import ACCENT, INK, MUTED
from toprung.analysis.plots.lineup import Lineup

MOST_THREADS = 300  # more lines than this are a smear
_MOST_AUDITED = 12
_MEANINGS: dict[Mark, str] = {"point": "finished", "faint": "pruned or running", "cross": "diverged"}

Place = Callable[[Trial], float]


def jitter(trial: Trial, width: float = 0.25) -> float:
    """Sets apart the trials that share a value; the same in every report."""
    return random.Random(trial.id).uniform(-width, width)


def outcome(trial: Trial) -> Mark:
    return "cross" if trial.state == "diverged" else "point" if trial.state == "complete" else "faint"


def points(
    lineup: Lineup, trials: Sequence[Trial], x: Place, y: Place, mark: Callable[[Trial], Mark] = outcome
) -> list[Series]:
    return [
        Series(name, colour, kind, list(map(x, members)), list(map(y, members)), trials=[one.id for one in members])
        for kind in ("faint", "cross", "point")
        for name, colour, members in lineup.grouped([trial for trial in trials if mark(trial) == kind])
    ]


def scored(lineup: Lineup) -> list[Trial]:
    return [trial for trial in lineup.search if math.isfinite(lineup.score(trial))]


def plotted(lineup: Lineup) -> list[Trial]:
    return [trial for trial in lineup.search if trial.state == "diverged" or math.isfinite(lineup.score(trial))]


def score_axis(lineup: Lineup, trials: Sequence[Trial]) -> Axis:
    scores = [score for score in map(lineup.score, trials) if math.isfinite(score)]
    axis = axes.score(lineup.history.metric, scores)
    return axis if scores else Axis("", axis.limits, ticks={})


def scores(
    lineup: Lineup, trials: Sequence[Trial], place: Place, x: Axis, y: Axis, under: Sequence[Series] = ()
) -> Panel:
    """Trials by their score. One that diverged has none, so it is a cross on the edge where the worst scores are."""
    worst = axes.edge(y, top=lineup.history.sign < 0) if y.title else sum(y.limits) / 2
    series = points(lineup, trials, place, lambda trial: worst if trial.state == "diverged" else lineup.score(trial))
    return Panel("", x, y, [*under, *series, *axes.runaways(series, x, y)])


def legend(lineup: Lineup, panels: Sequence[Panel], meanings: dict[Mark, str] = _MEANINGS) -> list[Key]:
    """The colours that the panels use, then what their marks mean."""
    series = [one for panel in panels for one in panel.series]
    names, marks = {one.name for one in series}, {one.mark for one in series}
    keys = [Key(name, colour, "bar") for name, colour, _ in lineup.grouped(lineup.search) if name in names]
    shapes = [Key(meaning, MUTED, mark) for mark, meaning in meanings.items() if mark in marks]
    return keys * (len(keys) > 1) + shapes * (marks != {"point"}) + axes.runaway_keys(panels)


def progress(lineup: Lineup) -> Chart | None:
    history = lineup.history
    ended = sorted((trial for trial in plotted(lineup) if trial.ended is not None), key=lambda t: finite(t.ended))
    done = [trial for trial in ended if trial.state == "complete"]
    if len(ended) < 2 or not done:
        return None
    times = [finite(trial.ended) for trial in (*done, ended[-1])]
    best = list(accumulate(map(lineup.score, done), max if history.sign > 0 else min))
    line = Series("best so far", INK, "step", times, [*best, best[-1]])
    x = axes.linear("Seconds into the sweep", [0, times[-1]])
    panel = scores(lineup, ended, lambda trial: finite(trial.ended), x, score_axis(lineup, ended), [line])
    keys = [*legend(lineup, [panel]), Key(line.name, INK, "step")]
    return Chart("progress", "Best score over time", "Each trial is drawn at the moment that it ended.", [panel], keys)


def budgets(lineup: Lineup, found: Sequence[Budget]) -> Chart | None:
    members = {trial.group: trial for trial in lineup.search}
    series = [
        Series(lineup.name(members[one.group]), lineup.colour(members[one.group]), "step", one.epochs, one.scores)
        for one in found
    ]
    # Where no value ever bettered its first finished trial, the standings say it all.
    if len(series) < 2 or all(one.y[0] == one.y[-1] for one in series):
        return None
    x = axes.linear("Epochs spent on the value", [0, *(one.x[-1] for one in series)])
    y = axes.score(lineup.history.metric, [value for one in series for value in one.y])
    starts = [Series(one.name, one.colour, "point", one.x[:1], one.y[:1]) for one in series]
    panel = Panel("", x, y, series + starts + axes.runaways(series, x, y))
    caption = "Each line starts with the first trial to finish. One that is high early needed little tuning."
    return Chart("budgets", "Best score for the effort", caption, [panel], legend(lineup, [panel], {}))


def threads(name: str, colour: str, lines: Sequence[tuple[Sequence[float], Sequence[float]]]) -> Series:
    """Many faint lines as one series."""
    x, y = ([value for line in lines for value in (*line[part], math.nan)] for part in (0, 1))
    return Series(name, colour, "thread", x, y)


def sample(trials: Sequence[Trial]) -> Sequence[Trial]:
    return trials[:: max(1, math.ceil(len(trials) / MOST_THREADS))]


def rungs(lineup: Lineup) -> Chart | None:
    history, trials = lineup.history, [trial for trial in plotted(lineup) if trial.epochs]
    stops = Counter(len(trial.epochs) for trial in trials if trial.state == "pruned")
    if not stops and not any(trial.audited_from for trial in trials):
        return None
    lines = []
    for name, colour, members in lineup.grouped(sample([trial for trial in trials if trial.state != "diverged"])):
        paths = [[finite(row[history.metric]) for row in trial.epochs] for trial in members]
        shifted = [[epoch + 1 + jitter(t) for epoch in range(len(t.epochs))] for t in members]
        lines.append(threads(name, colour, list(zip(shifted, paths, strict=True))))
    x = axes.counting("Epoch", history.spec["epochs"], room=0.25)
    panel = scores(lineup, trials, lambda t: len(t.epochs) + jitter(t), x, score_axis(lineup, trials), lines)
    ends = Counter(_MEANINGS[outcome(trial)] for trial in trials if trial.state in ("diverged", "complete"))
    counts = [f"{stops[epoch]:,} stopped after epoch {epoch}" for epoch in sorted(stops)]
    counts += [f"{ends[word]:,} {word}" for word in sorted(ends)]
    caption = f"{wording.listing(counts)}." if counts else ""
    return Chart("rungs", "Where each trial stopped", caption, [panel], legend(lineup, [panel]))


def tradeoff(lineup: Lineup) -> Chart | None:
    done = [trial for trial in scored(lineup) if trial.state == "complete"]
    if len(done) < 2:
        return None
    y, seconds = score_axis(lineup, done), [trial.seconds for trial in done]
    scale = axes.logarithmic if 0 < 10 * min(seconds) < max(seconds) else axes.linear
    panels = [scores(lineup, done, lambda trial: trial.seconds, scale("Seconds of training", seconds), y)]
    sized = [trial for trial in done if trial.parameters]
    if len(sizes := {finite(trial.parameters) for trial in sized}) > 1:
        panels.append(scores(lineup, sized, lambda t: finite(t.parameters), axes.logarithmic("Parameters", sizes), y))
    title = "Score against time" + " and size" * (len(panels) > 1)
    return Chart("tradeoff", title, "The trials that finished.", panels, legend(lineup, panels), len(panels))


def audit(lineup: Lineup, found: Audit | None) -> Chart | None:
    history = lineup.history
    done = [one for one in found.trials if one.final_score is not None] if found else []
    if not found or not done:
        return None
    done = sorted(done, key=lambda one: -history.sign * finite(one.final_score))[:_MOST_AUDITED]
    promoted = [t for t in scored(lineup) if t.state == "complete" and t.audited_from is None]
    leaders = {trial.group: trial for trial in sorted(promoted, key=lambda t: history.sign * lineup.score(t))}
    series = []
    for place, one in enumerate(done):
        trial = history.trials[one.trial]
        who, ends = (lineup.name(trial), lineup.colour(trial)), [finite(one.pruned_score), finite(one.final_score)]
        series += [Series(*who, "thread", ends, [place] * 2), Series(*who, "faint", ends[:1], [place])]
        if leader := leaders.get(one.group):
            series.append(Series(*who, "diamond", [lineup.score(leader)], [place], trials=[leader.id]))
        series.append(Series(*who, "point", ends[1:], [place], trials=[trial.id]))
    x = axes.score(history.metric, [value for one in series for value in one.x])
    y = axes.categories([f"trial {one.trial}" for one in done], downward=True)
    panels = [Panel("Pruned trials, trained to the end", x, y, series + axes.runaways(series, x, y))]
    keys = legend(lineup, panels, {"faint": "when pruned", "point": "at the end", "diamond": "best never pruned"})
    if agreement := [one for one in found.agreement if math.isfinite(one.correlation)]:
        values = [one.correlation for one in agreement]
        x = Axis("Spearman correlation", (-1 if min(values) < 0 else 0, 1.02))
        y = axes.categories([f"epoch {one.epoch}" for one in agreement], downward=True)
        bars = Series("agreement", ACCENT, "bar", values, range(len(values)))
        panels.append(Panel("How well each rung foretold the final ranking", x, y, [bars]))
    size = (4.2, max(1.4, 0.28 * len(done)))
    return Chart("audit", "Was pruning safe?", found.text, panels, keys, len(panels), size)
