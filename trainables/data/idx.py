"""The IDX files of MNIST and its relatives, packed or not."""

import gzip
import math
import re
import zlib
from collections.abc import Sequence
from io import BufferedIOBase
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from toprung.trainables.data.pool import Pool
from toprung.trainables.errors import BadInput

STEMS = ("train-images", "train-labels", "t10k-images", "t10k-labels")
DAMAGE = (OSError, EOFError, zlib.error)


def locate(folder: Path) -> list[Path] | None:
    """The four files, if the folder has them all."""
    found = []
    for stem in STEMS:
        # Unpackers on Windows write train-images.idx3-ubyte.
        spellings = [path for path in sorted(folder.glob(f"{stem}*")) if re.search(r"idx[13]-ubyte(\.gz)?$", path.name)]
        found += [path for path in spellings if path.is_file()][:1]
    return found if len(found) == len(STEMS) else None


def _open(path: Path) -> BufferedIOBase:
    return gzip.open(path) if path.suffix == ".gz" else path.open("rb")


def first_labels(paths: Sequence[Path]) -> tuple[int, ...]:
    return tuple(_array(paths[1], 1)[:8].tolist())


def _array(path: Path, dimensions: int) -> NDArray[np.uint8]:
    try:
        with _open(path) as file:
            content = file.read()
    except DAMAGE as error:
        raise BadInput(f"{path}: truncated or damaged ({error}); fetch it again") from None
    start = 4 + 4 * dimensions
    if content[:4] != bytes([0, 0, 8, dimensions]) or len(content) < start:
        raise BadInput(f"{path}: not an IDX file of {'images' if dimensions == 3 else 'labels'}; fetch it again")
    shape = np.frombuffer(content, ">u4", dimensions, 4).tolist()
    if len(content) != start + math.prod(shape):
        raise BadInput(
            f"{path}: truncated or damaged ({len(content):,} bytes, not {start + math.prod(shape):,}); fetch it again"
        )
    return np.frombuffer(content, np.uint8, offset=start).reshape(shape)


def read(paths: Sequence[Path], classes: Sequence[str] | None, pool: Pool) -> None:
    pool.classes = classes
    for split, (image_file, label_file) in {"train": paths[:2], "test": paths[2:]}.items():
        images, labels = _array(image_file, 3), _array(label_file, 1)
        if len(images) != len(labels):
            raise BadInput(
                f"{image_file} has {len(images):,} images but {label_file.name} has {len(labels):,} labels;"
                " fetch both again"
            )
        pool.add(split, images[..., None], list(map(str, labels.tolist())))
