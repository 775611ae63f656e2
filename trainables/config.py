"""One configuration: every parameter that a sweep can vary, with its default and its legal values."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any

from toprung.trainables.optimizers import OPTIMIZERS
from toprung.trainables.schedules import SCHEDULES

Value = str | int | float | bool | None

AUGMENTATIONS = ("flip", "crop", "rotate")
# Each metric with its sign: multiplied by it, more is better.
METRICS = {"val_accuracy": 1, "val_loss": -1, "val_macro_f1": 1}


@dataclass(frozen=True)
class Parameter:
    about: str
    kind: type
    choices: tuple[Value, ...] = ()
    at_least: float | None = None
    above: float | None = None
    below: float | None = None
    of_model: bool = False  # it means something only to a model that takes it


def _parameter(default: Any, about: str, kind: type, **legal: Any) -> Any:
    return field(default=default, metadata={"parameter": Parameter(about, kind, **legal)})


@dataclass(frozen=True)
class Config:
    """None stands for the default of the model or the optimizer."""

    model: str = _parameter("mlp", "a name, timm/NAME or file.py:function", str)
    optimizer: str = _parameter("adam", "the update rule", str, choices=tuple(OPTIMIZERS))
    lr: float | None = _parameter(None, "the peak learning rate", float, above=0)
    batch_size: int = _parameter(128, "images a step", int, at_least=1)
    momentum: float | None = _parameter(None, "for the optimizers that have it", float, at_least=0, below=1)
    weight_decay: float = _parameter(0.0, "on weights, not on biases or norms", float, at_least=0)
    schedule: str = _parameter("constant", "how the rate changes", str, choices=tuple(SCHEDULES))
    warmup: float = _parameter(0.0, "the share of the steps over which the rate climbs", float, at_least=0, below=1)
    lr_floor: float = _parameter(0.0, "the share of lr that the schedule stays above", float, at_least=0, below=1)
    label_smoothing: float = _parameter(0.0, "the share spread over all classes", float, at_least=0, below=1)
    class_weight: str = _parameter("none", "weigh rare classes up", str, choices=("none", "balanced"))
    augment: str = _parameter("none", "none, or any of flip, crop and rotate joined by +", str)
    normalize: str = _parameter(
        "auto", "auto is imagenet if pretrained, else dataset", str, choices=("auto", "dataset", "imagenet", "none")
    )
    rgb: bool = _parameter(False, "repeat grey images to three channels", bool)
    freeze: str = _parameter("none", "backbone trains the last layer alone", str, choices=("none", "backbone"))
    dropout: float | None = _parameter(None, "the share of units dropped", float, at_least=0, below=1, of_model=True)
    batch_norm: bool | None = _parameter(None, "batch norm after each hidden layer", bool, of_model=True)
    pretrained: bool | None = _parameter(None, "start from ImageNet weights", bool, of_model=True)
    stem: str | None = _parameter(
        None, "a ResNet's first layers; auto is small up to 64 pixels", str,
        choices=("auto", "small", "standard"), of_model=True,
    )  # fmt: skip
    own: Mapping[str, Value] = field(default_factory=dict)  # the knobs of a user's model

    @classmethod
    def of(cls, values: Mapping[str, Any]) -> "Config":
        """From the flat mapping that the journal holds."""
        own = {name: value for name, value in values.items() if name not in PARAMETERS}
        return cls(**{name: value for name, value in values.items() if name in PARAMETERS}, own=own)

    @property
    def peak_lr(self) -> float:
        return OPTIMIZERS[self.optimizer].lr if self.lr is None else self.lr


PARAMETERS: dict[str, Parameter] = {f.name: f.metadata["parameter"] for f in fields(Config) if f.metadata}


def steps_per_epoch(images: int, batch_size: int) -> int:
    """A last batch of one joins the batch before it, since batch norm cannot train on it."""
    whole, rest = divmod(images, batch_size)
    return max(1, whole + (rest > 1))
