"""The optimizers: the knobs each takes, where its learning rate is searched, and how it is built."""

import importlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import torch


@dataclass(frozen=True)
class Optimizer:
    about: str
    path: str
    lr: float  # for a single run that names none
    lr_range: tuple[float, float]
    momentum: float | None = None  # its default; None where it takes none
    decoupled: bool = False  # weight decay shrinks the weights directly, not through the gradient
    fused: bool = True
    options: Mapping[str, Any] = field(default_factory=dict)


OPTIMIZERS = {
    "sgd": Optimizer("plain gradient descent", "torch.optim.SGD", 0.1, (1e-2, 1.0)),
    "momentum": Optimizer("SGD with momentum", "torch.optim.SGD", 1e-2, (3e-3, 0.3), momentum=0.9),
    "nesterov": Optimizer(
        "SGD with Nesterov momentum", "torch.optim.SGD", 1e-2, (3e-3, 0.3), momentum=0.9, options={"nesterov": True}
    ),
    "adagrad": Optimizer("AdaGrad", "torch.optim.Adagrad", 1e-2, (3e-3, 0.3)),
    "rmsprop": Optimizer("RMSProp", "torch.optim.RMSprop", 1e-3, (1e-4, 1e-2), momentum=0.0, fused=False),
    "adam": Optimizer("Adam", "torch.optim.Adam", 1e-3, (2e-4, 2e-2)),
    "adamw": Optimizer("Adam with decoupled weight decay", "torch.optim.AdamW", 1e-3, (2e-4, 2e-2), decoupled=True),
    "lion": Optimizer("Lion, from timm", "timm.optim.Lion", 1e-4, (2e-5, 2e-3), decoupled=True, fused=False),
    "muon": Optimizer(
        "Muon, from timm", "timm.optim.Muon", 1e-2, (3e-4, 5e-2), momentum=0.95, decoupled=True, fused=False
    ),
}


def optimizer_class(name: str) -> "type[torch.optim.Optimizer]":
    module, _, attribute = OPTIMIZERS[name].path.rpartition(".")
    found: type[torch.optim.Optimizer] = getattr(importlib.import_module(module), attribute)
    return found
