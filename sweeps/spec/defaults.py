"""What a parameter is when nobody sets it, given the model, the optimizer and the size of the data."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

from toprung.analysis.space import Choice, Range
from toprung.sweeps.spec.recipes import recipe_of
from toprung.trainables.config import PARAMETERS, Config, Value
from toprung.trainables.data.types import DataInfo
from toprung.trainables.models import MODELS, TIMM
from toprung.trainables.optimizers import OPTIMIZERS

BATCH_WORDS = ("auto", "wide")
_TIMM_LIKE = "resnet18"


def _lowered(lr: float) -> float:
    """Pretrained weights are ruined by the rates that suit random ones."""
    return float(f"{lr / 10:.6g}")


def weight_decays(optimizer: str) -> Range:
    """Decoupled decay is scaled by the rate alone, so it takes far larger numbers to do anything."""
    return Range(1e-3, 1.0, True) if OPTIMIZERS[optimizer].decoupled else Range(1e-6, 1e-2, True)


def largest_batch(info: DataInfo | None) -> int:
    """Grows as the root of the training set, from 32 at 140 images to 512 at 50,000; large images hold it down."""
    if info is None:
        return 512
    by_count = 2 ** round(math.log2(2.4 * math.sqrt(max(1, info.sizes["train"]))))
    by_memory = 2 ** math.floor(math.log2(2**20 / (info.height * info.width)))
    return int(max(32, min(512, by_count, by_memory)))


@dataclass(frozen=True)
class Defaults:
    dataset: str
    largest_batch: int
    from_recipe: bool = False  # the model's recipe comes before the general defaults
    search_lr: bool = True

    def batch_sizes(self, word: str) -> Choice:
        sizes = 5 if word == "wide" else 4 if self.largest_batch == 512 else 3
        return Choice(tuple(self.largest_batch >> shift for shift in reversed(range(sizes))))

    def batch_size(self, usual: int) -> int:
        return min(usual, self.largest_batch // 2)

    def _recipe(self, config: Mapping[str, Value]) -> Mapping[str, Value]:
        return recipe_of(str(config["model"])).config_on(self.dataset) if self.from_recipe else {}

    def lr(self, config: Mapping[str, Value], fine_tuning: set[bool], *, searched: bool = False) -> Choice | Range:
        """`fine_tuning` holds both answers where the trials under `config` differ in it."""
        optimizer, recipe = OPTIMIZERS[str(config["optimizer"])], self._recipe(config)
        if searched or (self.search_lr and not self.from_recipe):
            low, high = optimizer.lr_range
            return Range(_lowered(low) if any(fine_tuning) else low, _lowered(high) if all(fine_tuning) else high, True)
        suits = recipe.get("optimizer") == config["optimizer"] and recipe.get("pretrained", False) in fine_tuning
        if suits and "lr" in recipe:
            return Choice((recipe["lr"],))
        return Choice((_lowered(optimizer.lr) if all(fine_tuning) else optimizer.lr,))

    def value(self, name: str, config: Mapping[str, Value]) -> Value:
        """Of a parameter other than lr. None leaves it to a user's own function."""
        model, recipe = str(config["model"]), self._recipe(config)
        if name == "batch_size":
            return self.batch_size(int(recipe.get(name) or Config.batch_size))
        if name == "momentum":
            return OPTIMIZERS[str(config["optimizer"])].momentum
        if name in recipe:
            return recipe[name]
        if name in PARAMETERS and not PARAMETERS[name].of_model:
            general: Value = getattr(Config, name)
            return general
        built_in = MODELS.get(_TIMM_LIKE if model.startswith(TIMM) else model)
        return built_in.knobs.get(name) if built_in else None


def is_stock(name: str, value: Value) -> bool:
    """Whether toprung itself fills in this value for some model or optimizer."""
    if name == "momentum":
        return any(value == optimizer.momentum for optimizer in OPTIMIZERS.values())
    return any(name in model.knobs and value == model.knobs[name] for model in MODELS.values())
