"""What a journal's events add up to. The planner and every report read a sweep through this."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from toprung.analysis.journal import Event
from toprung.analysis.space import Domain, label, read_space
from toprung.trainables.config import METRICS, Value
from toprung.trainables.data.types import DataInfo

Stage = Literal["search", "confirm", "baseline"]
State = Literal["running", "pruned", "complete", "diverged", "failed"]


@dataclass
class Trial:
    id: int
    stage: Stage
    config: dict[str, Value]
    seed: int
    group: str | None = None  # the label of its compared value
    finalist: int | None = None  # for a confirm trial, the search trial whose configuration it repeats
    state: State = "running"
    # The newest `epoch` event of each epoch, in order.
    epochs: list[Event] = field(default_factory=list)
    audited_from: int | None = None  # the epoch at which it had been pruned, if the audit continued it
    retries: int = 0
    fruitless: int = 0  # retries since its last new epoch
    parameters: int | None = None
    error: str | None = None
    ended: float | None = None  # on the sweep's clock
    test: Event | None = None

    @property
    def seconds(self) -> float:
        return float(sum(row["seconds"] for row in self.epochs))


class History:
    def __init__(self, events: Iterable[Event] = ()) -> None:
        self.spec: dict[str, Any] = {}  # as in spec.yaml
        self.space: dict[str, Domain] = {}
        self.header: Event = {}  # the `sweep` event
        self.starts: list[Event] = []  # one for each time that a driver took the sweep up
        self.trials: list[Trial] = []  # a trial's id is its index
        self.stopped: str | None = None  # why the last driver stopped; None while it runs, or if it was killed
        self.clock = 0.0  # seconds for which drivers have run
        for event in events:
            self.apply(event)

    def apply(self, event: Event) -> None:
        self.clock = event.get("clock", self.clock)
        match event["event"]:
            case "sweep":
                self.header, self.spec = event, dict(event["spec"])
                self.space = read_space(self.spec["space"])
            case "start":
                self.starts.append(event)
                self.spec.update(event.get("changes", {}))
                self.stopped = None
            case "change":
                self.spec.update(event["changes"])
            case "stop":
                self.stopped = event["reason"]
            case "trial":
                compare, config = self.spec.get("compare"), event["config"]
                group = label(config[compare]) if compare and event["stage"] != "baseline" else None
                trial = Trial(event["trial"], event["stage"], config, event["seed"], group, event.get("finalist"))
                self.trials.append(trial)
            case _:
                self._advance(self.trials[event["trial"]], event)

    def _advance(self, trial: Trial, event: Event) -> None:
        match event["event"]:
            case "epoch":
                trial.fruitless *= event["epoch"] <= len(trial.epochs)
                trial.epochs[event["epoch"] - 1 : event["epoch"]] = [event]
                trial.parameters = event.get("parameters", trial.parameters)
            case "continue":
                trial.state, trial.ended = "running", None
                trial.retries += event["reason"] == "retry"
                trial.fruitless += event["reason"] == "retry"
                if event["reason"] == "audit":
                    trial.audited_from = len(trial.epochs)
            case "end":
                trial.state, trial.error, trial.ended = event["state"], event.get("error"), self.clock
            case "test":
                trial.test = event

    @property
    def data(self) -> DataInfo:
        return DataInfo(**self.header["data"])

    @property
    def metric(self) -> str:
        return str(self.spec["metric"])

    @property
    def sign(self) -> int:
        return METRICS[self.metric]

    def merit(self, row: Mapping[str, Any]) -> float:
        """An epoch's metric, signed so that more is better; minus infinity where it was not finite."""
        value = row[self.metric]
        return float("-inf") if value is None else self.sign * float(value)

    def kept(self, trial: Trial, epochs: int | None = None) -> Event:
        """The epoch that gives a trial its score and its weights, among its first `epochs`."""
        rows = trial.epochs[:epochs]
        return max(rows, key=self.merit) if self.spec["keep"] == "best" else rows[-1]

    def outlook(self, trial: Trial, epochs: int | None = None) -> float:
        """A trial's merit after its first `epochs`, with what it stands to gain there as its rate falls."""
        return max(self.merit(self.kept(trial, epochs)), self.annealed_merit(trial.epochs[:epochs][-1]))

    def annealed_merit(self, row: Mapping[str, Any]) -> float:
        """Minus infinity for an epoch that has no such estimate."""
        return self.merit({self.metric: row.get("annealed")})
