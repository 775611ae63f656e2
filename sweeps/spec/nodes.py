"""What a user wrote, each value with the place where it was written."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from enum import IntEnum
from pathlib import Path
from typing import Any, NoReturn

from toprung.trainables.errors import BadInput, unknown

MAX_DEPTH = 20
MAX_VALUES = 10_000

# Other tools' words, too far from ours for the nearest spelling to find them.
_SYNONYMS = {
    "learning_rate": "lr", "wd": "weight_decay", "l2": "weight_decay", "bs": "batch_size", "num_samples": "trials",
    "min": "low", "max": "high", "lower": "low", "upper": "high", "param_space": "space", "parameters": "space",
    "sampler": "search", "pruner": "pruning", "arch": "model",
}  # fmt: skip


class Layer(IntEnum):
    """A later layer overrides an earlier one. What is built in gives way quietly where it does not apply."""

    BUILT_IN = 0
    WRITTEN = 1
    COMMAND = 2


@dataclass(frozen=True, eq=False)
class Node:
    value: Any  # a scalar, a function, a list of nodes or a dict of nodes
    place: str
    layer: Layer
    folder: Path = Path()  # what its paths are relative to
    text: str | None = None  # a scalar as it was typed: the folder 007 is not the number 7

    def holding(self, value: Any) -> "Node":
        return replace(self, value=value, text=None)

    def refuse(self, message: str) -> NoReturn:
        # A no-break space or an escape code is the very fault, so it must show.
        shown = (letter if letter.isprintable() else ascii(letter)[1:-1] for letter in f"{self.place}: {message}")
        raise BadInput("".join(shown)) from None

    def must_be(self, name: str, legal: str) -> NoReturn:
        self.refuse(f"{name} is {self}; it must be {legal}")

    def refuse_name(self, what: str, name: str, known: Iterable[str]) -> NoReturn:
        names = list(known)
        if ":" in name and self.value is None:
            self.refuse(f'"{name}" reads as one word; put a space after the colon')
        if (ours := _SYNONYMS.get(name.lower())) in names:
            self.refuse(f'unknown {what} "{name}"; did you mean "{ours}"?')
        self.refuse(unknown(what, name[:80], names))

    def words(self, name: str) -> str:
        """The value of a key that takes text."""
        text = self.value if self.text is None else self.text
        if self.value is None or not isinstance(text, str) or not text.strip() or "\0" in text:
            self.must_be(name, "text")
        return text

    def path(self, text: str) -> Path:
        # Not resolve(): the target of a link may have neither the name nor the suffix that the user sees.
        return Path(os.path.abspath(self.folder / os.path.expanduser(text)))  # noqa: PTH100, PTH111

    def __str__(self) -> str:
        if self.value is None or (isinstance(self.value, str | list | dict) and not self.value):
            return "empty"
        if isinstance(self.value, list | dict):
            return "a list" if isinstance(self.value, list) else "a mapping"
        shown = f'"{self.value}"' if isinstance(self.value, str) else self.text or repr(self.value)
        return shown if len(shown) <= 80 else f"{shown[:77]}..."


def check_size(node: Node, depth: int, values: int) -> None:
    if depth > MAX_DEPTH:
        node.refuse(f"nested more than {MAX_DEPTH} deep; a sweep needs about five levels")
    if values > MAX_VALUES:
        node.refuse(f"more than {MAX_VALUES:,} values, counting what aliases repeat; write long lists as ranges")


def _from_tune(domain: Any, at: Node) -> Any:
    """A `ray.tune` domain in a sweep file's words, read by its attributes so that Ray is not imported."""
    if hasattr(domain, "categories"):
        return list(domain.categories)
    sampler = domain.get_sampler()
    step = getattr(sampler, "q", None)
    shape = str(sampler if step is None else sampler.get_sampler())
    if not hasattr(domain, "lower") or shape not in ("Uniform", "LogUniform"):
        at.refuse("this ray.tune domain has no bounds to search; use choice, uniform, loguniform or randint")
    # Tune leaves out the upper bound of integers, unless they come in steps above 1.
    high = domain.upper - (type(domain).__name__ == "Integer" and step in (None, 1))
    cast = int if type(domain).__name__ == "Integer" else float
    return {"low": cast(domain.lower), "high": cast(high), "log": shape == "LogUniform", "step": step}


def from_python(value: Any, place: str, layer: Layer) -> Node:
    at, count = Node(None, place, layer, Path.cwd()), 0

    def wrap(item: Any, depth: int) -> Node:
        nonlocal count
        count += 1
        check_size(at, depth, count)
        if type(item).__module__.startswith("ray.tune"):
            item = _from_tune(item, at)
        elif type(item).__module__ == "numpy" and getattr(item, "ndim", 2) < 2 and item.size < MAX_VALUES:
            item = item.tolist()
        elif isinstance(item, Path) and os.path.exists(item):  # noqa: PTH110
            item = item.absolute()  # Path("mnist") is that folder, not the built-in dataset
        if isinstance(item, Mapping):
            if list(item) == ["grid_search"]:
                return wrap(item["grid_search"], depth + 1)
            return at.holding({key: wrap(inner, depth + 1) for key, inner in item.items()})
        if isinstance(item, list | tuple | range):
            return at.holding([wrap(inner, depth + 1) for inner in item])
        return at.holding(os.fspath(item) if isinstance(item, os.PathLike) else item)

    return wrap(value, 0)
