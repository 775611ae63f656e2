"""The models: their names and the knobs each takes. Building one is in `build`, which needs torch."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from toprung.trainables import usercode

TIMM = "timm/"
SHAPE_ARGUMENTS = frozenset({"in_channels", "image_size", "num_classes"})


@dataclass(frozen=True)
class Model:
    about: str
    knobs: Mapping[str, Any]  # each with its default
    weights: str | None = None  # its ImageNet weights, as timm names them


_TIMM_KNOBS = {"dropout": 0.0, "pretrained": False}
_RESNET_KNOBS = {**_TIMM_KNOBS, "stem": "auto"}

MODELS = {
    "logreg": Model("one linear layer", {}),
    "mlp": Model("256 and 128 units", {"dropout": 0.0, "batch_norm": False}),
    "small_cnn": Model("two convolutions, then 128 units", {"dropout": 0.3, "batch_norm": True}),
    "cnn3": Model("three convolutions, then 256 units", {"dropout": 0.4, "batch_norm": True}),
    "resnet18": Model("ResNet-18", _RESNET_KNOBS, "resnet18.tv_in1k"),
    "resnet50": Model("ResNet-50", _RESNET_KNOBS, "resnet50.tv_in1k"),
}


def knobs(model: str | Callable[..., Any]) -> frozenset[str] | None:
    """The parameters that a model takes, without running any file; None where only running it can tell."""
    if callable(model):
        named = inspect.signature(model).parameters.values()
        return frozenset(p.name for p in named if p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL)) - SHAPE_ARGUMENTS
    if source := usercode.reference(model):
        declared = usercode.declared(source)
        return None if declared is None else declared - SHAPE_ARGUMENTS
    return frozenset(_TIMM_KNOBS if model.startswith(TIMM) else MODELS[model].knobs)
