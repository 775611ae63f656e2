"""From decoded images to a model's input, many at a time."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from toprung.trainables.config import Config
from toprung.trainables.data.types import DataInfo, Prepared

IMAGENET = ([0.485, 0.456, 0.406], [0.229, 0.224, 0.225])
RESIDENT_SHARE = 0.1  # of a GPU's memory, for one split


def input_shape(config: Config, info: DataInfo) -> tuple[int, int, int]:
    return 3 if config.rgb and info.channels == 1 else info.channels, info.height, info.width


class Normalize:
    def __init__(
        self, config: Config, info: DataInfo, device: torch.device, dtype: torch.dtype, layout: torch.memory_format
    ) -> None:
        channels, height, width = input_shape(config, info)
        kind = config.normalize
        if kind == "auto":
            kind = "imagenet" if config.pretrained and info.dtype == "uint8" else "dataset"
        chosen = {"dataset": (info.mean, info.std), "imagenet": IMAGENET, "none": ([0.0], [1.0])}[kind]
        mean, std = (torch.tensor(values) for values in chosen)
        if len(mean) != channels:
            mean, std = mean.mean(), std.mean()
        std = torch.where(std > 0, std, 1)
        scale = (1 / 255 if info.dtype == "uint8" else 1) / std
        # Spelled out for a whole image, because broadcasting over three channels defeats vector units.
        self._scale, self._shift = (
            t.expand(height, width, channels).contiguous().to(device) for t in (scale, -mean / std)
        )
        self._dtype, self._layout = dtype, layout

    def __call__(self, images: Tensor) -> Tensor:
        """(N, H, W, C) as decoded, to (N, C, H, W) as the model takes it."""
        scaled = torch.addcmul(self._shift, images.float(), self._scale).to(self._dtype)
        planes = scaled.permute(0, 3, 1, 2)
        # Not `.contiguous()`, which would leave one channel with strides that convolutions take for channels-last.
        return planes if self._layout == torch.channels_last else planes.flatten(1).view(planes.shape)


class Split:
    """Images on the device where they fit, else in the page cache, which a node's trials share."""

    def __init__(self, images: NDArray[Any], labels: NDArray[Any], device: torch.device) -> None:
        self.images = torch.from_numpy(np.asarray(images))
        self.labels = torch.from_numpy(labels).to(device)
        if device.type == "cuda":
            free, total = torch.cuda.mem_get_info()
            fits = images.nbytes < min(RESIDENT_SHARE * total, free / 2)
        else:
            fits = device.type == "mps" and images.nbytes < RESIDENT_SHARE * torch.mps.recommended_max_memory()
        if fits:
            self.images = self.images.to(device)

    def __len__(self) -> int:
        return len(self.labels)

    def take(self, rows: Tensor) -> Tensor:
        """These rows' images, on the device. `rows` is where `images` is."""
        taken = self.images.index_select(0, rows)
        if taken.is_cpu and self.labels.is_cuda:
            return taken.pin_memory().to(self.labels.device, non_blocking=True)
        return taken.to(self.labels.device)


_opened: dict[tuple[Path, str, torch.device], Split] = {}


def open_split(data: Prepared, split: str, device: torch.device) -> Split:
    """Opened once for all the trials that a process runs on this data."""
    for stale in [key for key in _opened if key[0] != data.folder]:
        del _opened[stale]
    key = (data.folder, split, device)
    if key not in _opened:
        _opened[key] = Split(*data.open(split), device)
    return _opened[key]
