"""Photographs in a folder for each class, with or without folders for the splits."""

import os
from collections.abc import Container, Iterable
from dataclasses import dataclass, field
from pathlib import Path

from toprung.trainables.data.images import composed, is_image, walk
from toprung.trainables.data.pool import Source, photographs
from toprung.trainables.data.splits import some, split_named
from toprung.trainables.data.types import SPLITS
from toprung.trainables.errors import BadInput


@dataclass
class Tree:
    """The images in a folder, and its subfolders that hold any."""

    images: list[str] = field(default_factory=list)
    folders: dict[str, "Tree"] = field(default_factory=dict)

    def all(self) -> Iterable[str]:
        yield from self.images
        for tree in self.folders.values():
            yield from tree.all()


def find(root: Path) -> Source | None:
    """The dataset in `root`, or None if no folders there can be classes."""
    tree, strays = Tree(), []
    for path in walk(root):
        *folders, name = path[len(str(root)) :].lstrip(os.sep).split(os.sep)  # noqa: PTH206 (far faster than Path)
        if not is_image(name):
            strays.append("/".join([*folders, name]))
            continue
        branch = tree
        for folder in folders:
            branch = branch.folders.setdefault(composed(folder), Tree())
        branch.images.append(path)

    notes = [f"Skipped files that are not images: {some(map(composed, strays))}."] if strays else []
    top = _unwrapped(tree, notes)
    parts = _parts(root, top, notes)
    if not parts or not parts["train"].folders:
        return None
    if len(parts["train"].folders) == 1 and any(name.lower().endswith(".csv") and "/" not in name for name in strays):
        return None  # images/ beside labels.csv

    rows = []
    classes = parts["train"].folders
    spelt = {name.casefold(): name for name in classes}
    for split, part in parts.items():
        labels = {name: name if name in classes else spelt.get(name.casefold(), name) for name in part.folders}
        if split == "test" and not classes.keys() & labels.values():
            notes.append("The test folder has no folders named like the training classes, so it is not used.")
        elif not labels:
            raise BadInput(f"{part.images[0]}: in no class folder; sort the validation images as the training ones are")
        else:
            rows += [(split, path, labels[name]) for name, folder in part.folders.items() for path in folder.all()]
    used = {path for _, path, _ in rows}
    if loose := [composed(os.path.relpath(path, root)) for path in tree.all() if path not in used]:
        notes.append(f"Skipped images that are in no class folder: {some(loose)}.")
    return photographs(composed(root.name), rows, notes)


def _unwrapped(tree: Tree, notes: list[str], classes: Container[str] = ()) -> Tree:
    """Past the folders that unpacking an archive leaves around its contents."""
    while len(tree.folders) == 1:
        [(name, inner)] = tree.folders.items()
        if name in classes or 10 * len(inner.images) > len(list(inner.all())):  # a cover picture makes no class
            break
        notes.append(f'Looked inside the folder "{name}", which has no sibling.')
        tree = inner
    return tree


def _parts(root: Path, tree: Tree, notes: list[str]) -> dict[str, Tree]:
    """Each split's folder of classes; nothing if the splits' images are not sorted into classes."""
    named = {split: [name for name in tree.folders if split_named(name) == split] for split in SPLITS}
    others = [name for name in tree.folders if split_named(name) is None]
    if not any(tree.folders[name].folders for name in named["train"]):
        # Beside "bus" and "car", "train" is a class. Beside "test", it is not.
        if named["train"] and (named["val"] or named["test"]) and len(others) < 2:
            return {}
        for name in named["val"] + named["test"]:
            if tree.folders[name].folders.keys() & others:
                raise BadInput(
                    f'{root}: "{name}" is a split among classes; move {some(others)} into a folder named train'
                )
            notes.append(
                f'The folder "{name}" is taken as a class, since there is no train folder of classes beside it.'
            )
        return {"train": tree}
    if others and not named["val"] and not named["test"]:
        raise BadInput(
            f'{root}: cannot tell whether "{named["train"][0]}" is the training split or a class beside {some(others)};'
            " give that folder itself as the dataset, or rename the class"
        )
    for names in named.values():
        if len(names) > 1:
            raise BadInput(f"{root}: {' and '.join(names)} name the same split; merge them, or move all but one away")
    train = _unwrapped(tree.folders[named.pop("train")[0]], notes)
    rest = {split: _unwrapped(tree.folders[names[0]], notes, train.folders) for split, names in named.items() if names}
    return {"train": train} | rest
