"""A model with the preprocessing that it was trained with, and what it scores on labelled images."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from toprung.trainables.config import Config
from toprung.trainables.data.types import DataInfo
from toprung.trainables.feed import Normalize, input_shape
from toprung.trainables.gradients import autocast
from toprung.trainables.models.build import Sources, build_model
from toprung.trainables.randomness import seed_everything

# Input values a forward pass: on the CPU, few enough that feature maps stay in its cache.
_VALUES_AT_ONCE = {"dense": 1 << 19, "cpu": 1 << 16, "gpu": 1 << 21}


@dataclass(frozen=True)
class Scores:
    labels: Tensor
    predictions: Tensor
    probabilities: Tensor  # of each prediction
    loss: float
    classes: int

    @property
    def accuracy(self) -> float:
        return int((self.labels == self.predictions).sum()) / len(self.labels)

    @property
    def macro_f1(self) -> float:
        """Over the classes that occur or are predicted."""
        hits, actual, predicted = (
            values.bincount(minlength=self.classes).double()
            for values in (self.labels[self.labels == self.predictions], self.labels, self.predictions)
        )
        return float((2 * hits / (actual + predicted)).nanmean())

    @property
    def confusion(self) -> list[list[int]]:
        """[true, predicted, count] for each pair that occurs."""
        pairs, counts = (self.labels * self.classes + self.predictions).unique(return_counts=True)
        return torch.stack([pairs // self.classes, pairs % self.classes, counts], dim=1).tolist()

    def fields(self) -> dict[str, Any]:
        """As a `test` event has them."""
        loss = self.loss if math.isfinite(self.loss) else None
        return {"accuracy": self.accuracy, "loss": loss, "macro_f1": self.macro_f1, "confusion": self.confusion}


class Classifier:
    def __init__(
        self, config: Config, seed: int, info: DataInfo, sources: Sources, device: torch.device, dtype: torch.dtype
    ) -> None:
        self.device, self.dtype, self.classes = device, dtype, len(info.classes)
        shape = input_shape(config, info)
        # A user's file is run before seeding, since it may draw or seed too, and runs only once in a process.
        sources.function(config.model)
        # The seed also restores what a model draws but does not save, such as a fixed random projection.
        seed_everything(seed, 0)
        self.model, layout = build_model(config, shape, self.classes, sources)
        self.model.to(device)
        self.normalize = Normalize(config, info, device, dtype, layout)
        convolutional = any(isinstance(module, nn.Conv2d) for module in self.model.modules())
        budget = _VALUES_AT_ONCE["gpu" if device.type != "cpu" else "cpu" if convolutional else "dense"]
        self._at_once = max(16, budget // math.prod(shape))

    def weights(self) -> dict[str, Tensor]:
        """A copy on the CPU, fit for safetensors."""
        state = self.model.state_dict()
        return {name: t.to("cpu", copy=True, memory_format=torch.contiguous_format) for name, t in state.items()}

    def load(self, weights: Mapping[str, Tensor]) -> None:
        self.model.load_state_dict(weights)

    def _forward(self, images: Tensor, state: dict[str, Tensor] | None) -> Any:
        if state is None:
            return self.model(images)
        # With ties, torch fails to give a layer that has two names its own weights back.
        return torch.func.functional_call(self.model, state, images, tie_weights=False)

    def logits(self, images: Tensor, state: dict[str, Tensor] | None = None) -> Iterator[Tensor]:
        """For decoded images (N, H, W, C), a part at a time. `state` stands in for the model's own tensors."""
        self.model.eval()
        for part in images.split(self._at_once):
            with torch.no_grad():
                prepared = self.normalize(part.to(self.device))
                with autocast(self.device, self.dtype):
                    logits = self._forward(prepared, state)
            yield logits.float()

    def score(self, images: Tensor, labels: Tensor, state: dict[str, Tensor] | None = None) -> Scores:
        parts, truths = [], labels.to(self.device).split(self._at_once)
        for logits, truth in zip(self.logits(images, state), truths, strict=True):
            log_probabilities = logits.log_softmax(1)
            parts.append((*log_probabilities.max(1), F.nll_loss(log_probabilities, truth, reduction="none")))
        best, predictions, losses = (torch.cat(column).cpu() for column in zip(*parts, strict=True))
        return Scores(labels.cpu(), predictions, best.exp(), float(losses.double().mean()), self.classes)
