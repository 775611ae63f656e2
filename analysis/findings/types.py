"""What a sweep shows beyond its verdict. Scores are in the sweep's metric; text is plain, to be escaped where shown."""

from dataclasses import dataclass, field
from typing import Literal


@dataclass(frozen=True)
class Budget:
    """A step curve: the best finished score of one compared value, against what its search had spent."""

    group: str | None
    trials: tuple[int, ...]
    epochs: tuple[int, ...]
    seconds: tuple[float, ...]  # of training
    scores: tuple[float, ...]


@dataclass(frozen=True)
class Pace:
    """How soon the best configuration with one value of a parameter reached a score."""

    parameter: str  # the compared one, or batch_size
    value: str
    target: float  # the same for each value of the parameter
    trial: int
    updates_per_epoch: int
    seconds_per_epoch: float
    epochs: int | None  # None if it never did
    seconds: float | None


@dataclass(frozen=True)
class Binding:
    """A range whose best values crowd an edge."""

    parameter: str
    case: str | None  # the value under which it binds, such as "sgd"
    edge: Literal["low", "high"]
    bound: float
    wider: tuple[float, float]
    text: str
    command: str  # the same sweep with every range that binds widened


@dataclass(frozen=True)
class RateSpan:
    """The learning rates that did about as well as an optimizer's best."""

    optimizer: str
    best: float
    low: float
    high: float
    diverges_from: float | None
    text: str


@dataclass(frozen=True)
class Audited:
    trial: int
    group: str | None
    pruned_at: int
    pruned_score: float | None
    final_score: float | None  # None unless it finished
    won: bool  # it beat every trial that pruning had let through, among those of its compared value


@dataclass(frozen=True)
class Agreement:
    """Spearman's correlation between the ranking at a rung and the final one."""

    epoch: int
    trials: int
    correlation: float


@dataclass(frozen=True)
class Audit:
    trials: tuple[Audited, ...]
    agreement: tuple[Agreement, ...]
    text: str


Label = Literal["converged", "still improving", "underfitting", "overfitting", "unstable"]


@dataclass(frozen=True)
class Diagnosis:
    trial: int
    label: Label
    evidence: str
    advice: str


@dataclass(frozen=True)
class Importance:
    shares: dict[str, float]  # largest first; they sum to 1
    epoch: int  # whose scores they explain
    trials: int
    text: str


@dataclass(frozen=True)
class Shrinkage:
    """What the winner's weight decay did."""

    factor: float | None  # what it alone would leave of a weight; None where the optimizer rescales it
    negligible: bool
    text: str


@dataclass(frozen=True)
class Cost:
    seconds: float  # on the wall
    training_seconds: float  # summed over trials
    trials: int  # in the search
    epochs: dict[str, int]  # by search, audit, confirm and baseline
    saved_epochs: int  # that pruned trials did not train
    saved_seconds: float  # at those trials' own pace
    text: str


@dataclass(frozen=True)
class Action:
    text: str
    command: str | None = None


@dataclass(frozen=True)
class Findings:
    """What does not apply is empty or None."""

    cost: Cost
    budgets: tuple[Budget, ...] = ()
    paces: tuple[Pace, ...] = ()
    bindings: tuple[Binding, ...] = ()
    rate_spans: tuple[RateSpan, ...] = ()
    audit: Audit | None = None
    diagnoses: dict[int, Diagnosis] = field(default_factory=dict)  # of each finished trial, by id
    importance: Importance | None = None
    shrinkage: Shrinkage | None = None
    actions: tuple[Action, ...] = ()  # everything to act on, most pressing first
