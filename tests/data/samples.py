"""Small datasets, made on the spot."""

import gzip
import struct

import numpy as np
from PIL import Image

from toprung.trainables.data.prepare import prepare
from toprung.trainables.data.types import SPLITS, DataSpec


def noise(*shape, seed=0):
    return np.random.default_rng(seed).integers(0, 256, shape, dtype=np.uint8)


def load(source, **options):
    return prepare(DataSpec(source if callable(source) else str(source), **options))


def contents(prepared, *splits):
    """Sorted (class name, pixel bytes) of the splits, by default all."""
    opened = [prepared.open(split) for split in splits or SPLITS]
    return sorted((prepared.info.classes[y], x.tobytes()) for xs, ys in opened for x, y in zip(xs, ys, strict=True))


def expected(images, labels):
    return sorted((str(y), x.tobytes()) for x, y in zip(images, labels, strict=True))


def noted(prepared, words):
    return any(words in note for note in prepared.info.notes)


def save(path, pixels, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    (pixels if isinstance(pixels, Image.Image) else Image.fromarray(pixels)).save(path, **options)
    return path


def class_folders(root, classes=("cat", "dog"), count=6, seed=0, shape=(8, 8, 3)):
    """Write PNG files, and return what `contents` should give."""
    images = noise(len(classes) * count, *shape, seed=seed)
    labels = [name for name in classes for _ in range(count)]
    for number, (image, label) in enumerate(zip(images, labels, strict=True)):
        save(root / label / f"{number}.png", image)
    return expected(images, labels)


def idx_files(folder, packed=True, start=(), seed=0):
    folder.mkdir(parents=True, exist_ok=True)
    images, labels = noise(60, 6, 6, seed=seed), np.arange(60, dtype=np.uint8) % 10
    labels[: len(start)] = start
    for split, rows in {"train": slice(50), "t10k": slice(50, 60)}.items():
        for kind, array in {"images-idx3": images[rows], "labels-idx1": labels[rows]}.items():
            content = struct.pack(f">4B{array.ndim}I", 0, 0, 8, array.ndim, *array.shape) + array.tobytes()
            name = f"{split}-{kind}-ubyte" + ".gz" * packed
            (folder / name).write_bytes(gzip.compress(content) if packed else content)
    return images, labels
