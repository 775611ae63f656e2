"""Arrays in the layouts and under the names that people use, and .npz files of them."""

import errno
import math
import re
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from toprung.trainables.data.images import MAX_PIXELS, composed
from toprung.trainables.data.pool import Pool, chunk_rows
from toprung.trainables.data.splits import SPELLINGS, WORDS, some
from toprung.trainables.errors import BadInput

# Each in order of preference, spelt without case or punctuation.
IMAGE_KEYS = ("images", "image", "imgs", "img", "x", "pixelvalues", "pixels", "data", "features", "inputs")
LABEL_KEYS = ("labels", "label", "y", "targets", "target")
CLASS_KEYS = ("classes", "classnames", "labelnames", "targetnames")
SPLIT_WORD = re.compile("|".join(sorted(SPELLINGS, key=len, reverse=True)))


def bare(key: object) -> str:
    return re.sub("[^a-z0-9]", "", str(key).lower())


def pick(keys: Iterable[str], wanted: Iterable[str]) -> str | None:
    """The key that spells the most preferred of `wanted`."""
    spelt = {bare(key): key for key in keys}
    return next((spelt[name] for name in wanted if name in spelt), None)


def pair_keys(keys: Iterable[str], pool: Pool) -> dict[str, tuple[str, str]]:
    """The keys of each split's images and labels, among such as `x_train` and `test_labels`."""
    keys = list(keys)
    roles: dict[str, dict[str, str]] = {"train": {}, "val": {}, "test": {}, "": {}}
    for key in keys:
        word = None if bare(key) in IMAGE_KEYS else SPLIT_WORD.search(bare(key))
        roles[SPELLINGS[word[0]] if word else ""][bare(key).replace(word[0], "") if word else bare(key)] = key
    unsplit = roles.pop("")
    roles["train"] = roles["train"] or unsplit
    pairs = {}
    for split, named in roles.items():
        images, labels = pick(named, IMAGE_KEYS), pick(named, LABEL_KEYS)
        if images and labels:
            pairs[split] = named[images], named[labels]
        elif images and split == "test":
            pool.notes.append(f"{named[images]} has no labels and is not used.")
        elif split == "train" or images or labels:
            raise BadInput(
                f"{pool.place}: cannot tell the {WORDS[split]} images and labels"
                f" among {some(map(str, keys)) or 'no keys'}; name them x_{split} and y_{split}"
            )
    return pairs


def label_text(value: Any) -> str | None:
    """One spelling for a label, so that 3 and 3.0 are one class; None for what cannot be a class."""
    if isinstance(value, bytes):
        value = value.decode(errors="backslashreplace")
    if isinstance(value, str):
        return composed(value).strip() or None
    if isinstance(value, int | float | np.number) and math.isfinite(value) and value == int(value):
        return str(int(value))
    return None


def label_texts(labels: Any, place: str) -> list[str]:
    """Labels given as numbers, as text or one-hot."""
    values = np.asarray(labels)
    if values.ndim == 2 and values.shape[1] > 1 and values.dtype.kind in "biuf":
        hot = (values == 1).sum(axis=1) * ((values != 0).sum(axis=1) == 1)
        if not hot.all():
            raise BadInput(
                f"{place}: row {hot.argmin()} of the labels is not one-hot; give each image exactly one class"
            )
        values = values.argmax(axis=1)
    if not values.ndim or values.size != len(values):
        raise BadInput(f"{place}: the labels have shape {values.shape}; give one label for each image")
    listed = values.ravel().tolist()
    texts = [label_text(value) for value in listed]
    if None in texts:
        row = texts.index(None)
        raise BadInput(f"{place}: label {row} is {listed[row]!r}; a label is a whole number or a name")
    return [text for text in texts if text is not None]


def channels_last(images: NDArray[Any], pool: Pool) -> NDArray[Any]:
    """(N, H, W, C) from that, (N, C, H, W), (N, H, W) or flat rows of square images."""
    if images.dtype.kind not in "biuf" or not 2 <= images.ndim <= 4 or not all(images.shape[1:]):
        raise BadInput(
            f"{pool.place}: each image is {images.dtype} of shape {images.shape[1:]};"
            " give numbers shaped (H, W), (H, W, C) or (C, H, W), with the images along the first axis"
        )
    if images.ndim == 2:
        return _unflattened(images, pool)
    if images.ndim == 3:
        return images[..., None]
    first, middle, last = images.shape[1:]
    # The channels are the axis that is 1 or 3 long; else the one beside a square; else the shorter.
    as_first, as_last = (first in (1, 3), middle == last, -first), (last in (1, 3), first == middle, -last)
    return images.transpose(0, 2, 3, 1) if as_first > as_last else images


def flat_shape(values: int) -> tuple[int, int] | None:
    """The side and channels of a square image with this many values."""
    sides = {channels: math.isqrt(values // channels) for channels in (1, 3)}
    return next(
        ((side, channels) for channels, side in sides.items() if side > 1 and channels * side**2 == values), None
    )


def _unflattened(rows: NDArray[Any], pool: Pool) -> NDArray[Any]:
    shape = flat_shape(rows.shape[1])
    if shape is None:
        raise BadInput(
            f"{pool.place}: {rows.shape[1]:,} values a row make no square image, grey or RGB;"
            " remove other columns, or give arrays shaped (N, H, W)"
        )
    side, channels = shape
    by_pixel = rows.reshape(-1, side, side, channels)
    by_plane = rows.reshape(-1, channels, side, side).transpose(0, 2, 3, 1)
    if channels == 3 and pool.planar is None:
        # Both orders are common, and the wrong one scrambles a picture.
        pool.planar = _roughness(by_plane[:256]) < _roughness(by_pixel[:256])
        order = "a red, a green and a blue plane" if pool.planar else "red, green and blue for each pixel in turn"
        pool.notes.append(f"Rows are read as {side}×{side} images holding {order}, the order that looks smoother.")
    return by_plane if pool.planar else by_pixel


def _roughness(images: NDArray[Any]) -> float:
    return sum(float(np.abs(np.diff(images.astype(np.float32), axis=axis)).sum()) for axis in (1, 2))


def add_arrays(pool: Pool, split: str, count: int, chunks: Iterable[NDArray[Any]], labels: Any) -> None:
    texts = label_texts(labels, f"{pool.place} ({split})")
    if count != len(texts):
        raise BadInput(f"{pool.place}: {count:,} {WORDS[split]} images but {len(texts):,} labels; give each image one")
    done = 0
    for chunk in chunks:
        pool.add(split, channels_last(chunk, pool), texts[done : done + len(chunk)])
        done += len(chunk)


def name_classes(pool: Pool, names: Any) -> None:
    """Take names for labels that are numbers."""
    if all(label.lstrip("-").isdecimal() for label in set(pool.labels)):
        texts = label_texts(names, f"{pool.place} (class names)")
        if set(pool.labels) - set(texts):  # else they only list the labels, as np.unique does
            pool.classes = texts


class _Npz:
    """Arrays read from the zip a chunk at a time, and never through pickle."""

    def __init__(self, path: Path, archive: zipfile.ZipFile) -> None:
        self.path, self.archive = path, archive
        self.keys = [name.removesuffix(".npy") for name in archive.namelist() if name.endswith(".npy")]

    def chunks(self, key: str) -> tuple[int, Iterator[NDArray[Any]]]:
        """The array's length, and its rows."""
        file = self.archive.open(f"{key}.npy")
        old = np.lib.format.read_magic(file) == (1, 0)
        shape, by_column, dtype = (np.lib.format.read_array_header_1_0 if old else np.lib.format.read_array_header_2_0)(
            file
        )
        if dtype.hasobject:
            raise BadInput(
                f"{self.path}: {key} holds pickled objects, which could run code and are never loaded;"
                " save it as an array of numbers, or of text with .astype(str)"
            )
        if not shape:
            raise BadInput(f"{self.path}: {key} is a single value; save an array with one row for each image")
        if math.prod(shape[1:]) > 4 * MAX_PIXELS:
            raise BadInput(f"{self.path}: {key} holds images over the limit of {MAX_PIXELS:,} pixels; scale them down")

        def rows() -> Iterator[NDArray[Any]]:
            step = max(1, shape[0]) if by_column else chunk_rows(shape[1:])
            with file:
                for start in range(0, shape[0], step):
                    size = (min(step, shape[0] - start), *shape[1:])
                    content = file.read(math.prod(size) * dtype.itemsize)
                    yield np.frombuffer(content, dtype).reshape(size, order="F" if by_column else "C")

        return shape[0], rows()

    def whole(self, key: str) -> NDArray[Any]:
        return np.concatenate([*self.chunks(key)[1]] or [np.empty(0)])


def read_npz(path: Path, pool: Pool) -> None:
    try:
        with zipfile.ZipFile(path) as archive:
            npz = _Npz(path, archive)
            unnamed = npz.keys == ["arr_0", "arr_1"]  # np.savez(path, images, labels)
            pairs = {"train": ("arr_0", "arr_1")} if unnamed else pair_keys(npz.keys, pool)
            for split, (images, labels) in pairs.items():
                add_arrays(pool, split, *npz.chunks(images), npz.whole(labels))
            if names := pick(npz.keys, CLASS_KEYS):
                name_classes(pool, npz.whole(names))
    except BadInput:
        raise
    except (zipfile.BadZipFile, zlib.error, EOFError, ValueError, RuntimeError, OSError) as error:
        if isinstance(error, OSError) and error.errno != errno.EINVAL:  # the cache's fault, unless a seek went astray
            raise
        raise BadInput(f"{path}: truncated, or not an .npz file ({error}); save it again with numpy.savez") from None
    used = {names, *(key for pair in pairs.values() for key in pair)}
    if unused := [key for key in npz.keys if key not in used]:
        pool.notes.append(f"Arrays that are not used: {some(unused)}.")
