"""What a driver sends to a slot and what comes back. None of it needs torch."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

from toprung.trainables.config import Value
from toprung.trainables.data.types import Prepared
from toprung.trainables.files import Files


@dataclass(frozen=True)
class Settings:
    """With a configuration, a seed and the data, all that decides a trial's result."""

    epochs: int
    precision: str = "fp32"
    threads: int = 1
    keep: str = "last"
    metric: str = "val_accuracy"


@dataclass(frozen=True)
class Workload:
    """What all the trials of a sweep share. Its paths are the driver's, to be reached through `files`."""

    settings: Settings
    data: Prepared
    checkpoints: Path
    files: Files = field(default_factory=Files)
    code: Path | None = None  # the copy of the user's model files
    functions: Mapping[str, Callable[..., Any]] = field(default_factory=dict)
    weights: Mapping[str, Path] = field(default_factory=dict)

    def in_precision(self, precision: str) -> "Workload":
        return replace(self, settings=replace(self.settings, precision=precision))


def checkpoint_name(trial: int, epoch: int) -> str:
    return f"{trial}-{epoch}.safetensors"


def examples_name(trial: int) -> str:
    return f"{trial}-examples.npz"


@dataclass(frozen=True)
class Assignment:
    trial: int
    config: dict[str, Value]
    seed: int
    task: Literal["train", "test"] = "train"
    start: int = 0  # the epoch of its checkpoint
    stops: tuple[int, ...] = ()  # the epochs after which it saves and asks whether to go on
    rungs: tuple[int, ...] = ()  # those of them at which it is ranked against other trials
    patience: float = 600.0  # seconds without a report after which it counts as hung
    precision: str = "fp32"  # chosen after the slots have started, so their workload cannot say it


@dataclass
class Report:
    rows: list[dict[str, Any]] = field(default_factory=list)  # the fields of `epoch` events
    saved: int | None = None  # the epoch of a checkpoint that is now on the driver's disk
    test: dict[str, Any] | None = None  # the fields of a `test` event
    error: str | None = None
    fault: Literal["memory", "disk"] | None = None  # what the error ran out of
    notice: str | None = None


@dataclass(frozen=True)
class Measure:
    """What a few steps of a configuration showed."""

    epoch_seconds: dict[str, float] = field(default_factory=dict)  # by precision
    checkpoint_bytes: int = 0
    gpu_bytes: int | None = None
    knobs: frozenset[str] | None = None  # what a user's function takes
    error: str | None = None
