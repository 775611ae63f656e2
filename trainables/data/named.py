"""Finding a built-in dataset: under the data root, then where Debian puts it, then by download."""

import importlib.util
import os
from functools import partial
from pathlib import Path

import numpy as np

from toprung.trainables.data import cifar, idx
from toprung.trainables.data.builtin import DATASETS
from toprung.trainables.data.pool import Pool, Source
from toprung.trainables.errors import BadInput
from toprung.trainables.files import cache_dir


def find(name: str, data_dir: Path | None) -> Source:
    entry = DATASETS[name]
    if entry.download is None:
        return _digits()
    chosen = data_dir or os.environ.get("TOPRUNG_DATA")
    root = Path(chosen).expanduser().absolute() if chosen else None
    downloads = cache_dir().absolute() / "downloads"
    places = [root / under for under in (entry.folder, Path(entry.folder).parent, name, "")] if root else []
    places += [Path(entry.system)] if entry.system else []
    for folder in [*places, downloads / entry.folder]:
        if source := in_folder(folder, name):
            return source

    from toprung.trainables.data.download import fetch

    folder = (root if root and os.access(root, os.W_OK) else downloads) / entry.folder
    try:
        fetch(entry.download, folder)
    except OSError as error:
        raise BadInput(
            f"{name} is not in {root or 'the cache'} and could not be downloaded ({error})."
            f" Get {', '.join(entry.download.checksums)} from {entry.download.url} and put"
            f" {'them' if len(entry.download.checksums) > 1 else 'it'} in {folder}, or give --data-dir"
        ) from None
    if source := in_folder(folder, name):
        return source
    raise BadInput(f"{folder}: these files are another dataset's, not {name}'s; move them away")


def in_folder(folder: Path, name: str | None = None) -> Source | None:
    """The dataset called `name` in this folder, or without a name, any dataset in a built-in's format."""
    wanted = DATASETS[name].format if name else None
    if wanted != "cifar" and (paths := idx.locate(folder)):
        start = idx.first_labels(paths)
        actual = next((known for known, entry in DATASETS.items() if entry.first_labels == start), name)
        if actual is None:
            return Source(folder.name, partial(idx.read, paths, None), paths)
        if name in (None, actual):
            entry = DATASETS[actual]
            return Source(actual, partial(idx.read, paths, entry.classes), paths, entry.validation)
    if wanted != "idx" and (paths := cifar.locate(folder)):
        return cifar10(paths)
    return None


def cifar10(paths: list[Path]) -> Source:
    return Source("cifar10", partial(cifar.read, paths), paths, DATASETS["cifar10"].validation)


def _digits() -> Source:
    # Importing scikit-learn takes a second; its file takes milliseconds.
    package = importlib.util.find_spec("sklearn")
    assert package and package.origin
    path = Path(package.origin).parent / "datasets" / "data" / "digits.csv.gz"

    def read(pool: Pool) -> None:
        table = np.loadtxt(path, np.int64, delimiter=",")
        images = np.rint(table[:, :64] * (255 / 16)).astype(np.uint8)
        pool.add("train", images.reshape(-1, 8, 8, 1), list(map(str, table[:, 64].tolist())))

    return Source("digits", read, [path])
