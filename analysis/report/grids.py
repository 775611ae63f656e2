"""The tables of a report, as text with the numbers to sort by."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from toprung.analysis import wording
from toprung.analysis.classes import ClassReport, ClassScore
from toprung.analysis.history import Trial
from toprung.analysis.plots.axes import TITLES
from toprung.analysis.plots.chart import shorten
from toprung.analysis.plots.lineup import in_order
from toprung.analysis.plots.parameters import show
from toprung.analysis.result import Result
from toprung.trainables.config import Value

_STATUS = {"out": "clearly behind", "erratic": "erratic across seeds"}


@dataclass(frozen=True, slots=True)
class Cell:
    text: str = ""
    number: float | None = None
    colour: str | None = None  # of a swatch before the text
    style: str | None = None  # "bar" is filled to its number, "prose" wraps, and the others are badges


@dataclass(frozen=True)
class Grid:
    columns: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    footer: Sequence[Cell] = ()

    @property
    def numeric(self) -> list[bool]:
        """Which columns hold numbers."""
        return [any(row[at].number is not None for row in self.rows) for at in range(len(self.columns))]


def grid(rows: Sequence[Mapping[str, Cell]]) -> Grid | None:
    """Without the columns that would be empty."""
    columns = [name for name in (rows[0] if rows else ()) if any(row[name].text for row in rows)]
    return Grid(columns, [[row[name] for name in columns] for row in rows]) if rows else None


def figure(value: float | None, style: str) -> Cell:
    if value is None:
        return Cell()
    return Cell(format(value, style if abs(value) < 1e4 or style == "," else ".2e"), value)


def _score(metric: str, value: float | None) -> Cell:
    return figure(value, ".4f" if metric == "val_loss" else ".2%")


def _setting(config: Mapping[str, Value], name: str) -> Cell:
    if name not in config:
        return Cell()
    value = config[name]
    return Cell(show(value), value if isinstance(value, int | float) and not isinstance(value, bool) else None)


def varied(trials: Sequence[Trial]) -> list[str]:
    names = dict.fromkeys(name for trial in trials for name in trial.config)
    return [name for name in in_order(names) if len({trial.config.get(name) for trial in trials}) > 1]


def settings(config: Mapping[str, Value], names: Sequence[str]) -> str:
    return ", ".join(f"{name}={show(config[name])}" for name in names if name in config)


def finalists(result: Result) -> Grid | None:
    history, verdict, lineup = result.history, result.verdict, result.plot.lineup
    names = [name for name in lineup.searched if name != lineup.compare]
    rows = []
    for one in verdict.standings if len(verdict.standings) > 1 else ():
        status = "recommended" if one is verdict.recommended else one.status
        mean, test = one.confirmed, history.trials[one.run].test or {}
        rows.append({
            "Finalist": Cell(one.name, colour=lineup.colour(history.trials[one.trial])),
            "Standing": Cell(_STATUS.get(status, status), style=status),
            "Confirmed": Cell(wording.score(history.metric, mean.mean, mean.margin), mean.mean) if mean else Cell(),
            "Seeds": figure(mean.seeds if mean else None, ","),
            "Search": Cell(wording.score(history.metric, one.search_score), one.search_score),
            "Test accuracy": figure(test.get("accuracy") if test.get("split") == "test" else None, ".1%"),
            "One run": Cell(wording.duration(one.seconds), one.seconds),
            "Settings": Cell(settings(one.config, names), style="prose"),
        })  # fmt: skip
    return grid(rows)


def diagnoses(result: Result) -> Grid | None:
    found = [(entry, result.findings.diagnoses.get(entry.runs[0].id)) for entry in result.plot.lineup.entries]
    return grid([
        {
            "Curve": Cell(entry.name, colour=entry.colour),
            "Reads as": Cell(one.label, style="converged" if one.label == "converged" else "doubtful"),
            "Evidence": Cell(one.evidence, style="prose"),
            "What to try": Cell("" if one.label == "converged" else one.advice, style="prose"),
        }
        for entry, one in found
        if one
    ])  # fmt: skip


def paces(result: Result) -> Grid | None:
    metric, colours = result.history.metric, result.plot.lineup.colours
    return grid([
        {
            "Best trial with": Cell(name := wording.value_name(one.parameter, one.value), colour=colours.get(name)),
            "Target": Cell(wording.score(metric, one.target), one.target),
            "Epochs to reach it": Cell("never", math.inf) if one.epochs is None else figure(one.epochs, ","),
            "Seconds to reach it": figure(one.seconds, ".1f"),
            "Updates an epoch": figure(one.updates_per_epoch, ","),
            "Seconds an epoch": figure(one.seconds_per_epoch, ".2f"),
        }
        for one in result.findings.paces
    ])  # fmt: skip


def classes(report: ClassReport) -> Grid:
    def row(one: ClassScore) -> list[Cell]:
        shares = (one.precision, one.recall, one.f1, one.specificity)
        return [Cell(one.name), *(Cell(f"{x:.3f}", x, style="bar") for x in shares), figure(one.support, ",")]

    hardest = sorted(report.classes, key=lambda one: (not one.support, one.f1))
    columns = ["Class", "Precision", "Recall", "F1", "Specificity", "Images"]
    return Grid(columns, list(map(row, hardest)), row(report.macro))


def trials(result: Result) -> Grid | None:
    """Those that finished come first, the best of them on top."""
    history, lineup = result.history, result.plot.lineup
    metrics, names = list(dict.fromkeys((history.metric, "val_accuracy", "val_loss"))), varied(history.trials)

    def rank(trial: Trial) -> tuple[bool, float]:
        score = lineup.score(trial)
        return trial.state != "complete", -history.sign * score if math.isfinite(score) else math.inf

    failures = any(trial.error for trial in history.trials)
    rows = []
    for trial in sorted(history.trials, key=rank):
        kept = history.kept(trial) if trial.epochs else {}
        rows.append([
            Cell(str(trial.id), trial.id, lineup.colour(trial)),
            Cell("audit" if trial.audited_from else trial.stage),
            Cell(trial.state, style=trial.state),
            *(_score(metric, kept.get(metric)) for metric in metrics),
            figure(len(trial.epochs), ","),
            figure(trial.seconds, ".1f"),
            *(_setting(trial.config, name) for name in names),
            Cell(str(trial.seed), trial.seed),
            *[Cell(shorten(trial.error or "", 300), style="prose")] * failures,
        ])  # fmt: skip
    scores = [TITLES[metric].replace("Validation", "Val.") for metric in metrics]
    columns = ["Trial", "Stage", "State", *scores, "Epochs", "Seconds", *names, "Seed", *["Error"] * failures]
    return Grid(columns, rows) if len(rows) > 1 else None
