"""Several folders side by side, each stood for by its saved model."""

from collections.abc import Sequence
from dataclasses import dataclass

from toprung.analysis import wording
from toprung.analysis.plots import axes, convergence, winner
from toprung.analysis.plots.chart import Axis, Chart, Label, Panel, Series
from toprung.analysis.plots.colours import colours
from toprung.analysis.plots.lineup import Entry
from toprung.analysis.report import grids
from toprung.analysis.report.grids import Cell, Grid
from toprung.analysis.result import Best, Result


@dataclass(frozen=True)
class Side:
    name: str
    colour: str
    result: Result
    best: Best


@dataclass(frozen=True)
class Comparison:
    names: list[str]
    lead: str
    notes: list[str]
    table: Grid | None
    charts: dict[str, Chart]


def _names(results: Sequence[Result]) -> list[str]:
    """The shortest kind of name that tells them apart."""
    for names in (
        [result.history.spec["name"] for result in results],
        [result.folder.resolve().name for result in results],
        [str(result.folder) for result in results],
    ):
        if len(set(names)) == len(names):
            return names
    return [f"{name} ({place})" for place, name in enumerate(names, 1)]


def _measures(side: Side, names: Sequence[str], tested: bool) -> dict[str, Cell]:
    best = side.best
    val_f1 = side.result.history.kept(side.result.history.trials[best.trial])["val_macro_f1"]
    return {
        "Run": Cell(side.name, colour=side.colour),
        "Test accuracy": grids.figure(best.test_accuracy, ".2%"),
        "Validation accuracy": grids.figure(best.val_accuracy, ".2%"),
        f"{'Test' if tested else 'Validation'} macro-F1": grids.figure(
            best.classes.macro.f1 if tested and best.classes else val_f1, ".4f"
        ),
        "Parameters": grids.figure(best.parameters, ","),
        "Training time": Cell(wording.duration(best.seconds), best.seconds),
        "Epochs": grids.figure(side.result.history.spec["epochs"], ","),
        "Settings": Cell(grids.settings(best.config, names), style="prose"),
    }


def _bars(sides: Sequence[Side], title: str, cells: Sequence[Cell]) -> Panel:
    known = [(place, cell.number, cell.text) for place, cell in enumerate(cells) if cell.number is not None]
    series = [Series(sides[at].name, sides[at].colour, "bar", [value], [at]) for at, value, _ in known]
    x = Axis("", (0, 1.5 * max((value for _, value, _ in known), default=0) or 1), ticks={})
    y = axes.categories([side.name for side in sides], downward=True)
    return Panel(title, x, y, series, [Label(value, at, text) for at, value, text in known])


def _entry(side: Side) -> Entry:
    history, finalist = side.result.history, side.result.verdict.recommended
    runs = finalist.runs if finalist and finalist.runs else (side.best.trial,)
    return Entry(side.name, side.colour, [history.trials[number] for number in runs], history)


def _lead(sides: Sequence[Side], cells: Sequence[Cell], measure: str) -> str:
    ranked = sorted(zip(sides, cells, strict=True), key=lambda pair: -(pair[1].number or 0))
    (first, top), *rest = ranked
    level = [side.name for side, cell in ranked if cell.number == top.number]
    if not rest:
        return f"Only {first.name} has a finished trial, with {top.text} {measure}."
    if len(level) > 1:
        return f"{wording.listing(level)} are level at {top.text} {measure}."
    gap = wording.gap("val_accuracy", (top.number or 0) - (rest[0][1].number or 0))
    return f"{first.name} has the highest {measure}: {top.text}, {gap} above {rest[0][0].name}."


def compare(results: Sequence[Result]) -> Comparison:
    names = _names(results)
    everyone = list(zip(names, colours(len(names)), results, strict=True))
    sides = [Side(name, colour, result, result.best) for name, colour, result in everyone if result.best]
    notes = [f"{name} has no finished trial, and is left out." for name, _, result in everyone if not result.best]
    if not sides:
        return Comparison(names, "None of these has a finished trial.", notes, None, {})
    notes += [f"{side.name} has not finished." for side in sides if side.result.verdict.provisional]

    # One split for all, since a test score and a validation score do not compare.
    tested = all(side.best.test_accuracy is not None for side in sides)
    split = "Test" if tested else "Validation"
    varied = grids.varied([side.result.history.trials[side.best.trial] for side in sides])
    rows = [_measures(side, varied, tested) for side in sides]
    shown = (f"{split} accuracy", f"{split} macro-F1", "Parameters", "Training time")
    panels = [_bars(sides, title, [row[title] for row in rows]) for title in shown]
    if len({side.result.history.data.fingerprint for side in sides}) > 1:
        lead = "These runs had different data or splits, so their scores do not rank them."
        rows = [row | {"Data": Cell(side.result.history.data.name)} for row, side in zip(rows, sides, strict=True)]
    else:
        lead = _lead(sides, [row[shown[0]] for row in rows], shown[0].lower())
        notes.append("Each score is that of one saved model, so a small gap may be the luck of a seed.")
    hardware = [start["hardware"] for side in sides for start in side.result.history.starts]
    if any(one[part] != hardware[0][part] for one in hardware for part in one.keys() & hardware[0].keys()):
        notes.append("The times come from different hardware.")

    entries = list(map(_entry, sides))
    reports = [(f"{s.name} ({s.best.classes_split})", s.best.classes) for s in sides if s.best.classes]
    charts = [
        Chart("measures", "Side by side", "", panels, columns=2, size=(4.2, max(0.9, 0.3 * len(sides)))),
        convergence.curves(entries, "epochs"),
        convergence.curves(entries, "seconds"),
        winner.confusion(reports),
    ]
    return Comparison(names, lead, notes, grids.grid(rows), {chart.name: chart for chart in charts if chart})
