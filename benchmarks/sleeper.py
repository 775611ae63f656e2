"""A model that costs nothing but sleep, for measuring the driver."""

import time
from typing import Any

from torch import Tensor, nn


class Sleeper(nn.Linear):
    seconds = 0.0

    def forward(self, input: Tensor) -> Tensor:
        time.sleep(self.seconds * self.training)
        return super().forward(input.flatten(1))


def build(image_size: int, num_classes: int, sleep: float) -> Any:
    """With one batch an epoch, `sleep` is the epoch's length."""
    model = Sleeper(image_size**2, num_classes)
    model.seconds = sleep
    return model
