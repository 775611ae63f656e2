"""A user's function that returns arrays or torch Datasets."""

import random
import sys
import traceback
from collections.abc import Callable, Iterable, Iterator, Mapping, Sized
from contextlib import contextmanager, redirect_stdout
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from torch.utils.data import ConcatDataset, DataLoader, IterableDataset, Subset

from toprung.trainables.data import arrays, images
from toprung.trainables.data.pool import Pool, chunk_rows
from toprung.trainables.data.progress import progress
from toprung.trainables.data.splits import SPELLINGS, WORDS
from toprung.trainables.data.types import SPLITS
from toprung.trainables.errors import BadInput

LOOK_AHEAD = 16  # items whose sizes decide the side
RETURNS = "return (images, labels), a torch Dataset, or a dict of those under train, val and test"


class Piece(NamedTuple):
    """A stretch of the pool that came from one Dataset, and that Dataset's own names for its labels."""

    rows: range
    classes: list[str] | None


def read(function: Callable[[], Any], pool: Pool) -> None:
    with _seeded(pool.spec.split_seed), redirect_stdout(sys.stderr):  # stdout is for results
        with _users_code(pool):
            returned = function()
        pieces = []
        for split, part in _splits(returned, pool).items():
            for dataset in part.datasets if isinstance(part, ConcatDataset) else [part]:
                start = len(pool.labels)
                _add(pool, split, dataset)
                pieces.append(Piece(range(start, len(pool.labels)), _own_classes(dataset)))
    if isinstance(returned, Mapping) and (key := arrays.pick(returned, arrays.CLASS_KEYS)):
        arrays.name_classes(pool, returned[key])
    else:
        _adopt_classes(pool, pieces)


@contextmanager
def _seeded(seed: int) -> Iterator[None]:
    """An unseeded random_split or transform must give the same data when the sweep is resumed."""
    python, numpy = random.getstate(), np.random.get_state()
    random.seed(seed)
    np.random.seed(seed % 2**32)
    try:
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed % 2**63)
            yield
    finally:
        random.setstate(python)
        np.random.set_state(numpy)


@contextmanager
def _users_code(pool: Pool) -> Iterator[None]:
    try:
        yield
    except BadInput:
        raise
    except Exception as error:
        ours = (str(Path(__file__).parents[1]), contextmanager.__code__.co_filename, "<frozen")
        frames = [frame for frame in traceback.extract_tb(error.__traceback__) if not frame.filename.startswith(ours)]
        where = "".join(traceback.format_list(frames)).rstrip()
        raise BadInput(f"{pool.place} raised {type(error).__name__}: {error}\n{where}".rstrip()) from None


def _is_array(value: Any) -> bool:
    return hasattr(value, "__array__") and not isinstance(value, Image.Image)


def _is_column(value: Any) -> bool:
    """Whether this is all images or all labels, and not a split."""
    if isinstance(value, list | tuple) and len(value) > 2:
        return not isinstance(value[0], tuple | Mapping)
    return _is_array(value)


def _array(value: Any) -> NDArray[Any]:
    if isinstance(value, torch.Tensor):
        value = (value.float() if value.is_floating_point() else value).numpy(force=True)
    return np.asarray(value)


def _splits(returned: Any, pool: Pool) -> dict[str, Any]:
    if isinstance(returned, Mapping):
        named = {SPELLINGS[arrays.bare(key)]: key for key in returned if arrays.bare(key) in SPELLINGS}
        if not named:
            return {split: (returned[x], returned[y]) for split, (x, y) in arrays.pair_keys(returned, pool).items()}
        if others := [
            key for key in returned if key not in named.values() and arrays.bare(key) not in arrays.CLASS_KEYS
        ]:
            raise BadInput(f'{pool.place} returned the key "{others[0]}", which names no further split; {RETURNS}')
        return {
            split: returned[named[split]] for split in SPLITS if split in named and returned[named[split]] is not None
        }
    if not isinstance(returned, list | tuple) or not 2 <= len(returned) <= 3 or _is_column(returned[0]):
        return {"train": returned}
    if len(returned) == 3:
        return {split: part for split, part in zip(SPLITS, returned, strict=True) if part is not None}
    pool.notes.append("The function returned two splits, taken as training and test; a dict can name them otherwise.")
    return {"train": returned[0], "test": returned[1]}


def _add(pool: Pool, split: str, part: Any) -> None:
    if isinstance(part, Mapping):
        part = _item(part, pool)
    if isinstance(part, list | tuple) and len(part) == 2 and _is_column(part[0]):
        pictures, labels = part
        if _is_array(pictures) and (whole := _array(pictures)).ndim > 1:
            arrays.add_arrays(pool, split, len(whole), [whole], _array(labels))
            return
        texts = arrays.label_texts(_array(labels), f"{pool.place} ({split})")
        if len(pictures) != len(texts):
            raise BadInput(f"{pool.place}: {len(pictures):,} images but {len(texts):,} labels; give each image one")
        part = list(zip(pictures, texts, strict=True))
    # A DataLoader's sampler may be what keeps its splits apart, so its Dataset cannot stand in for it.
    bare_arrays = _is_array(part) or (isinstance(part, tuple) and part and _is_array(part[0]))
    if (
        bare_arrays
        or isinstance(part, DataLoader | str)
        or not (isinstance(part, Iterable) or hasattr(part, "__getitem__"))
    ):
        raise BadInput(f"{pool.place} returned {type(part).__name__} as its {WORDS[split]} data; {RETURNS}")
    _add_items(pool, split, part)


def _item(item: Any, pool: Pool) -> tuple[Any, Any]:
    if isinstance(item, Mapping):
        image, label = arrays.pick(item, arrays.IMAGE_KEYS), arrays.pick(item, arrays.LABEL_KEYS)
        if image and label:
            return item[image], item[label]
    elif isinstance(item, list | tuple) and len(item) >= 2:
        return item[0], item[1]
    raise BadInput(f"{pool.place}: an item is a {type(item).__name__} with no image and label; give (image, label)")


def _items(dataset: Any, pool: Pool) -> Iterator[tuple[Image.Image | NDArray[Any], Any]]:
    """Each image, as a picture or as (1, H, W, C), with its label."""
    with _users_code(pool):
        indexed = (
            isinstance(dataset, Sized) and hasattr(dataset, "__getitem__") and not isinstance(dataset, IterableDataset)
        )
        if indexed and len(dataset):
            first, again = (_array(_item(dataset[0], pool)[0]) for _ in range(2))
            note = "The Dataset's transform is random, and one draw of it is kept; remove it, and set augment instead."
            if first.tobytes() != again.tobytes() and note not in pool.notes:
                pool.notes.append(note)
        for item in (dataset[row] for row in range(len(dataset))) if indexed else dataset:
            image, label = _item(item, pool)
            if not isinstance(image, Image.Image):
                image = arrays.channels_last(_array(image)[None].copy(), pool)
            yield image, _array(label)


def _add_items(pool: Pool, split: str, dataset: Any) -> None:
    items = _items(dataset, pool)
    ahead = list(islice(items, LOOK_AHEAD))
    if ahead and not pool.labels:
        if pictures := [image for image, _ in ahead if isinstance(image, Image.Image)]:
            pool.suit(pictures)
        elif pool.side is None and len(set(sizes := [np.asarray(image).shape[1:3] for image, _ in ahead])) > 1:
            pool.side = images.choose_side(sizes, pool.spec.size_limit)
    waiting: list[tuple[NDArray[Any], str]] = []

    def flush() -> None:
        if waiting:
            pool.add(split, np.concatenate([image for image, _ in waiting]), [label for _, label in waiting])
            waiting.clear()

    with progress(
        f"Reading the {WORDS[split]} images", len(dataset) if isinstance(dataset, Sized) else None
    ) as advance:
        for row, (image, label) in enumerate(chain(ahead, items)):
            place = f"{pool.place} ({split} item {row})"
            [text] = arrays.label_texts(label[None], place)
            if isinstance(image, Image.Image):
                flush()
                pool.add_pictures(split, [_pixels(image, pool, place)], [text])
            else:
                if waiting and (waiting[0][0].shape != image.shape or len(waiting) >= chunk_rows(image.shape)):
                    flush()
                waiting.append((image, text))
            advance(1)
    flush()


def _pixels(image: Image.Image, pool: Pool, place: str) -> NDArray[Any]:
    side = pool.side or pool.shape[0]
    try:
        return images.pixels(image, side, side, pool.deep)
    except images.UNREADABLE as error:
        raise BadInput(f"{place}: {images.cause(error)}; replace or remove it") from None


def _own_classes(dataset: Any) -> list[str] | None:
    while isinstance(dataset, Subset):
        dataset = dataset.dataset
    names = getattr(dataset, "classes", None)
    if not isinstance(names, list | tuple | np.ndarray) or getattr(dataset, "target_transform", None):
        return None
    return [images.composed(str(name)) for name in names]


def _adopt_classes(pool: Pool, pieces: list[Piece]) -> None:
    """Name the labels as the Datasets do. Each ImageFolder numbers only the classes that it has."""
    usual = next((piece.classes for piece in pieces if piece.classes), None)
    if usual is None:
        return
    names = []
    for rows, classes in pieces:
        known = {str(number): name for number, name in enumerate(classes or usual)}
        if any(pool.labels[row] not in known for row in rows):
            return
        names += [known[pool.labels[row]] for row in rows]
    if all(piece.classes in (None, usual) for piece in pieces):
        pool.classes = usual
    else:
        pool.labels = names
