"""What each hyperparameter did to the score."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from toprung.analysis import wording
from toprung.analysis.findings.types import Importance, RateSpan
from toprung.analysis.history import Trial
from toprung.analysis.plots import axes, search
from toprung.analysis.plots.chart import Axis, Chart, Key, Label, Mark, Panel, Series, shorten
from toprung.analysis.plots.colours import ACCENT, MUTED
from toprung.analysis.plots.lineup import Lineup, leaves_of
from toprung.analysis.space import Choice, Domain, Range, label
from toprung.trainables.config import Value

_MOST_CHOICES = 8  # more numbers than this are laid out by their size
_BEST_LINES = 5


@dataclass(frozen=True)
class Scale:
    """Where the values of one parameter lie on its axis."""

    name: str
    axis: Axis
    places: dict[str, int] | None  # for a choice

    def place(self, trial: Trial, spread: float = 0.25) -> float:
        value = trial.config[self.name]
        if self.places is None:
            return float(value or 0)
        return self.places[label(value)] + search.jitter(trial, spread)


def show(value: Value) -> str:
    return axes.number(value) if isinstance(value, float) else label(value)


def _scale(name: str, domain: Domain, values: Sequence[Value]) -> Scale:
    leaves = leaves_of(domain)
    numbers = sorted(value for value in values if isinstance(value, int | float) and not isinstance(value, bool))
    ranges = [leaf for leaf in leaves if isinstance(leaf, Range)]
    if len(numbers) < len(values) or (not ranges and len(values) <= _MOST_CHOICES):
        declared = [value for leaf in leaves if isinstance(leaf, Choice) for value in leaf.values if value in values]
        order = numbers if len(numbers) == len(values) else list(dict.fromkeys([*declared, *values]))
        places = {label(value): place for place, value in enumerate(order)}
        return Scale(name, replace(axes.categories(list(map(show, order))), title=name), places)
    positive = [value for value in numbers if value > 0]
    log = any(one.log for one in ranges) if ranges else bool(positive) and positive[-1] > 100 * positive[0]
    if not log or not positive or numbers[0] < 0:
        return Scale(name, axes.linear(name, numbers), None)
    return Scale(name, axes.logarithmic(name, positive), None)


def scales(lineup: Lineup, trials: Sequence[Trial]) -> dict[str, Scale]:
    """One for each parameter that was searched and took several values."""
    found = {}
    for name in lineup.searched:
        values = list(dict.fromkeys(trial.config[name] for trial in trials if name in trial.config))
        if len(values) > 1:
            found[name] = _scale(name, lineup.history.space[name], values)
    return found


def _having(trials: Sequence[Trial], *many: Scale) -> list[Trial]:
    """Those with a place on each scale. A fixed 0 beside a logarithmic range means that the parameter is off."""
    return [
        trial
        for trial in trials
        if all(one.name in trial.config and (trial.config[one.name] or not one.axis.log) for one in many)
    ]


def effects(lineup: Lineup) -> Chart | None:
    trials = search.plotted(lineup)
    y = search.score_axis(lineup, trials)
    panels = [search.scores(lineup, _having(trials, s), s.place, s.axis, y) for s in scales(lineup, trials).values()]
    if not panels:
        return None
    pruned = any(trial.state == "pruned" for trial in trials)
    caption = "A pruned trial shows the score at which it stopped, not the one that it would have reached." * pruned
    columns = 2 if len(panels) == 4 else min(3, len(panels))
    keys = search.legend(lineup, panels)
    if not search.scored(lineup):
        return Chart("parameters", "Where trials diverged", "", panels, keys, columns, (3.0, 0.9))
    return Chart("parameters", "Score against each hyperparameter", caption, panels, keys, columns, (3.0, 2.5))


def rate_and_batch(lineup: Lineup) -> Chart | None:
    trials = [trial for trial in search.plotted(lineup) if trial.epochs]
    found = scales(lineup, trials)
    if "lr" not in found or "batch_size" not in found:
        return None
    rate, batch, history = found["lr"], found["batch_size"], lineup.history
    # Scores compare only at an epoch that all have reached.
    alive = [trial for trial in trials if trial.state != "diverged"]
    epoch = min((len(trial.epochs) for trial in alive), default=1)
    good: set[int] = set()
    for group in {trial.group for trial in alive}:
        members = [trial for trial in alive if trial.group == group]
        members.sort(key=lambda trial: -history.merit(history.kept(trial, epoch)))
        good.update(trial.id for trial in members[: math.ceil(len(members) / 3)])

    def mark(trial: Trial) -> Mark:
        return "cross" if trial.state == "diverged" else "point" if trial.id in good else "faint"

    series = search.points(lineup, _having(trials, rate, batch), rate.place, batch.place, mark)
    panel = Panel("", rate.axis, batch.axis, series)
    keys = search.legend(lineup, [panel], {"point": "best third", "faint": "the rest", "cross": "diverged"})
    caption = f"Ranked after epoch {epoch}{f', within each {lineup.compare}' if lineup.compare else ''}." * bool(alive)
    return Chart("rate_and_batch", "Learning rate against batch size", caption, [panel], keys)


def rate_spans(lineup: Lineup, spans: Sequence[RateSpan]) -> Chart | None:
    if not spans:
        return None
    series = []
    for place, span in enumerate(spans):
        who = (span.optimizer, lineup.colours.get(span.optimizer, ACCENT))
        tried = [trial.config.get("lr") for trial in lineup.search if trial.config["optimizer"] == span.optimizer]
        rates = [rate for rate in tried if isinstance(rate, int | float)]
        series += [
            Series(*who, "thread", [min(rates), max(rates)], [place] * 2),
            Series(*who, "span", [span.low, span.high], [place] * 2),
            Series(*who, "diamond", [span.best], [place]),
            *([Series(*who, "cross", [span.diverges_from], [place])] if span.diverges_from else []),
        ]
    x = axes.logarithmic("lr", [rate for one in series for rate in one.x])
    panel = Panel("", x, axes.categories([span.optimizer for span in spans], downward=True), series)
    marks: dict[Mark, str] = {"diamond": "best", "span": "nearly as good", "thread": "tried", "cross": "diverges"}
    keys = [Key(meaning, MUTED, mark) for mark, meaning in marks.items() if any(one.mark == mark for one in series)]
    caption = spans[0].text if len(spans) == 1 else "The wider the bar, the more an optimizer forgives a wrong rate."
    size = (4.8, max(1.0, 0.43 * len(spans)))
    return Chart("rate_spans", "Learning rates that work", caption, [panel], keys, size=size)


def importance(found: Importance | None) -> Chart | None:
    if not found or len(found.shares) < 2:
        return None
    shares = list(found.shares.values())
    x = Axis("Share of the variation in score", (0, max(shares) * 1.18), percent=True)
    labels = [Label(share, place, f"{share:.0%}") for place, share in enumerate(shares)]
    bars = Series("importance", ACCENT, "bar", shares, range(len(shares)))
    panel = Panel("", x, axes.categories(list(found.shares), downward=True), [bars], labels)
    return Chart("importance", "What mattered most", found.text, [panel], size=(4.8, max(3, 0.3 * len(shares))))


def _height(axis: Axis, value: float) -> float:
    """From 0 at the foot of an axis to 1 at its head."""
    scale: Callable[[float], float] = math.log if axis.log else float
    low, high = map(scale, axis.limits)
    return min(1, max(0, (scale(value) - low) / (high - low)))


def parallel(lineup: Lineup) -> Chart | None:
    trials, history = search.scored(lineup), lineup.history
    found = list(scales(lineup, trials).values())
    if len(found) < 2 or len(trials) < 3:
        return None
    score, below = search.score_axis(lineup, trials), -0.07
    trials.sort(key=lambda trial: (trial.state != "complete", -history.sign * lineup.score(trial)))
    columns = range(len(found) + 1)

    def path(trial: Trial) -> list[float]:
        heights = [_height(s.axis, s.place(trial, 0.06)) if _having([trial], s) else below for s in found]
        return [*heights, _height(score, lineup.score(trial))]

    series = [Series("", MUTED, "thread", [column] * 2, [0, 1]) for column in columns]
    for name, colour, members in lineup.grouped(search.sample(trials[_BEST_LINES:])):
        series.append(search.threads(name, colour, [(columns, path(trial)) for trial in members]))
    for trial in reversed(trials[:_BEST_LINES]):
        who = (lineup.name(trial), lineup.colour(trial))
        series.append(Series(*who, "line", columns, path(trial), trials=[trial.id] * len(columns)))
    labels = []
    for column, axis in enumerate([*(one.axis for one in found), score]):
        ticks = list(axes.ticks(axis).items())
        shown = ticks[:: math.ceil(len(ticks) / 12)]
        labels += [Label(column, _height(axis, tick), shorten(text, 14)) for tick, text in shown]
    labels += [Label(at, below, "none") for at, one in enumerate(found) if len(_having(trials, one)) < len(trials)]
    names = [*(shorten(one.name, 16) for one in found), history.metric]
    x = Axis("", (-0.3, len(found) + 0.5), ticks=dict(enumerate(names)))
    panel = Panel("", x, Axis("", (-0.12, 1.02), ticks={}), series, labels)
    caption = f"A line for each trial, through its settings to its {wording.METRIC_NAMES[history.metric]}."
    caption += f" The best {min(_BEST_LINES, len(trials))} are bold."
    keys = search.legend(lineup, [panel], {})
    return Chart(
        "parallel", "Parallel coordinates", caption, [panel], keys, size=(1.25 * len(names), 3.4), scrolls=True
    )
