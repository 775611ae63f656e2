"""What a running sweep shows on stderr: a bar and a leaderboard in a terminal, plain lines in a log."""

import heapq
import math
import sys
import time
from collections import Counter
from collections.abc import Mapping
from datetime import timedelta
from typing import Any

from rich.console import Console, Group
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from toprung.analysis.history import History, Trial
from toprung.analysis.space import Choice
from toprung.analysis.wording import settings
from toprung.sweeps.runner.text import printable
from toprung.trainables.config import Value
from toprung.trainables.work import Assignment

LEADERS = 5
WAITING_SECONDS = 15.0  # before a slow start is explained
LOG_SECONDS = 10.0  # between a log's summaries, and between its lines about one trial's epochs


def _span(seconds: float) -> str:
    return str(timedelta(seconds=round(seconds)))


class Progress:
    def __init__(self, history: History) -> None:
        self._history = history
        self._console = Console(stderr=True, force_jupyter=False, markup=False, highlight=False, emoji=False)
        self._live: Live | None = None
        self._noticed: set[str] = set()
        self._logged: dict[int | None, float] = {}
        self._began, self._epochs = time.monotonic(), 0
        self._zero = self._began - history.clock

    def say(self, text: str) -> None:
        if self._live:
            self._console.print(printable(text), soft_wrap=True)
        else:
            print(printable(text), file=self._console.file, flush=True)

    def notice(self, text: str) -> None:
        if text not in self._noticed:
            self._noticed.add(text)
            self.say(text)

    def waiting(self) -> None:
        self.notice("Waiting for a slot to come free, receive the data and try the model")

    def start(self) -> None:
        self._began = self._logged[None] = time.monotonic()
        # Jupyter asks for colour, which rich takes for a terminal, but cannot move a cursor.
        terminal = self._console.is_interactive and self._console.file.isatty() and "ipykernel" not in sys.modules
        if terminal and self._history.header["kind"] == "sweep":
            self._live = Live(console=self._console, auto_refresh=False, transient=True)
            self._live.start()

    def stop(self) -> None:
        if self._live:
            self._live.stop()
            self._live = None

    def began(self, trial: Trial, assignment: Assignment) -> None:
        self._logged[trial.id] = time.monotonic()
        if not self._live and assignment.task == "train":
            verb = f"goes on from epoch {assignment.start}" if trial.epochs else "starts"
            self.say(f"trial {trial.id} ({trial.stage}) {verb}: {self._settings(trial.config)}")

    def epoch(self, trial: Trial, row: Mapping[str, Any]) -> None:
        self._epochs += 1
        if self._history.header["kind"] == "train" or self._due(trial.id):
            self.say(f"trial {trial.id} epoch {row['epoch']}/{self._history.spec['epochs']}: {self._score(row)}")

    def ended(self, trial: Trial, assignment: Assignment) -> None:
        del self._logged[trial.id]
        if self._live or assignment.task == "test" or trial.state == "running":
            return
        if trial.error:
            # The whole error is shown once, if it stops the sweep, and is in the report.
            self.say(f"trial {trial.id} failed: {trial.error.splitlines()[-1].partition(':')[0]}")
        else:
            self.say(f"trial {trial.id} {trial.state} at epoch {len(trial.epochs)}: {self._score(trial.epochs[-1])}")

    def tick(self, remaining: float, running: int) -> tuple[Counter[str], float | None, float]:
        """Show where the sweep stands. Returns trials by state, the best score and images a second."""
        history = self._history
        states = Counter[str](trial.state for trial in history.trials)
        scored = (trial for trial in history.trials if trial.epochs and trial.state not in ("diverged", "failed"))
        leaders = heapq.nlargest(LEADERS, scored, key=lambda trial: history.merit(history.kept(trial)))
        best = history.kept(leaders[0])[history.metric] if leaders else None
        rate = self._epochs / (time.monotonic() - self._began + 1e-9)
        done = sum(len(trial.epochs) for trial in history.trials)
        begun = sum(trial.stage == "search" for trial in history.trials)
        allowed = max(0, (history.spec["timeout"] or math.inf) - history.clock)
        left = f"about {_span(min(remaining / rate, allowed))} left" if rate else "starting"
        status = f"{begun}/{history.spec['trials']} trials, {running} running, {left}"
        if self._live:
            bar = Table.grid(padding=(0, 1))
            bar.add_row(ProgressBar(done + remaining, done, width=30), Text(status))
            self._live.update(Group(bar, self._board(leaders)), refresh=True)
        elif self._due(None):
            score = "" if best is None else f", best {history.metric} {best:.4f}"
            self.say(f"[{_span(time.monotonic() - self._zero)}] {status}{score}")
        return states, best, rate * history.header["data"]["sizes"]["train"]

    def _due(self, subject: int | None) -> bool:
        if self._live or time.monotonic() - self._logged[subject] < LOG_SECONDS:
            return False
        self._logged[subject] = time.monotonic()
        return True

    def _board(self, leaders: list[Trial]) -> Table:
        history = self._history
        table = Table("trial", history.metric, "epochs", "state", "configuration", box=None, header_style="dim")
        for trial in leaders:
            score = history.kept(trial)[history.metric]
            cells = (trial.id, f"{score:.4f}" if score is not None else "", len(trial.epochs), trial.state)
            table.add_row(*(Text(str(cell)) for cell in (*cells, self._settings(trial.config))))
        return table

    def _score(self, row: Mapping[str, Any]) -> str:
        names = dict.fromkeys(("train_loss", self._history.metric))
        return ", ".join(f"{name} " + ("not finite" if row[name] is None else f"{row[name]:.4f}") for name in names)

    def _settings(self, config: Mapping[str, Value]) -> str:
        space = self._history.space
        fixed = {name for name, domain in space.items() if isinstance(domain, Choice) and len(domain.values) == 1}
        shown = [name for name in config if name not in fixed] or ["model", "optimizer", "lr", "batch_size"]
        return settings({name: config[name] for name in shown if name in config})
