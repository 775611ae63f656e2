"""Flip, padded crop and rotation of a whole batch, as one gather on its device."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

MAX_DEGREES = 10


@dataclass(frozen=True)
class Augment:
    flip: bool
    padding: int
    rotate: bool

    @classmethod
    def named(cls, names: str, side: int) -> "Augment | None":
        chosen = set(names.split("+")) - {"none"}
        # An eighth of the side is the usual 4 pixels at 28 and at 32.
        padding = max(1, round(side / 8)) if "crop" in chosen else 0
        return cls("flip" in chosen, padding, "rotate" in chosen) if chosen else None

    def draw(self, count: int, generator: torch.Generator) -> Tensor:
        """For each image: whether it is flipped, the crop's offsets down and across, and the angle in radians."""
        chance = torch.rand(count, 4, generator=generator)
        flips = (chance[:, :1] < 0.5) & self.flip
        offsets = (chance[:, 1:3] * (2 * self.padding + 1)).floor() - self.padding
        angles = (chance[:, 3:] * 2 - 1) * math.radians(MAX_DEGREES * self.rotate)
        return torch.cat([flips, offsets, angles], dim=1)

    def apply(self, images: Tensor, draws: Tensor) -> Tensor:
        """Flip, then crop, then rotate images (N, H, W, C). Pixels from outside the image are 0."""
        count, height, width, channels = images.shape
        flips, down, across, angles = draws.T[:, :, None, None]
        rows = torch.arange(height, device=images.device, dtype=torch.float32)[:, None]
        columns = torch.arange(width, device=images.device, dtype=torch.float32)

        def within(rows: Tensor, columns: Tensor) -> Tensor:
            return ((rows >= 0) & (rows < height)) & ((columns >= 0) & (columns < width))

        # Each output pixel is traced back to its source, so the steps come in reverse.
        inside = None
        if self.rotate:
            y, x = rows - (height - 1) / 2, columns - (width - 1) / 2
            cos, sin = angles.cos(), angles.sin()
            rows = (sin * x + (cos * y + (height - 1) / 2)).round_()
            columns = (cos * x + ((width - 1) / 2 - sin * y)).round_()
            inside = within(rows, columns)
        rows, columns = rows + down, columns + across
        inside = within(rows, columns) if inside is None else inside & within(rows, columns)
        columns = torch.where(flips > 0, width - 1 - columns, columns)
        source = (rows.long() * width + columns.long()) * inside
        pixels = images.reshape(count, -1, channels).gather(1, source.view(count, -1, 1).expand(-1, -1, channels))
        return pixels.view(images.shape) * inside[..., None]
