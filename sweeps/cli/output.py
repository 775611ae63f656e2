"""Results on stdout."""

import json
import signal
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from typing import TYPE_CHECKING, Any

import typer

from toprung.sweeps.runner.errors import SweepFailed
from toprung.sweeps.runner.interrupts import SIGNALS, on_signal
from toprung.sweeps.runner.text import printable

if TYPE_CHECKING:
    from toprung.analysis.result import Result


@contextmanager
def working() -> Iterator[None]:
    """Keep what a user's code prints off stdout, and exit with a signal's own status."""
    try:
        with redirect_stdout(sys.stderr), on_signal():
            yield
    except KeyboardInterrupt as interrupt:
        for number in SIGNALS:
            signal.signal(number, signal.SIG_IGN)
        raise typer.Exit(getattr(interrupt, "status", 130)) from None
    except SystemExit as exit:
        raise SweepFailed(f"stopped: your model or dataset called sys.exit({exit.code!r}); remove that") from None


def show_json(document: Any) -> None:
    print(json.dumps(document, indent=2))


def show_table(rows: Iterable[Sequence[object]]) -> None:
    cells = [[printable(str(cell)).replace("\n", " ") for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        print("  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip())


def show_answer(result: "Result", as_json: bool) -> None:
    from toprung.analysis.report.answer import answer
    from toprung.analysis.wording import settings

    if as_json:
        show_json({"folder": str(result.folder), **result.summary})
        return
    print(printable("\n".join([result.verdict.headline, *result.verdict.notes])), end="\n\n")
    rows: list[tuple[str, str]] = []
    if best := result.best:
        rows += [
            ("configuration", settings(answer(result).settings)),
            (best.metric, f"{best.score:.4f} (trial {best.trial})"),
        ]
        rows += [("test_accuracy", f"{best.test_accuracy:.4f}")] if best.test_accuracy is not None else []
        rows += [("train it again", best.command)]
    show_table([*rows, ("report", result.folder / "report.html")])
