"""The mean of the weights late in an epoch.

A high rate shakes the weights about a good place. Their mean scores much as the trial will once its rate has fallen,
so it ranks unfinished trials far better than the latest weights do.
"""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, nn

LAST_SHARE = 0.4  # of an epoch's steps
SAMPLES = 16


class Average:
    def __init__(self, model: nn.Module, steps: int) -> None:
        self._model = model
        self._marks = {steps - int(steps * LAST_SHARE * sample / SAMPLES) for sample in range(SAMPLES)}
        self._step = self._count = 0
        self._means: list[Tensor] = []

    def _live(self) -> list[Tensor]:
        """Other buffers than a norm's statistics may be masks or counters, which have no mean."""
        statistics = (t for name, t in self._model.named_buffers() if name.endswith(("running_mean", "running_var")))
        weights = (weight for weight in self._model.parameters() if weight.requires_grad)
        return [tensor.detach() for tensor in (*weights, *statistics)]

    def __call__(self) -> None:
        """After every step."""
        self._step += 1
        if self._step in self._marks:
            self._count += 1
            self._means = self._means or [tensor.clone() for tensor in self._live()]
            torch._foreach_lerp_(self._means, self._live(), 1 / self._count)

    def _swap(self) -> None:
        for live, mean in zip(self._live(), self._means, strict=True):
            held = live.clone()
            live.copy_(mean)
            mean.copy_(held)

    @contextmanager
    def applied(self) -> Iterator[None]:
        """For the length of the block, the model has the mean in place of its weights."""
        self._swap()
        try:
            yield
        finally:
            self._swap()
