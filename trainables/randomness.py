"""The randomness of training: seeds that follow from (seed, epoch), and cheap dropout masks."""

import random

import numpy as np
import torch
from torch import Tensor, nn

_LEVELS = 1 << 16


class BitDropout(nn.Dropout):
    """Masks from raw random bits: on the CPU, torch's own can cost more than the layer before them."""

    bits = np.random.SFC64(0)

    def mask(self, x: Tensor) -> Tensor:
        """0 for a dropped unit of `x`, and 1 for a kept one."""
        noise = self.bits.random_raw(-(-x.numel() // 4)).view(np.uint16)[: x.numel()]
        kept = torch.from_numpy((noise >= round(self.p * _LEVELS)).view(np.uint8))
        return kept.view(x.shape).to(x.dtype)

    def forward(self, input: Tensor) -> Tensor:
        if not (self.training and 0 < self.p < 0.99 and input.is_cpu):
            return super().forward(input)
        return (input * self.mask(input)).mul_(1 / (1 - self.p))


def use_bit_dropout(model: nn.Module) -> None:
    for parent in model.modules():
        for name, child in parent.named_children():
            if type(child) is nn.Dropout:
                setattr(parent, name, BitDropout(child.p))


def seed_everything(seed: int, epoch: int) -> torch.Generator:
    """Seed all that a model may draw from, and return a generator for the data. Epoch 0 is the initial weights."""
    model, data = map(int, np.random.SeedSequence([seed, epoch]).generate_state(2))
    torch.default_generator.manual_seed(model)
    if torch.cuda.is_initialized():
        torch.cuda.manual_seed(model)
    if torch.backends.mps.is_available():
        torch.mps.manual_seed(model)
    random.seed(model)
    np.random.seed(model)
    BitDropout.bits = np.random.SFC64(model)
    return torch.Generator().manual_seed(data)
