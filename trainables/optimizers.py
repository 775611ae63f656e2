"""The optimizers: the knobs each takes and where its learning rate is searched. `updates` runs them."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Optimizer:
    about: str
    rule: str  # a key of `updates.RULES`, or a class of `timm.optim`
    lr: float  # for a single run that names none
    lr_range: tuple[float, float]
    momentum: float | None = None  # its default; None where it takes none
    nesterov: bool = False
    decoupled: bool = False  # weight decay shrinks the weights directly, not through the gradient


OPTIMIZERS = {
    "sgd": Optimizer("plain gradient descent", "sgd", 0.1, (1e-2, 1.0)),
    "momentum": Optimizer("SGD with momentum", "sgd", 1e-2, (3e-3, 0.3), momentum=0.9),
    "nesterov": Optimizer("SGD with Nesterov momentum", "sgd", 1e-2, (3e-3, 0.3), momentum=0.9, nesterov=True),
    "adagrad": Optimizer("AdaGrad", "adagrad", 1e-2, (3e-3, 0.3)),
    "rmsprop": Optimizer("RMSProp", "rmsprop", 1e-3, (1e-4, 1e-2), momentum=0.0),
    "adam": Optimizer("Adam", "adam", 1e-3, (2e-4, 2e-2)),
    "adamw": Optimizer("Adam with decoupled weight decay", "adam", 1e-3, (2e-4, 2e-2), decoupled=True),
    "lion": Optimizer("Lion, from timm", "Lion", 1e-4, (2e-5, 2e-3), decoupled=True),
    "muon": Optimizer("Muon, from timm", "Muon", 2e-3, (2e-4, 2e-2), momentum=0.95, decoupled=True),
}
