"""Writing a pool out as splits, and measuring what was written."""

import hashlib
import json
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from toprung.trainables.data.pool import Pool, Source, chunk_rows
from toprung.trainables.data.splits import Rows, arrange, class_notes, number_classes
from toprung.trainables.data.threads import in_order
from toprung.trainables.data.types import DataInfo
from toprung.trainables.errors import BadInput
from toprung.trainables.files import sync

MOST_ROWS = 2**16  # whose squared bytes add up within 32 bits


class Scale(NamedTuple):
    white: int | None  # the value of a white pixel, or None if the values are not brightnesses
    dtype: Literal["uint8", "float32"]

    def apply(self, chunk: NDArray[Any]) -> NDArray[Any]:
        if chunk.dtype == np.uint8 or self.white is None:
            return chunk
        if self.dtype == "uint8":
            return np.asarray(np.rint(chunk * (255 / self.white)), np.uint8)
        return np.asarray(chunk / np.float32(self.white))


def _scale(pool: Pool) -> Scale:
    """What the values mean. They become bytes wherever that loses nothing."""
    if pool.dtype == np.uint8:
        return Scale(255, "uint8")
    high = max(pool.highs.values())
    if 0 < min(pool.highs.values()) <= 1 and high >= 16:
        reach = ", ".join(f"{value:g} in {split}" for split, value in pool.highs.items())
        raise BadInput(f"{pool.place}: pixel values reach {reach}; scale every split alike")
    if pool.low >= 0 and high <= 1.001:
        return Scale(1, "uint8" if 255 in pool.steps else "float32")
    if pool.low >= 0 and high <= 255 and (1 in pool.steps or high >= 16):
        return Scale(255, "uint8" if 1 in pool.steps else "float32")
    if pool.low >= 0 and high <= 65535 and 1 in pool.steps:
        return Scale(65535, "float32")
    pool.notes.append(f"Pixel values run from {pool.low:.3g} to {high:.3g} and are kept so; predict cannot match them.")
    return Scale(None, "float32")


def store(source: Source, pool: Pool, folder: Path) -> DataInfo:
    classes, labels = number_classes(pool)
    scale = _scale(pool)
    rows = arrange(pool, labels, source.validation)
    height, width, channels = *pool.shape[:2], 1 if pool.grey else pool.shape[2]
    sizes = {split: len(members) for split, members in rows.items()}
    digest = hashlib.sha256(json.dumps([classes, height, width, channels, scale.dtype, sizes]).encode())
    sums, step = np.zeros((2, channels)), min(chunk_rows(pool.shape), MOST_ROWS)

    def finish(members: Rows) -> tuple[NDArray[Any], NDArray[np.float64]]:
        chunk = np.ascontiguousarray(scale.apply(pool.take(members)))
        return chunk, _sums(chunk)

    for split, members in rows.items():
        np.save(folder / f"{split}_labels.npy", labels[members])
        digest.update(labels[members].astype("<i8").tobytes())
        with (folder / f"{split}_images.npy").open("wb") as file:
            shape = (len(members), height, width, channels)
            header = {"descr": np.dtype(scale.dtype).str, "fortran_order": False, "shape": shape}
            np.lib.format.write_array_header_1_0(file, header)
            for chunk, own in in_order(finish, (members[k : k + step] for k in range(0, len(members), step)), 2):
                file.write(chunk.data)
                digest.update(chunk.data)
                if split == "train":
                    sums += own
    for path in folder.iterdir():
        sync(path)

    mean, square = sums / (sizes["train"] * height * width)
    deviation = np.sqrt(np.maximum(square - mean**2, 0))
    return DataInfo(
        name=source.name,
        classes=classes,
        channels=channels,
        height=height,
        width=width,
        dtype=scale.dtype,
        mean=mean.tolist(),
        std=np.where(deviation > 1e-6, deviation, 1).tolist(),  # a constant channel is not divided by zero
        sizes=sizes,
        class_counts=np.bincount(labels[rows["train"]], minlength=len(classes)).tolist(),
        fingerprint=digest.hexdigest()[:32],
        notes=source.notes + pool.notes + class_notes(classes, labels, rows),
        plain_pixels=scale.white is not None,
    )


def _sums(chunk: NDArray[Any]) -> NDArray[np.float64]:
    """Each channel's sum and sum of squares. Bytes are summed as integers, which is exact on any machine."""
    rows, exact = chunk.reshape(len(chunk), -1), chunk.dtype == np.uint8
    squares = np.square(rows, dtype=np.uint16 if exact else np.float64)
    by_value = np.array([part.sum(axis=0, dtype=np.uint32 if exact else np.float64) for part in (rows, squares)])
    by_channel = by_value.reshape(2, -1, chunk.shape[3]).sum(axis=1, dtype=np.float64)
    return np.asarray(by_channel / [[255], [255**2]] if exact else by_channel)
