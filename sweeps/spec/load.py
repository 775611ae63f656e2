"""From a command line's target, options and `--set`s to a Sweep."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from toprung.sweeps.spec.draft import Draft
from toprung.sweeps.spec.nodes import Layer, Node, from_python
from toprung.sweeps.spec.presets import PRESETS, Preset
from toprung.sweeps.spec.recipes import RECIPES, Recipe
from toprung.sweeps.spec.settings import read_settings
from toprung.sweeps.spec.sweep import Sweep
from toprung.sweeps.spec.text import read_file, read_value
from toprung.trainables.data.builtin import DATASETS
from toprung.trainables.errors import BadInput, match, unknown

_ONE_RUN = {"trials": 1, "seeds": 0, "search": "random", "pruning": "none", "compare": None, "baseline": None}
# Taken as typed, since a path may hold # or ": ".
_TEXT_KEYS = ("name", "dataset", "data_dir")


def _command_line(options: Mapping[str, Any] | None, sets: Sequence[str]) -> list[Node]:
    given = [
        from_python({key: value}, f"--{key.replace('_', '-')}", Layer.COMMAND)
        for key, value in (options or {}).items()
        if value is not None
    ]
    for assignment in sets:
        key, _, text = (part.strip() for part in assignment.partition("="))
        at = Node(None, f"--set {key}", Layer.COMMAND, Path.cwd())
        if not key or not text:
            at.refuse("write it as KEY=VALUE, such as --set lr=1e-3")
        literal = match(key, _TEXT_KEYS) and text != "null"
        given.append(at.holding({key.removeprefix("space."): at.holding(text) if literal else read_value(text, at)}))
    return given


def _file(target: str | Path, what: str, known: Mapping[str, Any]) -> tuple[Draft, Node]:
    path = Path(os.path.expanduser(target))  # noqa: PTH111 (Path.expanduser raises on an unknown user)
    if not os.path.exists(path) and not path.suffix and len(path.parts) == 1:  # noqa: PTH110
        for command, names in (("run", PRESETS), ("train", RECIPES)):
            if name := match(str(target), names):
                raise BadInput(f"{name} is not a {what}; use toprung {command} {name}")
        raise BadInput(unknown(f"{what} or file", str(target), known))
    if path.suffix == ".py":
        raise BadInput(f"{path}: a script, not a {what} or a YAML file; run it with python, or give it as --model")
    draft = Draft(str(path))
    draft.keys["name"] = Node("".join(filter(str.isprintable, path.stem)).strip() or None, str(path), Layer.BUILT_IN)
    node = read_file(path)
    if node.value is None:
        node.refuse("the file is empty; start it with a line such as dataset: fashion_mnist")
    return draft, node


def _is_whole_grid(draft: Draft) -> bool:
    try:
        return "search" in draft.keys and Sweep.of(draft).whole_grid
    except BadInput:  # the command line may yet mend it
        return False


def load_sweep(
    target: str | Path | Preset, options: Mapping[str, Any] | None = None, sets: Sequence[str] = ()
) -> Sweep:
    """A preset, by name or declaration, or a sweep file."""
    if isinstance(target, str) and (name := match(target, PRESETS)):
        target = PRESETS[name]
    if isinstance(target, Preset):
        draft = Draft(f"preset {target.keys['name']}", from_recipe=target.from_recipe)
        draft.add_built_in(target.keys, draft.place)
    else:
        draft, node = _file(target, "preset", PRESETS)
        draft.add_sweep(node)
        if sets or options:
            draft.whole_grid = _is_whole_grid(draft)
    for node in _command_line(options, sets):
        draft.add(node, flat=True)
    return Sweep.of(draft)


def _recipe(name: str, recipe: Recipe, given: list[Node]) -> Draft:
    asked = Draft(name)
    for node in given:
        asked.add(node, flat=True)
    dataset = str(asked.keys["dataset"].value) if "dataset" in asked.keys else recipe.dataset
    dataset = match(dataset, DATASETS) or dataset
    own = dataset == recipe.dataset
    draft = Draft(f"recipe {name}", fit_batch=not own)
    keys = {"name": name, "dataset": recipe.dataset, "model": recipe.model, "epochs": recipe.epochs}
    split = recipe.split if own else {}
    draft.add_built_in({**keys, "keep": recipe.keep, **split, **recipe.config_on(dataset)}, draft.place)
    return draft


def load_training(target: str | Path, options: Mapping[str, Any] | None = None, sets: Sequence[str] = ()) -> Sweep:
    """A recipe, or a file that holds one configuration, as a sweep of one trial."""
    given = _command_line(options, sets)
    if isinstance(target, str) and (name := match(target, RECIPES)):
        draft = _recipe(name, RECIPES[name], given)
    else:
        draft, node = _file(target, "recipe", RECIPES)
        draft.add(node, flat=True)
    for node in given:
        draft.add(node, flat=True)
    settings = read_settings({key: node for key, node in draft.keys.items() if node.value is not None})
    for key, value in _ONE_RUN.items():
        asked = draft.keys.get(key)
        if asked and asked.layer is Layer.COMMAND and getattr(settings, key, asked.value) != value:
            asked.refuse(f"train runs one configuration once, so {key} does not apply; drop it, or use toprung run")
    draft.add_built_in(_ONE_RUN, draft.place)
    return Sweep.of(replace(draft, single=True))
