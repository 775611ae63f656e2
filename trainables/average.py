"""The mean of the weights late in an epoch.

A high rate shakes the weights about a good place. Their mean scores much as the trial will once its rate has fallen,
so it ranks unfinished trials far better than the latest weights do.
"""

import torch
from torch import Tensor, nn

LAST_SHARE = 0.4  # of an epoch's steps
SAMPLES = 16


class Average:
    def __init__(self, model: nn.Module, steps: int) -> None:
        self._model = model
        self._marks = {steps - int(steps * LAST_SHARE * sample / SAMPLES) for sample in range(SAMPLES)}
        self._step = self._count = 0
        self._live: dict[str, Tensor] = {}
        self._means: list[Tensor] = []

    @staticmethod
    def suits(model: nn.Module) -> bool:
        """Whether torch can run the model with other weights than its own."""
        return not any(isinstance(module, torch.jit.ScriptModule | nn.DataParallel) for module in model.modules())

    def _start(self) -> None:
        weights = {name: weight for name, weight in self._model.named_parameters() if weight.requires_grad}
        # Other buffers than a norm's statistics may be masks or counters, which have no mean.
        statistics = {
            name: buffer
            for name, buffer in self._model.named_buffers()
            if name.endswith(("running_mean", "running_var")) and buffer.is_floating_point()
        }
        self._live = weights | statistics
        self._means = [tensor.detach().clone() for tensor in self._live.values()]

    def __call__(self) -> None:
        """After every step."""
        self._step += 1
        if self._step in self._marks:
            self._count += 1
            if self._count == 1:
                self._start()
            else:
                torch._foreach_lerp_(self._means, [tensor.detach() for tensor in self._live.values()], 1 / self._count)

    def state(self) -> dict[str, Tensor]:
        """To run the model with. Its other buffers are copied, since some models change theirs as they validate."""
        copies = {name: buffer.clone() for name, buffer in self._model.named_buffers()}
        return copies | dict(zip(self._live, self._means, strict=True))
