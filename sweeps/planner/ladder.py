"""The rungs of one search, and who climbs them: promoting ASHA."""

from collections.abc import Iterator
from itertools import islice

from toprung.analysis.history import History, Trial
from toprung.sweeps.planner.ranking import Ranking

ETA = 3


class Ladder:
    def __init__(self, history: History, total: int) -> None:
        self._history, self._total = history, total
        self._epochs: int = history.spec["epochs"]
        pruning = history.spec["pruning"] != "none" and total > 1
        self.rungs = sorted({max(1, round(self._epochs / ETA**k)) for k in (1, 2, 3)} - {self._epochs}) * pruning
        self._scores = {rung: Ranking() for rung in self.rungs}
        self._waiting = {rung: Ranking() for rung in self.rungs}
        self._alive = Ranking()

    def note(self, trial: Trial) -> None:
        """Take in whatever has happened to a trial."""
        history, reached = self._history, len(trial.epochs)
        alive = trial.state not in ("diverged", "failed")
        self._alive.put(trial.id, (reached, history.merit(history.kept(trial))) if alive and reached else None)
        for rung in self.rungs:
            if rung <= (trial.audited_from or reached):
                key = (history.merit(history.kept(trial, rung)),)
                self._scores[rung].put(trial.id, key)
                self._waiting[rung].put(trial.id, key if trial.state == "pruned" and rung == reached else None)

    def leaders(self, count: int | None = None) -> list[Trial]:
        """Those that went furthest, the best first."""
        return [self._history.trials[number] for number in islice(self._alive, count)]

    def stops(self, trial: Trial) -> bool:
        """Whether a trial that has just finished an epoch must wait there."""
        rung = len(trial.epochs)
        return rung in self._scores and self._scores[rung].rank(trial.id) >= len(self._scores[rung]) // ETA

    def waiting(self) -> Iterator[Trial]:
        """The best of the trials that wait at each rung, from the top."""
        for rung in reversed(self.rungs):
            yield from (self._history.trials[number] for number in islice(self._waiting[rung], 1))

    def promotion(self) -> Trial | None:
        return next((trial for trial in self.waiting() if not self.stops(trial)), None)

    def planned(self) -> float:
        """The epochs that the whole search is expected to train."""
        steps = zip([0, *self.rungs], [*self.rungs, self._epochs], strict=True)
        return sum(max(1, self._total / ETA**k) * (end - start) for k, (start, end) in enumerate(steps))
