"""Fills the templates. Users' text is escaped here and nowhere else: as HTML, as inline JSON and as Markdown."""

import re
from collections.abc import Mapping, Sequence
from functools import cache
from importlib.resources import files
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from toprung.analysis import wording
from toprung.analysis.plots import interactive
from toprung.analysis.plots.chart import Chart, Matrix, shorten
from toprung.analysis.plots.parameters import show
from toprung.analysis.report import grids
from toprung.analysis.report.answer import answer
from toprung.analysis.report.comparison import compare
from toprung.analysis.report.examples import examples
from toprung.analysis.result import Result

_MARKDOWN = re.compile(r"[\\`*\[\]<>|&~$#]|(?<![^\W_])_|_(?![^\W_])|^[-+](?= |$)|^[-=]+$")
# GitHub makes links and mentions of these even when they are escaped.
_LINKING = re.compile(r"(?<=@)|(?<=:)(?=//)|(?<=www)(?=\.)|(?<=#)(?=\d)")


def markdown(text: object) -> str:
    """Text that reads as itself on one line of Markdown."""
    line = _MARKDOWN.sub(r"\\\g<0>", _LINKING.sub("\u2060", " ".join(str(text).split())))
    return re.sub(r"^(\d+)([.)])(?= |$)", r"\1\\\2", line)


def fenced(code: str, language: str = "") -> Markup:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", code))])
    return Markup(f"{fence}{language}\n{code}\n{fence}")


def _asset(package: str, *path: str) -> Markup:
    return Markup(files(package).joinpath(*path).read_text(encoding="utf-8"))


@cache
def _environments() -> tuple[Environment, Environment]:
    loader = PackageLoader("toprung.analysis.report", "templates")
    shared: dict[str, Any] = {
        "loader": loader,
        "undefined": StrictUndefined,
        "trim_blocks": True,
        "lstrip_blocks": True,
    }
    html = Environment(autoescape=True, **shared)
    html.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    html.filters |= {"show": show, "shorten": shorten}
    html.tests["matrix"] = lambda panel: isinstance(panel, Matrix)
    html.globals |= {
        "plotly": _asset("plotly", "package_data", "plotly.min.js"),
        "script": _asset("toprung.analysis.report", "templates", "page.js"),
        "style": _asset("toprung.analysis.report", "templates", "page.css"),
    }
    # Everything that is printed is escaped, unless it is marked as Markdown already.
    text = Environment(finalize=lambda value: value if isinstance(value, Markup) else markdown(value), **shared)
    text.filters |= {"show": show, "fenced": fenced}
    return html, text


def compile_templates() -> None:
    html, text = _environments()
    for name in ("page.html.j2", "parts.html.j2", "report.html.j2"):
        html.get_template(name)
    text.get_template("report.md.j2")


def _figures(charts: Mapping[str, Chart]) -> dict[str, interactive.Json]:
    return {
        f"{name}-{place}": interactive.figure(panel)
        for name, chart in charts.items()
        for place, panel in enumerate(chart.panels)
    }


def _hover(result: Result) -> list[str]:
    """What a chart says of each trial under the pointer."""
    history, names = result.history, result.plot.lineup.searched
    notes = []
    for trial in history.trials:
        score = history.kept(trial)[history.metric] if trial.epochs else None
        lines = [f"{history.metric}: {wording.score(history.metric, score)}"] if score is not None else []
        lines += [shorten(f"{name}: {show(trial.config[name])}", 60) for name in names if name in trial.config]
        title = f"<b>Trial {trial.id}</b>: {trial.state}, {wording.count(len(trial.epochs), 'epoch')}"
        notes.append("<br>".join([title, *map(interactive.text, lines)]))
    return notes


def _record(result: Result) -> dict[str, dict[str, Any]]:
    history, data = result.history, result.history.data
    start = history.starts[-1] if history.starts else {}
    plan = ["metric", "epochs", "keep", "seed", "precision", "threads"]
    if history.header["kind"] == "sweep":
        plan += ["search", "pruning", "compare", "trials", "seeds"]
    parts = {
        "Data": {
            "name": data.name,
            "images": f"{data.height} × {data.width} × {data.channels}",
            "classes": f"{len(data.classes):,}",
            **{split: f"{size:,}" for split, size in data.sizes.items()},
            "fingerprint": data.fingerprint,
        },
        "Plan": {key: history.spec[key] for key in plan if history.spec.get(key) is not None},
        "Hardware": start.get("hardware", {}),
        "Versions": start.get("versions", {}),
    }
    return {title: part for title, part in parts.items() if part}


def report(result: Result, saved: Sequence[Chart]) -> tuple[str, str]:
    """The page, and the Markdown, which links to the `saved` charts."""
    html, text = _environments()
    best, charts = result.best, result.plot.charts
    shared = {
        "answer": answer(result),
        "best": best,
        "training": result.history.header["kind"] == "train",
        "findings": result.findings,
        "finalists": grids.finalists(result),
        "diagnoses": grids.diagnoses(result),
        "record": _record(result),
    }
    page = html.get_template("report.html.j2").render(
        **shared,
        charts=charts,
        data={"figures": _figures(charts), "trials": _hover(result)},
        data_notes=result.history.data.notes,
        paces=grids.paces(result),
        classes=best and best.classes and grids.classes(best.classes),
        examples=examples(result),
        trials=grids.trials(result),
    )
    return page, text.get_template("report.md.j2").render(**shared, saved=saved)


def comparison(results: Sequence[Result]) -> str:
    found = compare(results)
    data = {"figures": _figures(found.charts), "trials": []}
    return _environments()[0].get_template("comparison.html.j2").render(found=found, charts=found.charts, data=data)
