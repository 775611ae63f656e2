"""A sweep before it is checked: a preset, a file and a command line laid over one another."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from toprung.sweeps.spec.domains import is_cases
from toprung.sweeps.spec.nodes import Layer, Node, from_python
from toprung.sweeps.spec.presets import PRESETS
from toprung.sweeps.spec.settings import KEYS
from toprung.trainables.config import PARAMETERS
from toprung.trainables.errors import match

# A model's own knob cannot have the name of a column of the tables, or of an argument that the data decides.
_TAKEN = ("trial", "stage", "state", "seconds", "val_accuracy", "val_loss", "in_channels", "num_classes")


def _entries(node: Node, what: str, known: Callable[[str], str | None]) -> dict[str, Node]:
    if not isinstance(node.value, dict):
        node.must_be(what, 'a mapping, with a "key: value" on each line')
    found: dict[str, Node] = {}
    for key, entry in node.value.items():
        name = known(str(key)) or str(key)
        if name in found:
            entry.refuse(f'"{name}" is repeated (first at {found[name].place}); keep one')
        found[name] = entry
    return found


def parameters(node: Node, what: str) -> dict[str, Node]:
    return _entries(node, what, lambda key: match(key, PARAMETERS))


@dataclass
class Draft:
    place: str
    keys: dict[str, Node] = field(default_factory=dict)
    # For each parameter, what was written for it, the last word first. Only a per-value mapping leaves room for more.
    space: dict[str, list[Node]] = field(default_factory=dict)
    from_recipe: bool = False
    single: bool = False  # one configuration, for `toprung train`
    fit_batch: bool = True  # a built-in batch size gives way to a small dataset
    whole_grid: bool = False  # the file's `trials` is its grid's size, so it follows a grid that --set changes

    def add(self, node: Node, *, flat: bool = False) -> None:
        """Lay a mapping of keys over what is here. If `flat`, parameters may stand beside the keys."""
        entries = _entries(node, "a sweep", lambda key: match(key, [*KEYS, *PARAMETERS]))
        space = entries.pop("space", node.holding(None))
        inner = {} if space.value is None else parameters(space, "space")
        for name, entry in entries.items():
            if name in inner and (name == "model" or name in PARAMETERS):
                inner[name].refuse(f'"{name}" is repeated (also at {entry.place}); keep one')
            if name in KEYS and name != "model":
                self.keys[name] = entry
            elif flat or name == "model":
                self.set(name, entry)
            elif name in PARAMETERS:
                entry.refuse(f'{name} is a parameter; put it under "space", or use toprung train for one run')
            else:
                entry.refuse_name("key", name, [*KEYS, *PARAMETERS])
        for name, entry in inner.items():
            self.set(name, entry)

    def add_sweep(self, node: Node) -> None:
        """`add` a whole sweep, which searches the optimizers preset's space if it brings none."""
        space = _entries(node, "a sweep", lambda key: match(key, KEYS)).get("space")
        if space is None or space.value is None:
            self.add_built_in({"space": PRESETS["optimizers"].keys["space"]}, f"{self.place}: the default space")
        self.add(node)

    def add_built_in(self, keys: dict[str, Any], place: str) -> None:
        self.add(from_python(keys, place, Layer.BUILT_IN), flat=True)

    def set(self, name: str, node: Node) -> None:
        if name in KEYS and name != "model":
            node.refuse(f'{name} is the same for every trial, so it cannot be in "space"; move it to the top level')
        if name in _TAKEN:
            node.refuse(f"toprung sets {name} itself; leave it out, or give your parameter another name")
        if node.value is None and name in PARAMETERS:
            self.space.pop(name, None)
        else:
            self.space[name] = [node, *self.space.get(name, [])] if is_cases(node) else [node]
