"""The checkpoints on the driver's disk: one for each trial at most, under a budget."""

import json
import re
import shutil
from collections.abc import Collection, Sequence
from pathlib import Path

import safetensors

from toprung.analysis import verdict
from toprung.analysis.history import History
from toprung.trainables import files
from toprung.trainables.work import checkpoint_name, examples_name


class Store:
    def __init__(self, folder: Path, history: History) -> None:
        self.path, self._folder, self._history = folder / "checkpoints", folder, history
        self._best = folder / "best.safetensors"
        self._held: dict[int, tuple[int, int]] = {}  # each trial's epoch and size
        self._bytes = 0
        self.path.mkdir(exist_ok=True)
        for partial in self.path.glob(".*.partial*"):
            partial.unlink()
        names = (re.fullmatch(r"(\d+)-(\d+)\.safetensors", path.name) for path in self.path.iterdir())
        for trial, epoch in sorted((int(name[1]), int(name[2])) for name in names if name):
            # A worker saves before its driver records, so a crash can leave a checkpoint ahead of the journal.
            if trial < len(history.trials) and epoch <= len(history.trials[trial].epochs):
                self.add(trial, epoch)
            else:
                (self.path / checkpoint_name(trial, epoch)).unlink()

    def epoch(self, trial: int) -> int:
        return self._held.get(trial, (0, 0))[0]

    def add(self, trial: int, epoch: int) -> None:
        """Note a new checkpoint, once the journal has its epoch, and drop the one before it."""
        if self.epoch(trial) != epoch:
            self.drop(trial)
            size = (self.path / checkpoint_name(trial, epoch)).stat().st_size
            self._held[trial] = epoch, size
            self._bytes += size

    def drop(self, trial: int) -> None:
        if trial in self._held:
            epoch, size = self._held.pop(trial)
            self._bytes -= size
            (self.path / checkpoint_name(trial, epoch)).unlink(missing_ok=True)

    @property
    def over_budget(self) -> bool:
        return bool(self._bytes > self._history.spec["checkpoint_budget"])

    def evict(self, needed: Collection[int], wanted: Sequence[int]) -> None:
        """Drop the least wanted until the budget holds. An evicted trial, if it is ever continued, starts again."""
        rank = {trial: place for place, trial in reversed(list(enumerate(wanted)))}
        for trial in sorted(self._held.keys() - needed, key=lambda trial: -rank.get(trial, len(wanted))):
            # Some way below it, so that the next checkpoint does not ask for all this again.
            if self._bytes > 0.9 * self._history.spec["checkpoint_budget"]:
                self.drop(trial)

    def thin(self) -> None:
        """Of a finished sweep, keep only the runs that are the best or could be, should it be extended."""
        finalists = {trial.id for trial in verdict.finalists(self._history)}
        first_seeds = {t.finalist: t.id for t in reversed(self._history.trials) if t.finalist in finalists}
        keep = {*finalists, *first_seeds.values(), *(trial.id for trial in [verdict.best(self._history)] if trial)}
        names = {name for trial in keep for name in (checkpoint_name(trial, self.epoch(trial)), examples_name(trial))}
        for path in self.path.iterdir():
            if path.name not in names:
                path.unlink()

    def _final(self, trial: int) -> Path:
        return self.path / checkpoint_name(trial, self._history.spec["epochs"])

    def has_weights(self, trial: int) -> bool:
        return trial in (_trial_of(self._final(trial)), _trial_of(self._best))

    def publish(self) -> None:
        """Make best.safetensors and examples.npz those of the best trial, and never leave another's there."""
        best, shown, examples = verdict.best(self._history), _trial_of(self._best), self._folder / "examples.npz"
        if best is None:
            return
        if shown != best.id:
            if shown is not None:
                # It may be the only copy, and the best again once the sweep has finished.
                self._best.replace(self._final(shown))
            examples.unlink(missing_ok=True)
            self._best.unlink(missing_ok=True)
        for target, source in ((self._best, self._final(best.id)), (examples, self.path / examples_name(best.id))):
            if not target.exists() and source.exists() and self.has_weights(best.id):
                with files.replacing(target, durable=True) as scratch:
                    shutil.copyfile(source, scratch)


def _trial_of(weights: Path) -> int | None:
    """None if the file is missing or damaged."""
    try:
        with safetensors.safe_open(weights, "np") as file:
            return int(json.loads(file.metadata()["toprung"])["trial"])
    except (FileNotFoundError, safetensors.SafetensorError):
        return None
