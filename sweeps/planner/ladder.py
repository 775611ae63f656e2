"""The rungs of one search, and who climbs them: promoting ASHA that knows how many trials are to come."""

from collections.abc import Iterator
from itertools import islice, takewhile

from toprung.analysis.history import History, Trial
from toprung.sweeps.planner import policy
from toprung.sweeps.planner.ranking import Ranking, Rung

# The share of each quota that may be spent before every trial has been seen, so that TPE learns from later epochs.
TPE_PACE = 0.25


class Ladder:
    def __init__(self, history: History, total: int) -> None:
        spec = history.spec
        self._history, self._total = history, total
        self._epochs: int = spec["epochs"]
        # Runners-up finish too, unless the audit or the other compared values will supply them.
        finishers = 1 if spec["seeds"] or spec["compare"] else max(2, total // 16)
        rules = [] if spec["pruning"] == "none" else policy.rules(self._epochs, total, finishers)
        expected = [total, *(rule.quota for rule in rules)]
        self.rungs = {rule.epoch: Rung(rule, count) for rule, count in zip(rules, expected, strict=False)}
        # A sweep that may be cut off cannot put its promotions off.
        self._pace = 1.0 if spec["timeout"] is not None else TPE_PACE if spec["search"] == "tpe" else 0.0
        self._trials: list[Trial] = []
        self._alive = Ranking()
        self._climbing: dict[int, Trial] = {}  # on their way to a rung or to the end

    def add(self, trial: Trial) -> None:
        self._trials.append(trial)
        self.note(trial, since=1)

    def note(self, trial: Trial, since: int | None = None) -> None:
        """Take in a trial's state, and its epochs from `since` on."""
        history, reached = self._history, len(trial.epochs)
        self._climbing.pop(trial.id, None)
        if trial.state in ("diverged", "failed"):
            # Its place at each rung falls to the next in line, so that some trial always finishes.
            self._alive.put(trial.id, None)
            for rung in self.rungs.values():
                rung.remove(trial.id)
            return
        if reached:
            self._alive.put(trial.id, (reached, history.outlook(trial)))
        top = trial.audited_from or reached  # the audit takes no place at the rungs above
        for epoch, rung in self.rungs.items():
            if since and since <= epoch <= top:
                level = policy.level([history.merit(row) for row in trial.epochs[:epoch]])
                level = max(level, history.annealed_merit(trial.epochs[epoch - 1]))
                error = (history.sign > 0) - level  # a loss as it is, or what an accuracy lacks of 1
                rung.arrive(trial.id, error, policy.starts_slowly(trial.config, self._epochs, min(self.rungs)))
        held = trial.state == "pruned" and reached in self.rungs
        if not held and trial.state != "complete" and not trial.audited_from:
            self._climbing[trial.id] = trial
        if top in self.rungs:
            self.rungs[top].hold(trial.id, held and not trial.audited_from)

    def leaders(self, count: int) -> list[Trial]:
        """Those that went furthest, the best first."""
        return [self._history.trials[number] for number in islice(self._alive, count)]

    def _survey(self) -> Iterator[tuple[Rung, bool, int | None]]:
        """Each rung from the bottom, whether all its trials have arrived, and the waiting one that is due, if any."""
        lowest = min((len(trial.epochs) for trial in self._climbing.values()), default=self._epochs)
        full = len(self._trials) >= self._total
        for rung in self.rungs.values():
            full = full and lowest >= rung.epoch
            due = next((first for first in rung.firsts() if self._passes(rung, first, full, rung.passed)), None)
            yield rung, full, due
            full = full and due is None

    def _passes(self, rung: Rung, trial: int, full: bool, passed: int) -> bool:
        if not rung.admits(trial):
            return False
        if full:
            return True
        # Ahead of the full field, only the same top share passes, and never more than the quota's due so far.
        allowed = rung.quota * (1 if len(self._trials) >= self._total else self._pace * len(self._trials) / self._total)
        return passed + 1 <= allowed and rung.rank(trial) + 1 <= rung.quota * min(1, rung.arrived / rung.expected)

    def stops(self, trial: Trial) -> bool:
        """Whether a running trial must wait where it stands."""
        if len(trial.epochs) in self.rungs:
            for rung, full, due in self._survey():
                if rung.epoch == len(trial.epochs):
                    return not self._passes(rung, trial.id, full, rung.passed - 1)
                if due is not None:
                    break
            return True
        return False

    def promotion(self) -> Trial | None:
        """The lowest rung goes first, so that the higher ones decide among all their rivals."""
        return next((self._history.trials[due] for _, _, due in self._survey() if due is not None), None)

    def near_misses(self) -> dict[int, Trial]:
        """The best trial left behind at each rung that has made its last promotion."""
        decided = [rung for rung, full, due in self._survey() if full and due is None]
        return {rung.epoch: self._history.trials[first] for rung in decided for first in islice(rung.waiting(), 1)}

    def spare(self) -> dict[int, int]:
        """How many trials each rung has left behind, or is expected to."""
        return {
            rung.epoch: rung.arrived - rung.passed if full and due is None else rung.expected - rung.quota
            for rung, full, due in self._survey()
        }

    def hopes(self) -> Iterator[tuple[float, int]]:
        """Each waiting trial, after its distance from promotion: below 1 is within the quota."""
        for rung in self.rungs.values():
            scale = rung.expected / rung.quota / max(1, rung.arrived) if rung.quota else 0
            yield from ((rung.rank(trial) * scale, trial) for trial in rung.waiting())

    def spent(self) -> int:
        return sum(trial.audited_from or len(trial.epochs) for trial in self._trials)

    def remaining(self) -> int:
        """The epochs that the search is still expected to train, if it fills its quotas."""
        coming = max(0, self._total - len(self._trials)) * self._after(0)
        coming += sum(self._after(len(trial.epochs)) for trial in self._climbing.values())
        for rung, full, _ in self._survey():
            places = takewhile(rung.admits, rung.waiting())
            coming += (len(list(places)) if full else max(0, rung.quota - rung.passed)) * self._after(rung.epoch)
        return coming

    def _after(self, epoch: int) -> int:
        """The epochs from this one to the next rung, or to the end."""
        return next((end for end in self.rungs if end > epoch), self._epochs) - epoch
