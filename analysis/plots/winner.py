"""What the saved model gets wrong."""

from collections.abc import Sequence

import numpy as np

from toprung.analysis import wording
from toprung.analysis.classes import ClassReport
from toprung.analysis.plots.chart import ANNOTATED, Chart, Key, Matrix, shorten
from toprung.analysis.plots.colours import BLUES

MOST_CLASSES = 100


def matrix(title: str, report: ClassReport) -> Matrix:
    """Of more classes than stay legible, those with the lowest F1."""
    ranked = sorted(range(len(report.classes)), key=lambda i: (not report.classes[i].support, report.classes[i].f1))
    places = {index: place for place, index in enumerate(sorted(ranked[:MOST_CLASSES]))}
    counts = np.zeros((len(places),) * 2, dtype=np.int64)
    for true, predicted, count in report.confusion:
        if true in places and predicted in places:
            counts[places[true], places[predicted]] += count
    shown = [report.classes[index] for index in places]
    return Matrix(title, [one.name for one in shown], counts, [one.support for one in shown])


def _commonest(report: ClassReport) -> str:
    mistakes = sorted((cell for cell in report.confusion if cell[0] != cell[1]), key=lambda cell: -cell[2])[:3]
    names = [shorten(one.name, 40) for one in report.classes]
    phrases = [f"{names[true]} taken for {names[predicted]} ({count:,})" for true, predicted, count in mistakes]
    return f" Most often wrong: {wording.listing(phrases)}." if phrases else ""


def confusion(reports: Sequence[tuple[str, ClassReport]]) -> Chart | None:
    """A matrix for each named report."""
    if not reports:
        return None
    classes = max(len(report.classes) for _, report in reports)
    caption = "The percentage of each true class that went to each prediction."
    if classes > MOST_CLASSES:
        caption += f" These are the {MOST_CLASSES} classes with the lowest F1, of {classes:,}."
    if len(reports) == 1:
        caption += _commonest(reports[0][1])
    legend = [Key(f"{share:.0%}", colour, "bar") for share, colour in BLUES.items() if classes > ANNOTATED]
    side = max(4.0, 0.16 * min(classes, 30), 0.115 * min(classes, MOST_CLASSES))
    panels = [matrix(name, report) for name, report in reports]
    large = classes > 20 or any(len(name) > 16 for panel in panels for name in panel.classes)
    columns = 1 if large else min(2, len(panels))
    return Chart("confusion", "Confusion matrix", caption, panels, legend, columns, (side, side), scrolls=large)
