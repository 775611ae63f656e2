"""A checked sweep, and the plain spec that it becomes once the data is known."""

import unicodedata
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, Self

from toprung.analysis.space import Choice, read_space
from toprung.sweeps.spec.baseline import read_baseline
from toprung.sweeps.spec.cases import leaves
from toprung.sweeps.spec.defaults import Defaults, largest_batch
from toprung.sweeps.spec.draft import Draft
from toprung.sweeps.spec.nodes import Layer, Node, from_python
from toprung.sweeps.spec.recipes import recipe_of
from toprung.sweeps.spec.settings import MAX_TRIALS, Settings, is_off, read_settings
from toprung.sweeps.spec.sources import PYTHON, Sources, from_python_only
from toprung.sweeps.spec.space import Space, possible
from toprung.trainables.data.builtin import DATASETS
from toprung.trainables.data.types import DataInfo, DataSpec
from toprung.trainables.errors import BadInput, match

_FINE_TUNING_SIZE = 128
_NAME_LENGTH = 255
_TRIALS, _TRIALS_A_VALUE = 24, 8


def data_spec_of(spec: Mapping[str, Any], functions: Mapping[str, Callable[..., Any]] | None = None) -> DataSpec:
    """The data of a filled spec. `functions` are a Sweep's, for a dataset that is one."""
    source = spec["dataset"]
    if source.startswith(PYTHON):
        if not functions or source not in functions:
            raise BadInput(from_python_only("dataset", source))
        source = functions[source]
    fine_tunes = True in possible(read_space(spec["space"]).get("pretrained"), {})
    return DataSpec(
        source,
        Path(spec["data_dir"]) if spec["data_dir"] else None,
        spec["split_seed"],
        spec["validation"],
        spec["split"],
        spec["image_size"],
        _FINE_TUNING_SIZE if fine_tunes else DataSpec.size_limit,
    )


def _name(node: Node) -> str:
    name = node.words("name")
    if len(name) > _NAME_LENGTH or any(unicodedata.category(letter) in ("Cc", "Cs") for letter in name):
        node.must_be("name", f"one line of up to {_NAME_LENGTH} characters")
    return name


class Sweep:
    """A sweep, checked on construction. It takes a sweep file's keys, and `ray.tune` domains and functions too."""

    def __init__(self, **keys: Any) -> None:
        draft = Draft("Sweep")
        draft.add_sweep(from_python(keys, "Sweep", Layer.WRITTEN))
        self._check(draft)

    @classmethod
    def of(cls, draft: Draft) -> Self:
        sweep = cls.__new__(cls)
        sweep._check(draft)
        return sweep

    def _check(self, draft: Draft) -> None:
        self._draft, self._sources = draft, Sources()
        self._keys = {key: node for key, node in draft.keys.items() if node.value is not None or key == "pruning"}
        self.code, self.functions = self._sources.code, self._sources.functions
        self.settings: Settings = read_settings(self._keys)
        self.name = _name(self._keys["name"]) if "name" in self._keys else "sweep"
        folder = self._keys.get("data_dir")
        self.data_dir = folder.path(folder.words("data_dir")) if folder else None
        if "dataset" not in self._keys:
            raise BadInput(f"{draft.place}: no dataset is named; add one, such as dataset: fashion_mnist")
        self.dataset = self._sources.dataset(self._keys["dataset"], self.data_dir)
        self._spec = self._fill(None)

    def __repr__(self) -> str:
        return f"Sweep({', '.join(f'{key}={value!r}' for key, value in self._spec.items())})"

    def data_spec(self) -> DataSpec:
        return data_spec_of(self._spec, self.functions)

    def filled(self, info: DataInfo) -> dict[str, Any]:
        """The spec of spec.yaml and the journal, with every default filled in."""
        spec = self._fill(info)
        if self.dataset not in DATASETS and info.height == info.width:
            spec["image_size"] = info.height
        return spec

    def _fill(self, info: DataInfo | None) -> dict[str, Any]:
        draft = self._draft
        self.notes: list[str] = []  # sentences for the user, on what could not be done as asked
        defaults = Defaults(self.dataset, largest_batch(info), draft.from_recipe, search_lr=not draft.single)
        space = Space(draft, self._sources, defaults)
        if draft.single:
            self._check_single(space)
        self._check_subject(space)
        compare, search = self._compare(space), self._search(space)
        spec: dict[str, Any] = {"name": self.name, "dataset": self.dataset}
        spec |= {"data_dir": self.data_dir and str(self.data_dir), **self.settings.model_dump()}
        if draft.from_recipe and "epochs" not in self._keys:
            spec["epochs"] = recipe_of(str(space.choices["model"][0])).epochs
        return spec | {
            "trials": self._trials(space, compare, search),
            "search": search,
            "compare": compare,
            "baseline": read_baseline(self._keys.get("baseline"), space),
            "space": space.plain(),
        }

    def _check_single(self, space: Space) -> None:
        for name, domain in space.domains.items():
            if not isinstance(domain, Choice) or len(domain.values) > 1:
                space.node(name).refuse(
                    f"{name} has several values, but train takes one configuration; give one, or use toprung run"
                )

    def _check_subject(self, space: Space) -> None:
        swept = [
            name
            for name, written in space.written.items()
            if any(leaf.node.value is not None and not leaf.fixed for each in written for leaf, _ in leaves(each))
        ]
        if swept and not any(name in space.domains for name in swept):
            models = " or ".join(map(str, space.choices["model"]))
            space.node("model").refuse(
                f"{self.name} sweeps only {' and '.join(swept)}, which {models} does not take; choose another model"
            )

    def _compare(self, space: Space) -> str | None:
        node = self._keys.get("compare")
        if node is None or is_off(node):
            return None
        text, known = node.words("compare"), list(space.written)
        name = text if text in known else match(text, known) or node.refuse_name("parameter to compare", text, known)
        domain = space.domains.get(name)
        if isinstance(domain, Choice) and len(domain.values) > 1:
            return name
        if node.layer is Layer.BUILT_IN:
            if domain is None:
                self.notes.append(f"{name} is not compared, since the model does not take it.")
        elif not (space.written[name] and isinstance(domain, Choice)) and space.node(name).layer <= node.layer:
            node.refuse(
                f"compare needs one list of values for {name} that holds in every trial; "
                f'write {name}: [a, b] under "space", or drop compare'
            )
        return None

    def _search(self, space: Space) -> str:
        if self.settings.search != "grid":
            return self.settings.search
        node = self._keys["search"]
        if name := space.continuous():
            if node.layer is Layer.BUILT_IN:
                return "tpe"
            (space.node(name) if space.node(name).layer >= node.layer else node).refuse(
                f"a grid cannot cover the continuous range of {name}; list values, add a step, or use search: tpe"
            )
        return "grid"

    def _trials(self, space: Space, compare: str | None, search: str) -> int:
        sizes = space.sizes(compare)
        # Compared values get equal shares, so covering them all takes the largest one's size for each.
        trials, values, size = self.settings.trials, len(sizes), max(sizes) * len(sizes)
        if search == "grid" and size > MAX_TRIALS:
            self._keys["search"].refuse(
                f"the grid has {size:,.0f} points, above the limit of {MAX_TRIALS:,}; list fewer, or use search: tpe"
            )
        node = self._keys.get("trials")
        follows_grid = search == "grid" and self._draft.whole_grid and node and node.layer is not Layer.COMMAND
        if trials is None or node is None or follows_grid:
            trials = int(size if search == "grid" else min(size, max(_TRIALS, _TRIALS_A_VALUE * values)))
        elif trials < values:
            node.refuse(
                f"trials is {trials}, too few to compare {values} values of {compare}; "
                f"raise it to at least {values}, list fewer values, or --set compare=none"
            )
        elif trials > size:
            trials = int(size)
        if trials == size and max(trials, self.settings.trials or 0) > sum(sizes):
            self.notes.append(f"The space holds {sum(sizes):.0f} configurations in all, and each is trained once.")
        self.whole_grid = search == "grid" and trials == size
        return trials
