"""Datasets and models by name, path or function, and the label that each has in a filled spec."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from toprung.sweeps.spec.nodes import Node
from toprung.trainables import usercode
from toprung.trainables.data.builtin import DATASETS
from toprung.trainables.errors import BadInput, match, unknown
from toprung.trainables.models import MODELS, TIMM, knobs

PYTHON = "python:"


def from_python_only(what: str, label: str) -> str:
    return (
        f"the {what} {label} was a Python function, which a file cannot hold; "
        f"pass it again from Python, as Sweep({what}={label.removeprefix(PYTHON)}, ...)"
    )


class Sources:
    def __init__(self) -> None:
        self.code: dict[str, Path] = {}
        self.functions: dict[str, Callable[..., Any]] = {}
        self.knobs: dict[str, frozenset[str] | None] = {}  # by the model's label

    def function(self, function: Callable[..., Any]) -> str:
        name = getattr(getattr(function, "func", function), "__name__", type(function).__name__).strip("<>")
        label, copies = PYTHON + name, 1
        while self.functions.setdefault(label, function) != function:
            copies += 1
            label = f"{PYTHON}{name}_{copies}"
        return label

    def _file(self, what: str, node: Node) -> usercode.Reference | None:
        text = node.words(what)
        if text.startswith(PYTHON):
            node.refuse(from_python_only(what, text))
        if text.endswith(".py"):
            node.refuse(f"{what} names a file but no function in it; write {text}:FUNCTION")
        if (found := usercode.reference(text)) is None:
            return None
        path = node.path(str(found.path))
        if not os.path.isfile(path):  # noqa: PTH113 (Path.is_file raises on a name that is too long)
            node.refuse(f"there is no file {path}; check the {what}'s path")
        return usercode.Reference(path, found.name)

    def dataset(self, node: Node, data_dir: Path | None) -> str:
        if callable(node.value):
            return self.function(node.value)
        if not isinstance(node.value, str) and node.text is None:
            node.must_be("dataset", "a name, a path, file.py:function, or a function that returns the data")
        if source := self._file("dataset", node):
            return str(source)
        text = node.words("dataset")
        if name := match(text, DATASETS):
            return name
        root = data_dir or os.environ.get("TOPRUNG_DATA")
        for path in [node.path(text), *([Path(root).expanduser().absolute() / text] if root else [])]:
            if os.path.exists(path):  # noqa: PTH110
                return str(path)
        if Path(text).suffix or os.sep in text:
            node.refuse(f"there is no file or folder {node.path(text)}; check the dataset's path")
        node.refuse(f"{unknown('dataset', text, DATASETS)} (there is no folder {node.path(text)} either)")

    def model(self, node: Node) -> str:
        label, model = self._model(node)
        if label not in self.knobs:
            self.knobs[label] = knobs(model)
        return label

    def _model(self, node: Node) -> tuple[str, str | Callable[..., Any]]:
        if callable(node.value):
            if hasattr(node.value, "state_dict") and not isinstance(node.value, type):
                node.refuse("model is a network that is already built; pass its class, or a function that builds one")
            return self.function(node.value), node.value
        if source := self._file("model", node):
            try:
                files = usercode.local_files(source.path)
            except BadInput as error:
                node.refuse(str(error))
            for file in files:
                name = file.relative_to(source.path.parent).as_posix()
                if self.code.setdefault(name, file) != file:
                    node.refuse(f"{file} and {self.code[name]} would both be saved as code/{name}; rename one")
            return f"code/{source.path.name}:{source.name}", str(source)
        text = node.words("model")
        if text.lower().startswith(TIMM) and len(text) > len(TIMM):
            name = TIMM + text[len(TIMM) :]
        else:
            name = match(text, MODELS) or node.refuse_name("model", text, [*MODELS, f"{TIMM}NAME", "file.py:function"])
        return name, name

    def named(self, key: Any) -> str | None:
        """The label of the model that a key of a per-model mapping names. It brings in no new model."""
        if callable(key):
            return next((label for label, function in self.functions.items() if function == key), None)
        text = str(key)
        if text in self.knobs or text.startswith(TIMM):
            return text
        if source := usercode.reference(text):
            return f"code/{source.path.name}:{source.name}"
        return match(text, MODELS) or next((label for label in self.knobs if label.endswith(f":{text}")), None)
