"""Between the planner and the slots, with or without Ray: hands out assignments and takes their reports."""

import time
from collections.abc import Callable
from dataclasses import dataclass

from toprung.analysis import verdict
from toprung.sweeps.planner import Order, Planner
from toprung.sweeps.runner.curves import Curves
from toprung.sweeps.runner.errors import SweepFailed
from toprung.sweeps.runner.folder import Folder
from toprung.sweeps.runner.preflight import Probe
from toprung.sweeps.runner.progress import Progress
from toprung.sweeps.runner.store import Store
from toprung.trainables.work import Assignment, Report

LEAST_PATIENCE = 300.0  # seconds
PATIENCE_EPOCHS = 50  # times the slowest epoch seen
FAILURES_TO_STOP = 5


@dataclass
class Running:
    assignment: Assignment
    heard: float  # when it was handed out, or last reported


class Driver:
    def __init__(self, folder: Folder, store: Store, progress: Progress, epoch_seconds: float) -> None:
        self.history, self._store, self._progress = folder.history, store, progress
        self.planner = Planner(self.history, folder.record)
        self.running: dict[int, Running] = {}
        self._curves = Curves(folder.path)
        self._slowest, self._rebuilt = epoch_seconds, False
        self._failures: list[str] | None = (
            None if any(t.state != "running" and not t.error for t in self.history.trials) else []
        )

    def assign(self) -> Assignment | None:
        order = self.planner.next() or self._rebuild()
        if order is None:
            return None
        trial = self.history.trials[order.trial]
        patience = self.history.spec["trial_timeout"] or max(LEAST_PATIENCE, PATIENCE_EPOCHS * self._slowest)
        start, precision = self._store.epoch(trial.id), self.history.spec["precision"]
        assignment = Assignment(
            trial.id, trial.config, trial.seed, order.task, start, order.stops, order.rungs, patience, precision
        )
        self.running[trial.id] = Running(assignment, time.monotonic())
        self._progress.began(trial, assignment)
        return assignment

    def _rebuild(self) -> Order | None:
        """Once all else is done, test the best trial again if its weights are gone, which trains them anew."""
        if self.running or self._rebuilt or not (best := verdict.best(self.history)):
            return None
        self._rebuilt = True
        return None if self._store.has_weights(best.id) else Order(best.id, "test")

    def receive(self, number: int, report: Report, retry: bool = False) -> bool:
        """Record a report, and say whether its assignment goes on. `retry` gives an error a second chance."""
        if report.fault == "disk":
            raise OSError(report.error)
        running, trial = self.running[number], self.history.trials[number]
        running.heard = time.monotonic()
        going = True
        # A test has rows only when it must first train again for weights that were lost.
        for row in report.rows if running.assignment.task == "train" else ():
            new = row["epoch"] > len(trial.epochs)
            going = self.planner.epoch(number, row)
            self._slowest = max(self._slowest, row["seconds"])
            if new:
                self._curves.add(number, row)
            self._progress.epoch(trial, row)
            if not going:
                break
        if report.saved is not None and report.saved <= len(trial.epochs):
            self._store.add(number, report.saved)
        if report.notice:
            self._progress.notice(report.notice)
        if going and report.error is not None:
            self.planner.fail(number, report.error, retry)
        elif report.test is not None:
            self.planner.tested(number, report.test)
        elif going:
            return True
        self._release(number)
        return False

    def lose(self, number: int, cause: str) -> None:
        """The worker is gone: killed by its own watchdog if it was silent for that long, else by something outside."""
        running = self.running[number]
        patience = running.assignment.patience
        if time.monotonic() - running.heard >= patience:
            self.planner.fail(number, f"timed out: no epoch ended within {patience:g} s (trial_timeout)", retry=False)
        else:
            self._progress.say(f"trial {number} lost its worker")
            self.planner.fail(number, cause, retry=True)
        self._release(number)

    def _release(self, number: int) -> None:
        trial = self.history.trials[number]
        assignment = self.running.pop(number).assignment
        self._curves.close(number)
        self._progress.ended(trial, assignment)
        if trial.state in ("diverged", "failed"):
            self._store.drop(number)
        if self._store.over_budget:
            self._store.evict(*self.planner.checkpoints())
        if self._failures is not None and trial.state != "running":
            self._watch_first_trials(trial.error)

    def _watch_first_trials(self, error: str | None) -> None:
        assert self._failures is not None
        if error is None or any(_kind(error) != _kind(earlier) for earlier in self._failures):
            self._failures = None
            return
        self._failures.append(error)
        # Compared values start from the same points, so each must have failed on more than one.
        groups = len({trial.group for trial in self.history.trials})
        if len(self._failures) >= max(FAILURES_TO_STOP, 2 * groups):
            raise SweepFailed(f"the first {len(self._failures)} trials all failed alike:\n{error}")


# Tries the models with a probe that a site supplies, and makes the driver that follows from what it found.
Begin = Callable[[Probe], Driver]


def _kind(error: str) -> str:
    """An error less the numbers in it, which differ from one configuration to the next."""
    return "".join(letter for letter in error if not letter.isdigit())
