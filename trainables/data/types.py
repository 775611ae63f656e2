"""What names a dataset, and what a decoded one looks like."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

if TYPE_CHECKING:
    from numpy.typing import NDArray

SPLITS = ("train", "val", "test")


@dataclass(frozen=True)
class DataSpec:
    source: str | Callable[[], Any]  # a built-in name, an absolute path, /absolute/file.py:function, or a function
    data_dir: Path | None = None
    split_seed: int = 0
    validation: int | float | None = None  # images, or a share, to cut from the training set
    split: Literal["random", "last"] = "random"
    image_size: int | None = None  # a square of this side; None keeps or chooses the size
    size_limit: int = 64  # the largest side chosen for photographs when image_size is None


@dataclass(frozen=True)
class DataInfo:
    """All that the journal records about the data: `asdict` gives JSON, and `DataInfo(**json)` reads it."""

    name: str
    classes: list[str]
    channels: int
    height: int
    width: int
    dtype: Literal["uint8", "float32"]  # uint8 is divided by 255 on its way to the model
    mean: list[float]  # of the training images by channel, after that division
    std: list[float]
    sizes: Mapping[str, int]  # images by split; test may be 0
    class_counts: list[int]  # in the training split
    fingerprint: str  # of the splits' pixels, labels and class names: the same on any machine
    notes: list[str]  # sentences for the user: which splits were cut, duplicates, skipped files
    plain_pixels: bool = True  # False where the user rescaled the values, so that no image file can match them


@dataclass(frozen=True)
class Prepared:
    """A decoded dataset: a folder that never changes, holding SPLIT_images.npy and SPLIT_labels.npy."""

    folder: Path
    info: DataInfo

    def open(self, split: str) -> "tuple[NDArray[Any], NDArray[Any]]":
        """Images (N, H, W, C) and int64 labels, mapped so that a node's trials share one copy."""
        import numpy as np

        # Copy-on-write, because torch wants arrays that it could write to.
        images = np.load(self.folder / f"{split}_images.npy", mmap_mode="c")
        return images, np.load(self.folder / f"{split}_labels.npy")
