"""Finding image files and turning them into pixels, the same way for training and for prediction."""

import os
import re
import statistics
import unicodedata
import warnings
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, UnidentifiedImageError

from toprung.trainables.data.threads import cores, in_order
from toprung.trainables.data.types import DataInfo
from toprung.trainables.errors import BadInput

MAX_PIXELS = 170_000_000
# HEIC is listed so that a phone's photographs are refused by name, and not skipped as stray files.
IMAGE_NAME = re.compile(r"\.(jpe?g|jpe|jfif|png|bmp|gif|tiff?|webp|avif|p[pgbn]m|hei[cf])$", re.IGNORECASE)
FORMATS = ("JPEG", "PNG", "BMP", "GIF", "PPM", "TIFF", "WEBP", "AVIF")
LITTER = frozenset({"__macosx", "__pycache__", "@eadir", "$recycle.bin", "thumbs.db", "desktop.ini", "icon\r"})
UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
ESCAPES = {code: f"\\x{code:02x}" for code in (*range(32), *range(127, 160))}  # control characters
# Pillow's plugins have no one error for a damaged file.
UNREADABLE = (OSError, ValueError, SyntaxError, EOFError, IndexError, RuntimeError, Image.DecompressionBombError)
SIZE_SAMPLE = 64  # images whose sizes decide the side
BATCH = 16  # images that a thread decodes at a time


def is_image(name: str) -> bool:
    return IMAGE_NAME.search(name) is not None


def walk(folder: str | Path, above: frozenset[str] = frozenset()) -> Iterator[str]:
    """Every file under a folder, in one order on any machine, without hidden files and operating systems' litter."""
    real = os.path.realpath(folder)
    if real in above:  # a link back to a parent
        return
    try:
        entries = sorted(os.scandir(folder), key=lambda entry: composed(entry.name))
    except OSError as error:
        raise BadInput(f"{folder}: {error.strerror}; check the path and its permissions") from None
    for entry in entries:
        if entry.name.startswith(".") or entry.name.lower() in LITTER:
            continue
        if entry.is_dir():
            yield from walk(entry.path, above | {real})
        else:
            yield entry.path


def composed(name: str) -> str:
    """One spelling for accents, which macOS stores apart from their letters, and printable whatever its bytes."""
    if name.isascii() and name.isprintable():
        return name
    return unicodedata.normalize("NFC", name.encode(errors="backslashreplace").decode()).translate(ESCAPES)


def find_images(paths: Iterable[str | Path]) -> list[Path]:
    """The files named, and the images anywhere under the folders named."""
    found: list[Path] = []
    for path in (Path(path).expanduser() for path in paths):
        if not path.exists():
            raise BadInput(f"{path}: no such file or folder; check the path")
        inside = [Path(file) for file in walk(path) if is_image(file)] if path.is_dir() else [path]
        if not inside:
            raise BadInput(f"{path}: no images in this folder; toprung reads {', '.join(FORMATS)}")
        found += inside
    return found


def read_images(paths: Sequence[str | Path], info: DataInfo) -> NDArray[Any]:
    """Image files as (N, H, W, C), made exactly as the dataset's own images were."""
    if not info.plain_pixels or info.channels not in (1, 3):
        raise BadInput(
            f"{info.name}: its pixels were rescaled or are neither grey nor RGB, so no image file can match;"
            " to predict from files, train on grey or RGB pixels in 0–255 or 0–1"
        )
    deep = info.dtype == "float32"
    images = np.empty((len(paths), info.height, info.width, info.channels), info.dtype)
    for row, image in enumerate(chain.from_iterable(decode(paths, info.height, info.width, deep))):
        if image.shape[2] > info.channels:
            image = np.asarray(Image.fromarray(image).convert("L"))[..., None]
        images[row] = as_float(image) if deep else image
    return images


def as_float(image: NDArray[Any]) -> NDArray[Any]:
    return image / np.float32(255) if image.dtype == np.uint8 else image


def decode(paths: Sequence[str | Path], height: int, width: int, deep: bool) -> Iterator[list[NDArray[Any]]]:
    """Batches of (H, W, 1 or 3) images, in order. Unreadable files are named together, at the end."""
    faults: list[str] = []

    def read(batch: Sequence[str | Path]) -> list[NDArray[Any]]:
        images = []
        for path in batch:
            try:
                with Image.open(path, formats=FORMATS) as image:
                    images.append(pixels(image, height, width, deep))
            except UNREADABLE as error:
                faults.append(f"{path}: {cause(error)}")
        return images

    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module=r"PIL\.")  # odd metadata, and sizes that MAX_PIXELS allows
        yield from in_order(read, (paths[start : start + BATCH] for start in range(0, len(paths), BATCH)), cores())
    if faults:
        more = [f"and {len(faults) - 10:,} more"] if len(faults) > 10 else []
        listed = "\n  ".join(sorted(faults)[:10] + more)
        raise BadInput(f"{len(faults):,} of {len(paths):,} images cannot be read; replace or remove:\n  {listed}")


def cause(error: Exception) -> str:
    if isinstance(error, UnidentifiedImageError):
        return f"damaged, or not one of {', '.join(FORMATS)}"
    if isinstance(error, Image.DecompressionBombError):
        return f"over the limit of {MAX_PIXELS:,} pixels"
    return getattr(error, "strerror", None) or str(error)


def pixels(image: Image.Image, height: int, width: int, deep: bool = False) -> NDArray[Any]:
    """An image upright, opaque and scaled whole to (height, width, 1 or 3); with `deep`, 16 bits stay as floats."""
    if image.width * image.height > MAX_PIXELS:
        raise Image.DecompressionBombError
    side = max(height, width)
    image.draft(None, (side, side))  # JPEG decodes straight to a half, a quarter or an eighth
    image.load()
    turn = UPRIGHT.get(image.getexif().get(ExifTags.Base.Orientation, 1))
    image = _grey_or_rgb(image, deep)
    if turn is not None:
        image = image.transpose(turn)
    return np.asarray(_scaled(image, height, width)).reshape(height, width, -1)


def is_deep(image: Image.Image) -> bool:
    """Whether it has more than 8 bits a pixel."""
    return image.mode.startswith(("I", "F"))


def _grey_or_rgb(image: Image.Image, deep: bool) -> Image.Image:
    if is_deep(image):  # Pillow's own conversion would clip these to white
        values, white = np.asarray(image), 1 if image.mode == "F" else 65535
        if not 0 <= values.min() <= values.max() <= white:
            raise ValueError(f"its values lie outside 0–{white}")
        values = values.astype(np.float32) / np.float32(white)
        return Image.fromarray(values if deep else np.rint(values * 255).astype(np.uint8))
    mode = "L" if image.mode in ("1", "L", "LA") else "RGB"
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image if image.mode == mode else image.convert(mode)


def _scaled(image: Image.Image, height: int, width: int) -> Image.Image:
    return image.resize((width, height), Image.Resampling.BILINEAR)


def resize(images: NDArray[Any], side: int) -> NDArray[Any]:
    """(N, H, W, C) of uint8 or float32 as squares, by the same filter as image files."""
    out = np.empty((len(images), side, side, images.shape[3]), images.dtype)
    for row, channel in np.ndindex(len(images), images.shape[3]):
        out[row, :, :, channel] = np.asarray(_scaled(Image.fromarray(images[row, :, :, channel]), side, side))
    return out


def sample(count: int) -> range:
    """Positions spread over a dataset, at which to look at sizes."""
    return range(0, count, max(1, count // SIZE_SAMPLE))


def header(path: str | Path) -> Image.Image | None:
    """The image's size and mode without its pixels, or None for a file that `decode` will name."""
    try:
        with warnings.catch_warnings(action="ignore"), Image.open(path, formats=FORMATS) as image:
            return image
    except UNREADABLE:
        return None


def choose_side(sizes: Sequence[Sequence[int]], limit: int) -> int:
    """The side of squares that are all alike, else a multiple of 8 near the typical side; never above `limit`."""
    sides = [side for size in sizes for side in size] or [limit]
    typical = sides[0] if len(set(sides)) == 1 else max(8, round(statistics.median(sides) / 8) * 8)
    return min(typical, limit)
