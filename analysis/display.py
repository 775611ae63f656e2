"""How a result shows itself in a notebook."""

from collections.abc import Iterable
from html import escape
from typing import TYPE_CHECKING

from toprung.analysis import tables, wording

if TYPE_CHECKING:
    from toprung.analysis.result import Result


def _row(cells: Iterable[str], tag: str = "td") -> str:
    return "<tr>" + "".join(f'<{tag} style="text-align:left">{escape(cell)}</{tag}>' for cell in cells) + "</tr>"


def html(result: "Result") -> str:
    verdict, best, metric = result.verdict, result.best, result.history.metric
    parts = [f"<p><strong>{escape(verdict.headline)}</strong> {escape(' '.join(verdict.notes))}</p>"]
    if best:
        tested = "" if best.test_accuracy is None else f" Test accuracy {best.test_accuracy:.1%}."
        shown = {"model", "optimizer", "lr", "batch_size", *tables.varied(result.history)}
        config = {name: value for name, value in best.config.items() if name in shown}
        parts.append(f"<p>Best: <code>{escape(wording.settings(config))}</code>.{tested}</p>")
    if len(verdict.standings) > 1:
        rows = [_row(("Finalist", "Standing", "Fresh seeds", "Search (optimistic)", "One run"), "th")]
        for one in verdict.standings:
            confirmed = wording.score(metric, one.confirmed.mean, one.confirmed.margin) if one.confirmed else ""
            search = wording.score(metric, one.search_score)
            rows.append(_row((one.name, one.status, confirmed, search, wording.duration(one.seconds))))
        parts.append(f"<table>{''.join(rows)}</table>")
    items = (
        f"<li>{escape(action.text)}{f' <code>{escape(action.command)}</code>' if action.command else ''}</li>"
        for action in result.findings.actions
    )
    parts += [f"<ul>{''.join(items)}</ul>", f"<p>{escape(result.findings.cost.text)}</p>"]
    # The classes keep MathJax from reading dollar signs in names as formulas.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'
