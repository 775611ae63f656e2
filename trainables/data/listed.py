"""The image files that a CSV file names."""

import os
import posixpath
from functools import cached_property
from pathlib import Path

from toprung.trainables.data.images import composed, is_image, walk
from toprung.trainables.data.splits import some, split_named
from toprung.trainables.errors import BadInput


def _key(path: str) -> str:
    """A path without its case or its image extension."""
    path = composed(path).casefold()
    return path.rpartition(".")[0] if is_image(path) else path


class ListedFiles:
    """Finds a name as a path from the CSV's folder, or else anywhere under it, with or without its extension."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    @cached_property
    def _by_stem(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for path in filter(is_image, walk(self.folder)):
            found.setdefault(_key(path.rpartition(os.sep)[2]), []).append(path)
        return found

    def find(self, name: str, split: str, place: str) -> str:
        name = posixpath.normpath(name.replace("\\", "/"))
        direct = os.path.join(self.folder, os.path.expanduser(name))  # noqa: PTH111, PTH118 (far faster than Path)
        if os.path.isfile(direct):  # noqa: PTH113
            return direct
        found = [
            path
            for path in self._by_stem.get(_key(name.rpartition("/")[2]), [])
            if _key(path).endswith(f"/{_key(name)}")
        ]
        if is_image(name):
            found = [path for path in found if path.lower().endswith(Path(name).suffix.lower())]
        if len(found) > 1:  # train/1.png and test/1.png
            found = [
                path for path in found if split_named(os.path.relpath(Path(path).parent, self.folder)) == split
            ] or found
        if not found:
            raise BadInput(f'{place}: no image "{name}" under {self.folder}; mend the name or remove the row')
        if len(found) > 1:
            raise BadInput(f'{place}: "{name}" could be {some(found)}; write its path from {self.folder}')
        return found[0]
