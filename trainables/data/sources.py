"""Telling what kind of dataset a DataSpec names."""

import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from toprung.trainables import usercode
from toprung.trainables.data import arrays, cifar, folders, named, sheet, tables
from toprung.trainables.data.builtin import DATASETS
from toprung.trainables.data.images import composed
from toprung.trainables.data.pool import Pool, Source
from toprung.trainables.data.splits import some, split_named
from toprung.trainables.data.types import SPLITS, DataSpec
from toprung.trainables.errors import BadInput, match, unknown

KINDS = "a folder with a folder of images for each class, an .npz or CSV file, or file.py:function"


def find(spec: DataSpec) -> Source:
    source = spec.source
    if callable(source):
        return _function(getattr(source, "__name__", type(source).__name__), source)
    if name := match(source, DATASETS):
        return named.find(name, spec.data_dir)
    if reference := usercode.reference(source):
        return _function(f"{reference.path.name}:{reference.name}", lambda: usercode.load(reference)())
    path = Path(source).expanduser().absolute()
    if not os.access(path, os.R_OK):
        if os.sep not in source and not path.suffix:
            raise BadInput(unknown("dataset", source, DATASETS))
        raise BadInput(f"{path}: no such file or folder, or no permission to read it; check the path")
    return _folder(path) if path.is_dir() else _file(path)


def _function(name: str, function: Callable[[], Any]) -> Source:
    def read(pool: Pool) -> None:
        from toprung.trainables.data import functions  # imports torch

        functions.read(function, pool)

    return Source(name, read, None)


def _file(path: Path) -> Source:
    name = composed(path.name)
    if name.lower().endswith(".npz"):
        return Source(name, partial(arrays.read_npz, path), [path])
    if name.lower().endswith(sheet.SUFFIXES):
        return tables.find(name, {"train": path})
    if name.lower().endswith(cifar.ARCHIVES):
        return named.cifar10([path])
    mend = {".zip": "unpack it", ".xlsx": 'save it as "CSV UTF-8"', ".py": f"name its function: {path.name}:FUNCTION"}
    raise BadInput(
        f"{path}: not a kind of dataset that toprung reads; {mend.get(path.suffix.lower(), f'give {KINDS}')}"
    )


def _folder(path: Path) -> Source:
    if source := named.in_folder(path) or named.in_folder(path / "raw"):
        return source
    sheets = [file for file in sorted(path.glob("[!.]*")) if file.name.lower().endswith(sheet.SUFFIXES)]
    if source := folders.find(path):
        for file in sheets:
            _check_agreement(source, file)
        return source
    by_split = {split: [file for file in sheets if split_named(file.name) == split] for split in SPLITS}
    by_split["train"] = by_split["train"] or [
        file for file in sheets if not split_named(file.name) and "submission" not in file.name.lower()
    ]
    if not by_split["train"]:
        raise BadInput(f"{path}: holds no class folders of images and no CSV file of labels; give {KINDS}")
    if crowded := [file.name for files in by_split.values() if len(files) > 1 for file in files]:
        raise BadInput(f"{path}: cannot choose among {some(crowded)}; give one of them as the dataset")
    return tables.find(composed(path.name), {split: files[0] for split, files in by_split.items() if files})


def _check_agreement(source: Source, file: Path) -> None:
    """Folders such as part_1 and part_2 look like classes, while a CSV file beside them holds the real ones."""
    try:
        listed = tables.find(file.name, {"train": file}).labels
    except BadInput:
        return  # it lists no images, and is reported as a stray file
    pairs = {(source.labels[path], label) for path, label in listed.items() if path in source.labels}
    if len(pairs) > len({folder for folder, _ in pairs}):
        raise BadInput(
            f"{file}: labels the images otherwise than their folders do;"
            " give this file as the dataset to use its labels, or move it away to use the folders'"
        )
