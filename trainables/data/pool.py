"""Where a reader puts a dataset's images: a scratch file, so that memory does not grow with their number."""

import hashlib
import math
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from toprung.trainables.data import images as pictures
from toprung.trainables.data.progress import progress
from toprung.trainables.data.types import DataSpec
from toprung.trainables.errors import BadInput

CHUNK_VALUES = 4_000_000  # handled at a time


def chunk_rows(shape: Sequence[int]) -> int:
    return max(1, CHUNK_VALUES // max(1, math.prod(shape)))


class Pool:
    """All images in the order read, each with its label, the split it came in, and a digest of its pixels."""

    def __init__(self, place: str, spec: DataSpec, file: IO[bytes]) -> None:
        self.place, self.spec, self.file = place, spec, file
        self.side = spec.image_size  # a reader of photographs chooses one if this is None
        self.classes: Sequence[str] | None = None  # names for the labels 0, 1, ..., where the source has them
        self.notes: list[str] = []
        self.splits: list[str] = []
        self.labels: list[str] = []
        self.digests: list[bytes] = []
        self.files: list[str] = []  # one for each image, or none at all
        self.shape: tuple[int, ...] = ()
        self.dtype: np.dtype[Any] = np.dtype(np.uint8)
        self.grey = False  # three equal channels are stored, and one is wanted
        self.deep = False  # pictures are kept as floats: in 8 bits, a 12-bit scan would have 16 levels
        self.planar: bool | None = None  # whether flat rows hold colour planes; decided once, for every split
        self.low = math.inf
        self.highs: dict[str, float] = {}
        self.steps = {1, 255}  # the factors that make every value whole

    def add(self, split: str, images: NDArray[Any], labels: Sequence[str]) -> None:
        """Append (N, H, W, C) of any numeric type."""
        if images.shape[1] * images.shape[2] > pictures.MAX_PIXELS:
            raise BadInput(f"{self.place}: images over the limit of {pictures.MAX_PIXELS:,} pixels; scale them down")
        rows = chunk_rows(images.shape[1:] if self.side is None else (max(self.side, *images.shape[1:]),) * 2)
        for start in range(0, len(images), rows):
            chunk = images[start : start + rows]
            if chunk.dtype != np.uint8:
                chunk = self._measured(split, chunk)
            if self.side is not None and chunk.shape[1:3] != (self.side, self.side):
                chunk = pictures.resize(chunk, self.side)
            self._check_alike(split, chunk)
            chunk = np.ascontiguousarray(chunk)
            self.file.write(chunk.data)
            self.digests += [hashlib.sha256(image.data).digest() for image in chunk]
            self.splits += [split] * len(chunk)
        self.labels += labels

    def suit(self, sample: Sequence[Image.Image]) -> None:
        """Choose the size and depth at which to keep pictures like these."""
        self.side = self.side or pictures.choose_side([image.size for image in sample], self.spec.size_limit)
        self.deep = all(map(pictures.is_deep, sample))

    def add_pictures(self, split: str, images: Sequence[NDArray[Any]], labels: Sequence[str]) -> None:
        """Append decoded pictures, some grey and some in colour."""
        self.grey = (self.grey or not self.digests) and all(image.shape[2] == 1 for image in images)
        colour = [image if image.shape[2] == 3 else image.repeat(3, axis=2) for image in images]
        self.add(split, np.stack([pictures.as_float(image) for image in colour] if self.deep else colour), labels)

    def add_files(self, rows: Sequence[tuple[str, str, str]]) -> None:
        """Decode and append image files, each given as (split, path, label)."""
        self.files = [path for _, path, _ in rows]
        training = [path for split, path, _ in rows if split == "train"]
        self.suit([image for row in pictures.sample(len(training)) if (image := pictures.header(training[row]))])
        assert self.side
        with progress(f"Decoding {len(rows):,} images at {self.side}×{self.side}", len(rows)) as advance:
            for batch in pictures.decode(self.files, self.side, self.side, self.deep):
                done = len(self.labels)
                for split, group in groupby(
                    zip(rows[done : done + len(batch)], batch, strict=True), lambda pair: pair[0][0]
                ):
                    pairs = list(group)
                    self.add_pictures(split, [image for _, image in pairs], [row[2] for row, _ in pairs])
                advance(len(batch))

    def _measured(self, split: str, chunk: NDArray[Any]) -> NDArray[np.float32]:
        with np.errstate(over="ignore"):
            values = chunk.astype(np.float32) + np.float32(0)  # −0 becomes 0, so equal images have equal bytes
        finite = np.isfinite(values).all(axis=(1, 2, 3))
        if not finite.all():
            row = self.splits.count(split) + int(finite.argmin())
            raise BadInput(f"{self.place}: {split} image {row} has NaN or infinite pixels; fill them in or remove it")
        self.low = min(self.low, float(values.min()))
        self.highs[split] = max(self.highs.get(split, -math.inf), float(values.max()))
        self.steps = {step for step in self.steps if np.abs(values * step - np.rint(values * step)).max() < 1e-3}
        return values

    def _check_alike(self, split: str, chunk: NDArray[Any]) -> None:
        if not self.digests:
            self.shape, self.dtype = chunk.shape[1:], chunk.dtype
        if chunk.shape[1:] != self.shape or chunk.dtype != self.dtype:
            mend = (
                "set image_size" if (chunk.shape[3], chunk.dtype) == (self.shape[2], self.dtype) else "make them alike"
            )
            raise BadInput(
                f"{self.place}: {split} image {self.splits.count(split)} is {chunk.dtype} {chunk.shape[1:]},"
                f" but those before it are {self.dtype} {self.shape}; {mend}"
            )

    def name(self, row: int) -> str:
        """An image as its owner would look for it."""
        if self.files:
            return pictures.composed(self.files[row])
        return f"{self.splits[row]} image {self.splits[:row].count(self.splits[row])}"

    def take(self, rows: NDArray[np.int64]) -> NDArray[Any]:
        """The images at `rows`. Several threads may call this at once."""
        self.file.flush()
        size, descriptor = math.prod(self.shape) * self.dtype.itemsize, self.file.fileno()
        runs = np.split(rows, np.flatnonzero(np.diff(rows) != 1) + 1)
        records = b"".join(os.pread(descriptor, size * len(run), size * int(run[0])) for run in runs)
        images = np.frombuffer(records, self.dtype).reshape(len(rows), *self.shape)
        return images[..., :1] if self.grey else images


@dataclass(frozen=True)
class Source:
    """A dataset that has been found but not read."""

    name: str
    read: Callable[[Pool], None]
    files: Sequence[str | Path] | None  # all that `read` depends on, or None if that cannot be known
    validation: int | None = None  # images to cut by default
    notes: list[str] = field(default_factory=list)
    labels: dict[str, str] = field(default_factory=dict)  # by image file


def photographs(
    name: str, rows: Sequence[tuple[str, str, str]], notes: list[str], lists: Sequence[Path] = ()
) -> Source:
    """Image files, each given as (split, path, label), perhaps by the files `lists`."""
    labels = {path: label for _, path, label in rows}
    return Source(name, lambda pool: pool.add_files(rows), [*lists, *labels], notes=notes, labels=labels)
