"""What a free slot runs next, and whether a trial goes on after an epoch."""

from collections import Counter, deque
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

from toprung.analysis import verdict
from toprung.analysis.confirmation import TOP
from toprung.analysis.history import History, Stage, State, Trial
from toprung.analysis.journal import Event
from toprung.analysis.space import Choice, label
from toprung.sweeps.planner.audit import Place, audits_owed
from toprung.sweeps.planner.ladder import Ladder
from toprung.sweeps.planner.points import Values
from toprung.sweeps.planner.search import LEADERS, Search

RETRIES = 3
_SEED_STRIDE = 1000


@dataclass(frozen=True)
class Order:
    trial: int
    task: Literal["train", "test"]
    stops: tuple[int, ...] = ()  # the epochs after which the trial may be stopped
    rungs: tuple[int, ...] = ()  # the epochs at which it is ranked


@dataclass(frozen=True)
class _Group:
    search: Search
    ladder: Ladder


def _groups(history: History) -> dict[str | None, _Group]:
    """A search with its own rungs for each compared value, or one for the whole sweep."""
    space, compare = history.space, history.spec["compare"]
    spaces: dict[str | None, Any] = {None: space}
    if compare and isinstance(domain := space[compare], Choice):
        spaces = {label(value): space | {compare: Choice((value,))} for value in domain.values}
    each, extra = divmod(history.spec["trials"], len(spaces))
    searches = {name: Search(history, own, each + (i < extra)) for i, (name, own) in enumerate(spaces.items())}
    return {name: _Group(search, Ladder(history, search.total)) for name, search in searches.items()}


class Planner:
    """Build it after the driver's `start` event. `record` must apply each event to `history`."""

    def __init__(self, history: History, record: Callable[[Event], None]) -> None:
        self._history, self._record = history, record
        self._spec = history.spec
        self._groups = _groups(history)
        self._queue: deque[Trial] = deque()  # running by the journal, but in no slot
        self._running: dict[int, Trial] = {}
        self._cut: dict[int, Trial] = {}  # stopped by the timeout, not by a rung
        self._audited: dict[int, Trial] = {}
        self._confirms: dict[tuple[int | None, int], Trial] = {}  # by finalist and seed
        self._baselines: dict[int, Trial] = {}  # by seed
        self._testing: set[int] = set()
        self._lost_tests: list[int] = []
        self._idle = False  # nothing can be started until something happens
        for trial in history.trials:
            self._admit(trial)
        for trial in list(self._running.values()):
            # The driver may have died between an epoch and the decision that follows it.
            if self._settle(trial, judged=False):
                self._queue.append(trial)

    def next(self) -> Order | None:
        """Work for a free slot, or None if there is none just now."""
        start = None if self._idle else next(self._options(), None)
        self._idle = start is None
        return start() if start else None

    def epoch(self, trial: int, row: Mapping[str, Any]) -> bool:
        """Record an epoch, and say whether the trial goes on."""
        if (running := self._running.get(trial)) is None:
            return False
        repeated = row["epoch"] <= len(running.epochs)
        self._emit(running, "epoch", **row)
        if _diverged(row):
            self._emit(running, "end", state="diverged", error=None)
            return False
        return repeated or self._settle(running, judged=False)

    def fail(self, trial: int, error: str, retry: bool) -> None:
        """An order came to nothing. `retry` says that the worker was lost, through no fault of the trial."""
        if trial in self._testing:
            if retry and self._lost_tests.count(trial) < RETRIES:
                self._lost_tests.append(trial)
                self._testing.remove(trial)
                self._idle = False
            else:
                self.tested(trial, {"split": "test" if self._history.data.sizes["test"] else "val", "error": error})
        elif running := self._running.get(trial):
            if not retry or running.fruitless >= RETRIES:
                self._emit(running, "end", state="failed", error=error)
            elif self._settle(running, judged=True):
                self._emit(running, "continue", reason="retry")
                self._queue.append(running)

    def tested(self, trial: int, fields: Mapping[str, Any]) -> None:
        self._emit(self._history.trials[trial], "test", **fields)
        self._testing.discard(trial)

    @property
    def done(self) -> bool:
        return not self._running and not self._testing and next(self._options(), None) is None

    @property
    def timed_out(self) -> bool:
        return self._spec["timeout"] is not None and self._history.clock >= self._spec["timeout"]

    def remaining(self) -> float:
        """The epochs that all stages are still expected to train."""
        spec, epochs = self._spec, self._spec["epochs"]
        if self.timed_out:
            hope = self._last_hope()
            return float(epochs - len(hope.epochs) if hope else 0)
        search = sum(group.ladder.remaining() for group in self._groups.values())
        unpruned = [trial for trial in (*self._running.values(), *self._cut.values()) if not self._climbs(trial)]
        coming = search + sum(epochs - len(trial.epochs) for trial in unpruned)
        coming += epochs * len(self._baseline_seeds())
        owed = self._audits_owed()
        if search or any(self._audits()) or any(trial.stage == "search" for trial in unpruned):
            coming += sum(count * (epochs - rung) for (_, rung), count in owed.items())
            finalists = min(len(self._groups) if spec["compare"] else TOP, spec["trials"])
            return float(coming + epochs * spec["seeds"] * finalists)
        return float(coming + epochs * len(list(self._confirmations())))

    def checkpoints(self) -> tuple[set[int], list[int]]:
        """The trials whose checkpoints must stay, and those worth keeping, the most wanted first."""
        finalists = verdict.finalists(self._history)
        needed = {*self._running, *(trial.id for trial in self._runs(finalists) if trial.test is None)}
        # Whichever finalist is recommended, now or after more trials, its first fresh seed supplies the weights.
        needed |= {
            trial.id for trial in self._runs(finalists) if trial.finalist is not None and trial.seed == self._seed(1)
        }
        standing = [verdict.best(self._history)] if self.done else finalists
        needed |= {trial.id for trial in standing if trial}
        hopes = sorted(hope for group in self._groups.values() for hope in group.ladder.hopes())
        wanted = (*self._cut, *(trial.id for trial in finalists), *(trial for _, trial in hopes))
        return needed, [trial for trial in wanted if trial not in needed]

    def _emit(self, subject: Trial, kind: str, /, **fields: Any) -> None:
        self._record({"event": kind, "trial": subject.id, **fields})
        if subject.stage == "search":
            self._groups[subject.group].ladder.note(subject, since=fields.get("epoch"))
        self._index(subject)

    def _admit(self, trial: Trial) -> None:
        if trial.stage == "search":
            self._groups[trial.group].search.add(trial)
            self._groups[trial.group].ladder.add(trial)
        elif trial.stage == "confirm":
            self._confirms[trial.finalist, trial.seed] = trial
        else:
            self._baselines[trial.seed] = trial
        self._index(trial)

    def _index(self, trial: Trial) -> None:
        self._idle = False
        if trial.audited_from is not None:
            self._audited[trial.id] = trial
        cut = trial.state == "pruned" and len(trial.epochs) not in self._rungs(trial)
        for index, member in ((self._running, trial.state == "running"), (self._cut, cut)):
            if member:
                index[trial.id] = trial
            else:
                index.pop(trial.id, None)

    def _climbs(self, trial: Trial) -> bool:
        return trial.stage == "search" and trial.audited_from is None

    def _rungs(self, trial: Trial) -> Collection[int]:
        return self._groups[trial.group].ladder.rungs if self._climbs(trial) else ()

    def _settle(self, trial: Trial, judged: bool) -> bool:
        """End a running trial if it should not go on from where it stands. `judged`: its rung has let it pass."""
        state: State
        if trial.epochs and _diverged(trial.epochs[-1]):
            state = "diverged"
        elif len(trial.epochs) >= self._spec["epochs"]:
            state = "complete"
        elif self.timed_out:
            if trial is self._last_hope():
                return True
            state = "pruned"
        elif not judged and self._climbs(trial) and self._groups[trial.group].ladder.stops(trial):
            state = "pruned"
        else:
            return True
        self._emit(trial, "end", state=state, error=None)
        return False

    def _last_hope(self) -> Trial | None:
        """While no search trial is complete, the one that must finish although time is up."""
        history = self._history
        leaders = [trial for group in self._groups.values() for trial in group.ladder.leaders(1)]
        if not leaders:
            return next((t for t in (*self._running.values(), *self._cut.values()) if t.stage == "search"), None)
        leader = max(leaders, key=lambda trial: (len(trial.epochs), history.outlook(trial)))
        return None if leader.state == "complete" else leader

    def _options(self) -> Iterator[Callable[[], Order]]:
        """What could start now, the most urgent first. Nothing is recorded until an option is called."""
        if self._queue:
            yield lambda: self._order(self._queue.popleft())
        yield from self._winding_up() if self.timed_out else self._training()
        if not self._running:
            for trial in (verdict.best(self._history), *self._runs(verdict.finalists(self._history))):
                if trial and trial.test is None and trial.id not in self._testing:
                    yield partial(self._test, trial)

    def _winding_up(self) -> Iterator[Callable[[], Order]]:
        if hope := self._last_hope():
            if hope.state == "pruned":
                yield partial(self._continue, hope, "promote")
        elif not any(group.ladder.leaders(1) for group in self._groups.values()):
            yield from self._proposals()

    def _training(self) -> Iterator[Callable[[], Order]]:
        spec = self._spec
        for trial in self._cut.values():
            yield partial(self._continue, trial, "promote")
        baselines = [partial(self._begin, "baseline", spec["baseline"], seed) for seed in self._baseline_seeds()]
        if not self._baselines:
            yield from baselines[:1]
        for group in self._groups.values():
            if promoted := group.ladder.promotion():
                yield partial(self._continue, promoted, "promote")
        yield from self._proposals()
        yield from self._audits()
        yield from baselines
        yield from self._confirmations()

    def _baseline_seeds(self) -> list[int]:
        """Those still to start. They are the finalists' own, so that the margin over the baseline is paired."""
        seeds = [self._seed(number) for number in range(1, max(1, self._spec["seeds"]) + 1)]
        return [seed for seed in seeds if self._spec["baseline"] is not None and seed not in self._baselines]

    def _proposals(self) -> Iterator[Callable[[], Order]]:
        for group in sorted(self._groups.values(), key=lambda group: len(group.search.trials)):
            if len(group.search.trials) < group.search.total:
                yield partial(self._propose, group)

    def _audits_owed(self) -> Counter[Place]:
        if not self._spec["seeds"]:
            return Counter()
        ladders = {name: group.ladder for name, group in self._groups.items()}
        return audits_owed(ladders, self._audited.values(), self._spec["epochs"])

    def _audits(self) -> Iterator[Callable[[], Order]]:
        # The longest first, so that slots fall idle together.
        for name, rung in sorted(self._audits_owed(), key=lambda place: place[1]):
            if trial := self._groups[name].ladder.near_misses().get(rung):
                yield partial(self._continue, trial, "audit")

    def _seed(self, number: int) -> int:
        return int(self._spec["seed"] + _SEED_STRIDE * number)

    def _confirmations(self) -> Iterator[Callable[[], Order]]:
        """Round by round, the leader first. A free slot runs ahead into the next round rather than wait."""
        searching = {trial.group for trial in self._running.values() if trial.stage == "search"}
        if self._spec["seeds"] and len(searching) < len(self._groups):
            contenders = [trial for trial in verdict.contenders(self._history) if trial.group not in searching]
            for seed in map(self._seed, range(1, self._spec["seeds"] + 1)):
                for finalist in contenders:
                    if (finalist.id, seed) not in self._confirms:
                        yield partial(self._begin, "confirm", finalist.config, seed, finalist.id)

    def _runs(self, finalists: list[Trial]) -> list[Trial]:
        """The finalists' finished runs on fresh seeds, and the baseline's."""
        numbers = {trial.id for trial in finalists}
        runs = (*(trial for trial in self._confirms.values() if trial.finalist in numbers), *self._baselines.values())
        return [trial for trial in runs if trial.state == "complete"]

    def _propose(self, group: _Group) -> Order:
        config = group.search.propose(group.ladder.leaders(LEADERS))
        # Trials share the sweep's seed, so that luck cancels.
        return self._begin("search", config, self._spec["seed"])

    def _begin(self, stage: Stage, config: Values, seed: int, finalist: int | None = None) -> Order:
        number = len(self._history.trials)
        fields = {"trial": number, "stage": stage, "config": dict(config), "seed": seed, "finalist": finalist}
        self._record({"event": "trial", **fields})
        self._admit(self._history.trials[number])
        return self._order(self._history.trials[number])

    def _continue(self, trial: Trial, reason: str) -> Order:
        self._emit(trial, "continue", reason=reason)
        return self._order(trial)

    def _order(self, trial: Trial) -> Order:
        rungs = tuple(self._rungs(trial))
        # Time can run out after any epoch.
        stops = rungs if self._spec["timeout"] is None else range(1, self._spec["epochs"])
        return Order(trial.id, "train", tuple(epoch for epoch in stops if epoch > len(trial.epochs)), rungs)

    def _test(self, trial: Trial) -> Order:
        self._testing.add(trial.id)
        return Order(trial.id, "test")


def _diverged(row: Mapping[str, Any]) -> bool:
    return row["train_loss"] is None or row["val_loss"] is None
