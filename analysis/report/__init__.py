"""The answer, for people: `report.html`, `report.md` and `plots/`. Importing this loads nothing heavy."""

import importlib
from collections.abc import Sequence
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING

from toprung.trainables import files
from toprung.trainables.collector import uncollected
from toprung.trainables.errors import BadInput

if TYPE_CHECKING:
    from toprung.analysis.result import Result

# Few, since every sweep waits for them; `result.plot` draws the others.
SAVED = ("finalists", "convergence_epochs", "convergence_seconds", "parameters", "confusion")
_SUFFIXES = ("png", "pdf")


def preload() -> None:
    """Do the slow part of a first report now, while something else is being waited for."""
    from toprung.analysis import findings
    from toprung.analysis.report import pages

    importlib.import_module("toprung.analysis.plots.static")
    findings.preload()
    pages.compile_templates()


@uncollected()
def write_report(result: "Result") -> Path:
    """Write or replace the reports in a result's folder, and return the page's path."""
    from toprung.analysis.plots.static import draw
    from toprung.analysis.report import pages

    # The page comes first: it is what counts if the process is ended part-way.
    page, plots = result.folder / "report.html", result.folder / "plots"
    saved = {name: chart for name, chart in result.plot.charts.items() if name in SAVED}
    html, markdown = pages.report(result, list(saved.values()))
    files.write(page, html)
    files.write(result.folder / "report.md", markdown)
    plots.mkdir(exist_ok=True)
    # All go first, so that a report that is cut short leaves none from an earlier one.
    for name, suffix in product(SAVED, _SUFFIXES):
        (plots / f"{name}.{suffix}").unlink(missing_ok=True)
    for name, chart in saved.items():
        figure = draw(chart)
        for suffix in _SUFFIXES:
            files.write(plots / f"{name}.{suffix}", figure.render(suffix))
    return page


def write_comparison(results: Sequence["Result"], out: Path) -> Path:
    """Set the best runs of several folders side by side. `out` is an `.html` file, or a folder to hold one."""
    from toprung.analysis.report import pages

    page = out if out.suffix.lower() in (".html", ".htm") else out / "comparison.html"
    html = pages.comparison(results)
    try:
        page.parent.mkdir(parents=True, exist_ok=True)
        files.write(page, html)
    except OSError as error:
        raise BadInput(f"{page}: {error.strerror}; name a place that can be written to") from None
    return page
