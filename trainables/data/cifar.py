"""CIFAR-10 in its binary or its Python format, as a folder or an archive."""

import io
import lzma
import pickle
import tarfile
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
from numpy.typing import NDArray

from toprung.trainables.data.builtin import DATASETS
from toprung.trainables.data.pool import Pool
from toprung.trainables.errors import BadInput

BATCHES = (*(f"data_batch_{number}" for number in range(1, 6)), "test_batch")
ARCHIVES = (".tar", ".tar.gz", ".tgz", ".tar.xz", ".tar.bz2")
VALUES = 3 * 32 * 32


def locate(root: Path) -> list[Path] | None:
    """The six batches, or the archive, in or under `root`."""
    for folder in (root / "cifar-10-batches-bin", root / "cifar-10-batches-py", root):
        for suffix in (".bin", ""):
            batches = [folder / f"{name}{suffix}" for name in BATCHES]
            if any(path.is_file() for path in batches):
                if missing := [path.name for path in batches if not path.is_file()]:
                    raise BadInput(f"{folder}: CIFAR-10 lacks {', '.join(missing)}; unpack its archive again")
                return batches
    archives = [path for start in ("cifar-10[-.]*", "cifar10[-.]*") for path in sorted(root.glob(start))]
    return [path for path in archives if path.name.endswith(ARCHIVES) and "matlab" not in path.name][:1] or None


class _Inert:
    """Stands for NumPy's constructors in a pickle, and only remembers the state that it is given."""

    state: Any = None

    def __init__(self, *arguments: Any) -> None:
        self.arguments = arguments

    def __setstate__(self, state: Any) -> None:
        self.state = state


class _Unpickler(pickle.Unpickler):
    """Builds plain containers. No function that the file names is ever called."""

    def find_class(self, module: str, name: str) -> Any:
        if module.partition(".")[0] == "numpy" and name in ("_reconstruct", "_frombuffer", "ndarray", "dtype"):
            return _Inert
        if (module, name) == ("_codecs", "encode"):  # how Python 3 writes bytes in the old protocols
            return lambda text, _: text.encode("latin-1")
        raise pickle.UnpicklingError(f"it asks to run {module}.{name}")


def _unpickle(content: bytes) -> tuple[NDArray[np.uint8], list[int]]:
    loaded = _Unpickler(io.BytesIO(content), encoding="bytes").load()
    batch = {key.decode() if isinstance(key, bytes) else key: value for key, value in loaded.items()}
    data, labels = batch["data"], [int(label) for label in batch["labels"]]
    raw = data.state[-1] if data.state else data.arguments[0]
    by_column = data.state[-2] if data.state else data.arguments[3] == "F"
    return np.frombuffer(raw, np.uint8).reshape((len(labels), VALUES), order="F" if by_column else "C"), labels


def _batch(place: str, content: bytes) -> tuple[NDArray[np.uint8], list[int]]:
    if place.endswith(".bin"):
        if not content or len(content) % (VALUES + 1):
            raise BadInput(f"{place}: truncated, or not a CIFAR-10 batch ({len(content):,} bytes); fetch it again")
        records = np.frombuffer(content, np.uint8).reshape(-1, VALUES + 1)
        return records[:, 1:], records[:, 0].tolist()
    try:
        return _unpickle(content)
    except (pickle.UnpicklingError, EOFError, LookupError, AttributeError, TypeError, ValueError, MemoryError) as error:
        raise BadInput(f"{place}: truncated, or not a CIFAR-10 batch ({error}); fetch it again") from None


def _contents(paths: Sequence[Path]) -> Iterator[tuple[str, str, bytes]]:
    """Each batch's name, place and bytes. An archive is read as a stream, and nothing is unpacked to disk."""
    for path in paths:
        try:
            if path.stem in BATCHES:
                yield path.stem, str(path), path.read_bytes()
                continue
            with tarfile.open(path) as archive:
                for member in archive:
                    name = PurePosixPath(member.name).name.removesuffix(".bin")
                    if name in BATCHES and member.isfile() and (file := archive.extractfile(member)):
                        yield name, f"{path}: {member.name}", file.read()
        except (OSError, EOFError, tarfile.TarError, zlib.error, lzma.LZMAError) as error:
            cause = getattr(error, "strerror", None) or "truncated, or not a tar archive"
            raise BadInput(f"{path}: {cause}; fetch it again") from None


def read(paths: Sequence[Path], pool: Pool) -> None:
    pool.classes = DATASETS["cifar10"].classes  # the meta file says no more than this
    batches = {name: _batch(place, content) for name, place, content in _contents(paths)}
    if missing := [name for name in BATCHES if name not in batches]:
        raise BadInput(f"{paths[0]}: not CIFAR-10, as it lacks {', '.join(missing)}; unpack any other archive first")
    for name in BATCHES:
        images, labels = batches.pop(name)
        split = "test" if name == "test_batch" else "train"
        pool.add(split, images.reshape(-1, 3, 32, 32).transpose(0, 2, 3, 1), list(map(str, labels)))
