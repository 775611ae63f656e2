"""What a preset declares, and the scripts that declare one."""

import importlib
from collections.abc import Iterator, Mapping
from typing import Any

_NAMES = ("optimizers", "learning_rates", "batch_sizes", "schedules", "regularization", "architectures")


class Preset:
    """A named sweep. `keys` are a sweep file's; with `from_recipe`, what they leave out is the model's recipe's."""

    def __init__(self, name: str, about: str, *, from_recipe: bool = False, **keys: Any) -> None:
        self.about = about
        self.from_recipe = from_recipe
        self.keys = {"name": name, "dataset": "fashion_mnist", "baseline": "recipe"} | keys


class _Presets(Mapping[str, Preset]):
    """Imports a script only when asked for it, because the scripts import this package."""

    def __getitem__(self, name: str) -> Preset:
        if name not in _NAMES:
            raise KeyError(name)
        preset: Preset = importlib.import_module(f"toprung.sweeps.{name}").PRESET
        return preset

    def __iter__(self) -> Iterator[str]:
        return iter(_NAMES)

    def __len__(self) -> int:
        return len(_NAMES)


PRESETS: Mapping[str, Preset] = _Presets()
