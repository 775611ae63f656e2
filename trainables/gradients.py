"""The gradient of the loss on one batch: by autograd for any model, and by hand for a stack of linear layers."""

import re
from collections.abc import Callable
from typing import cast

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from toprung.trainables.randomness import BitDropout

# Sets `.grad` of the model's parameters from images and labels, and returns the logits.
Gradient = Callable[[Tensor, Tensor], Tensor]

MAX_DENSE_CLASSES = 1000  # its table of targets is square
_HOOKS = ("_forward_hooks", "_forward_pre_hooks", "_backward_hooks", "_backward_pre_hooks")
_relu_backward = torch.ops.aten.threshold_backward.default


def autocast(device: torch.device, dtype: torch.dtype) -> torch.autocast:
    # A CUDA graph cannot hold autocast's cache, which saves nothing when each weight is used once.
    return torch.autocast(device.type, torch.bfloat16, enabled=dtype == torch.bfloat16, cache_enabled=False)


class Autograd:
    def __init__(self, model: nn.Module, dtype: torch.dtype, smoothing: float, class_weights: Tensor | None) -> None:
        self._model, self._dtype, self._smoothing, self._class_weights = model, dtype, smoothing, class_weights
        self._weights = list(model.parameters())

    def __call__(self, images: Tensor, labels: Tensor) -> Tensor:
        for weight in self._weights:
            weight.grad = None
        with torch.enable_grad():
            with autocast(images.device, self._dtype):
                logits: Tensor = self._model(images)
            loss = F.cross_entropy(logits.float(), labels, self._class_weights, label_smoothing=self._smoothing)
            loss.backward()
        return logits.detach()


class Dense:
    """For Flatten, (Linear, ReLU, Dropout)..., Linear, where autograd's bookkeeping rivals the arithmetic."""

    def __init__(self, layers: list[tuple[nn.Linear, BitDropout | None]], dtype: torch.dtype, smoothing: float) -> None:
        self._dropouts = [dropout if dropout is not None and dropout.p else None for _, dropout in layers]
        self._scales = [1 / (1 - dropout.p) if dropout else 1.0 for dropout in self._dropouts]
        masters = [weight for linear, _ in layers for weight in (linear.weight, linear.bias)]
        self._masters, self._grads = [weight.data for weight in masters], []
        for weight in masters:
            weight.grad = torch.zeros_like(weight)
            self._grads.append(weight.grad)
        # In fp32 these are the very tensors above; in bf16, working copies.
        self._working = [weight.to(dtype) for weight in self._masters]
        self._working_grads = [grad.to(dtype) for grad in self._grads]
        self._copied = dtype != torch.float32
        self._weights, self._biases = self._working[::2], self._working[1::2]
        self._transposed, self._last_bias = [weight.T for weight in self._weights[:-1]], self._biases[-1][:, None]
        classes = layers[-1][0].out_features
        self._targets = torch.eye(classes) * (1 - smoothing) + smoothing / classes

    @staticmethod
    def layers_of(model: nn.Module) -> list[tuple[nn.Linear, BitDropout | None]] | None:
        """Each linear layer with the dropout after it, or None if the model is anything else."""
        if type(model) is not nn.Sequential or list(model.children()) != list(model):
            return None
        # Hooks would not run.
        parts = [*model.modules(), *model.parameters()]
        if any(getattr(part, hooks, None) for part in parts for hooks in _HOOKS):
            return None
        letters = {nn.Flatten: "F", nn.Linear: "L", nn.ReLU: "R", BitDropout: "D"}
        if not re.fullmatch("F(LRD?)*L", "".join(letters.get(type(layer), "?") for layer in model)):
            return None
        linears = [(i, layer) for i, layer in enumerate(model) if isinstance(layer, nn.Linear)]
        plain = [weight for _, linear in linears for weight in (linear.weight, linear.bias)]
        if list(map(id, plain)) != [id(weight) for weight in model.parameters() if weight.requires_grad]:
            return None
        flatten = cast(nn.Flatten, model[0])
        if (flatten.start_dim, flatten.end_dim) != (1, -1) or linears[-1][1].out_features > MAX_DENSE_CLASSES:
            return None
        after = {i: layer for i, layer in enumerate(model) if isinstance(layer, BitDropout)}
        return [(linear, after.get(i + 2)) for i, linear in linears]

    def __call__(self, images: Tensor, labels: Tensor) -> Tensor:
        if self._copied:
            for working, master in zip(self._working, self._masters, strict=True):
                working.copy_(master)
        inputs = [images.flatten(1)]
        for bias, transposed, dropout, scale in zip(
            self._biases, self._transposed, self._dropouts, self._scales, strict=False
        ):
            hidden = torch.addmm(bias, inputs[-1], transposed).relu_()
            inputs.append(hidden.mul_(dropout.mask(hidden)).mul_(scale) if dropout else hidden)
        # A row for each class, since a row of ten scores is too short for vector units.
        logits = torch.addmm(self._last_bias, self._weights[-1], inputs[-1].T)
        error = logits.softmax(0, dtype=torch.float32).T.sub_(self._targets.index_select(0, labels))
        error = error.div_(len(labels)).to(logits.dtype)
        for layer in reversed(range(len(inputs))):
            torch.mm(error.T, inputs[layer], out=self._working_grads[2 * layer])
            torch.sum(error, 0, out=self._working_grads[2 * layer + 1])
            if layer:
                # A unit passes its gradient on only if both ReLU and dropout let it through.
                error = _relu_backward(torch.mm(error, self._weights[layer]), inputs[layer], 0)
                if self._dropouts[layer - 1]:
                    error.mul_(self._scales[layer - 1])
        if self._copied:
            for grad, working in zip(self._grads, self._working_grads, strict=True):
                grad.copy_(working)
        return logits.T
