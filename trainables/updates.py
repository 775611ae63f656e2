"""Weight updates, through torch's fused functional optimizers.

The optimizer classes cost a small model more than its arithmetic does, and import the compiler as they start.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Protocol, cast

import torch
from torch import Tensor
from torch.optim.adagrad import adagrad
from torch.optim.adam import adam
from torch.optim.rmsprop import rmsprop
from torch.optim.sgd import sgd

from toprung.trainables.config import Config
from toprung.trainables.optimizers import OPTIMIZERS, Optimizer

Rate = float | Tensor  # a tensor inside a CUDA graph


class Update(Protocol):
    def __call__(self, lr: Rate) -> None:
        """Step every parameter that has a gradient."""

    def state(self) -> dict[str, Tensor]: ...

    def load(self, state: Mapping[str, Tensor]) -> None: ...


@dataclass
class _Group:
    """Parameters with the same weight decay, and the state of each."""

    weights: list[Tensor]
    first: list[Tensor]  # the running gradient
    second: list[Tensor]  # the running square
    steps: list[Tensor]
    decay: float
    momentum: float
    kind: Optimizer

    def only(self, used: list[bool]) -> "_Group":
        lists = (self.weights, self.first, self.second, self.steps)
        weights, first, second, steps = ([t for t, keep in zip(ts, used, strict=False) if keep] for ts in lists)
        return _Group(weights, first, second, steps, self.decay, self.momentum, self.kind)


def _sgd(g: _Group, grads: list[Tensor], lr: Rate) -> None:
    buffers: list[Any] = g.first or [None] * len(grads)
    sgd(g.weights, grads, buffers, fused=True, lr=lr, weight_decay=g.decay, momentum=g.momentum,
        nesterov=g.kind.nesterov, dampening=0, maximize=False)  # fmt: skip


def _adagrad(g: _Group, grads: list[Tensor], lr: Rate) -> None:
    adagrad(g.weights, grads, g.second, g.steps, fused=not grads[0].is_mps,
            lr=lr, weight_decay=g.decay, lr_decay=0, eps=1e-10, maximize=False)  # fmt: skip


def _adam(g: _Group, grads: list[Tensor], lr: Rate, betas: tuple[float, float] = (0.9, 0.999)) -> None:
    adam(g.weights, grads, g.first, g.second, [], g.steps, fused=True, lr=lr, weight_decay=g.decay, beta1=betas[0],
         beta2=betas[1], decoupled_weight_decay=g.kind.decoupled, eps=1e-8, amsgrad=False, maximize=False)  # fmt: skip


def _rmsprop(g: _Group, grads: list[Tensor], lr: Rate) -> None:
    if not g.momentum:
        # RMSProp has no fused kernel, but it is Adam with no first moment, once bias correction has worn off.
        return _adam(g, grads, lr, betas=(0.0, 0.99))
    rmsprop(g.weights, grads, g.second, [], g.first, g.steps, capturable=isinstance(lr, Tensor), lr=lr,
            weight_decay=g.decay, momentum=g.momentum, alpha=0.99, eps=1e-8, centered=False)  # fmt: skip


RULES: dict[str, Callable[[_Group, list[Tensor], Rate], None]] = {
    "sgd": _sgd,
    "adagrad": _adagrad,
    "rmsprop": _rmsprop,
    "adam": _adam,
}
_WORN_OFF = 1e4


class _Fused:
    def __init__(self, groups: list[tuple[list[Tensor], float]], kind: Optimizer, momentum: float) -> None:
        def zeros(weights: list[Tensor], needed: bool) -> list[Tensor]:
            return [torch.zeros_like(weight) for weight in weights if needed]

        start = _WORN_OFF if kind.rule == "rmsprop" else 0.0
        self._rule = RULES[kind.rule]
        self._groups = [
            _Group(
                weights,
                first=zeros(weights, bool(momentum) or kind.rule in ("adam", "rmsprop")),
                second=zeros(weights, kind.rule != "sgd"),
                steps=[torch.tensor(start, device=weight.device) for weight in weights],
                decay=decay,
                momentum=momentum,
                kind=kind,
            )
            for weights, decay in groups
        ]

    def __call__(self, lr: Rate) -> None:
        for group in self._groups:
            grads = [weight.grad for weight in group.weights]
            present = [grad for grad in grads if grad is not None]
            if len(present) == len(grads):
                self._rule(group, present, lr)
            elif present:
                self._rule(group.only([grad is not None for grad in grads]), present, lr)

    def state(self) -> dict[str, Tensor]:
        return {
            f"{number}.{name}.{index}": tensor
            for number, group in enumerate(self._groups)
            for name in ("first", "second", "steps")
            for index, tensor in enumerate(getattr(group, name))
        }

    def load(self, state: Mapping[str, Tensor]) -> None:
        for key, tensor in self.state().items():
            tensor.copy_(state[key])


class _Timm:
    def __init__(self, groups: list[tuple[list[Tensor], float]], kind: Optimizer, momentum: float) -> None:
        import timm.optim

        knobs = {} if kind.momentum is None else {"momentum": momentum}
        listed = [{"params": weights, "weight_decay": decay} for weights, decay in groups]
        self._optimizer: torch.optim.Optimizer = getattr(timm.optim, kind.rule)(listed, lr=kind.lr, **knobs)
        self._weights = [weight for weights, _ in groups for weight in weights]

    def __call__(self, lr: Rate) -> None:
        for group in self._optimizer.param_groups:
            group["lr"] = lr
        self._optimizer.step()

    def state(self) -> dict[str, Tensor]:
        return {
            f"{index}.{name}": torch.as_tensor(value)
            for index, weight in enumerate(self._weights)
            for name, value in self._optimizer.state.get(weight, {}).items()
        }

    def load(self, state: Mapping[str, Tensor]) -> None:
        for key, saved in state.items():
            index, name = key.split(".")
            weight = self._weights[int(index)]
            value: Tensor | bool
            if saved.dtype == torch.bool:
                value = bool(saved)
            else:
                value = torch.empty_like(weight).copy_(saved) if saved.shape == weight.shape else saved.clone()
            self._optimizer.state[weight][name] = value


def build_update(model: torch.nn.Module, config: Config) -> Update:
    kind = OPTIMIZERS[config.optimizer]
    momentum = 0.0 if kind.momentum is None else kind.momentum if config.momentum is None else config.momentum
    by_decay: dict[float, list[Tensor]] = {}
    for weight in model.parameters():
        if weight.requires_grad:
            by_decay.setdefault(config.weight_decay if weight.ndim > 1 else 0.0, []).append(cast(Tensor, weight))
    groups = [(weights, decay) for decay, weights in by_decay.items()]
    return _Fused(groups, kind, momentum) if kind.rule in RULES else _Timm(groups, kind, momentum)
