"""The recipes: one named configuration each, as its tutorial trains it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from toprung.trainables.config import Value


@dataclass(frozen=True)
class Recipe:
    about: str
    dataset: str
    model: str
    epochs: int
    config: Mapping[str, Value]
    split: Mapping[str, Any] = field(default_factory=dict)  # holds for its own dataset alone
    keep: str = "last"

    def config_on(self, dataset: str) -> dict[str, Value]:
        config = dict(self.config)
        # A mirrored digit is no digit.
        if dataset in ("digits", "mnist") and "augment" in config:
            config["augment"] = "none"
        return config


_AS_IMAGENET: dict[str, Value] = {"rgb": True, "normalize": "imagenet", "augment": "flip+crop"}

RECIPES = {
    "mnist-logreg": Recipe(
        "logistic regression on MNIST with SGD", "mnist", "logreg", 10,
        {"optimizer": "sgd", "lr": 1e-3, "batch_size": 100, "normalize": "none"},
        split={"validation": 10_000},
    ),
    "fashion-mlp": Recipe(
        "an MLP on Fashion-MNIST with Adam", "fashion_mnist", "mlp", 10,
        {"optimizer": "adam", "lr": 1e-3, "batch_size": 128},
        split={"validation": 10_000},
    ),
    "fashion-small-cnn": Recipe(
        "a small CNN on Fashion-MNIST with Adam", "fashion_mnist", "small_cnn", 3,
        {"optimizer": "adam", "lr": 1e-3, "batch_size": 128, **_AS_IMAGENET},
        split={"validation": 5_000, "split": "last"},
    ),
    "fashion-resnet18": Recipe(
        "ResNet-18 fine-tuned on Fashion-MNIST with Adam", "fashion_mnist", "resnet18", 3,
        {"optimizer": "adam", "lr": 3e-4, "batch_size": 128, "pretrained": True, **_AS_IMAGENET},
        split={"validation": 5_000, "split": "last"},
    ),
    # Its tutorial gives no rate, batch size or decay: those three are our choice.
    "fashion-cnn3": Recipe(
        "a three-block CNN on Fashion-MNIST with AdamW and a cosine schedule", "fashion_mnist", "cnn3", 15,
        {"optimizer": "adamw", "lr": 2e-3, "batch_size": 64, "weight_decay": 1e-4, "schedule": "cosine",
         "augment": "flip+rotate"},
    ),
    "cifar10-resnet50": Recipe(
        "ResNet-50 fine-tuned on CIFAR-10 with momentum and a cosine schedule", "cifar10", "resnet50", 5,
        {"optimizer": "momentum", "momentum": 0.9, "lr": 1e-3, "batch_size": 256, "schedule": "cosine",
         "lr_floor": 0.01, "augment": "flip+crop", "normalize": "dataset", "pretrained": True, "stem": "standard"},
        keep="best",
    ),
}  # fmt: skip

_ADAM = Recipe("Adam at its usual rate", "", "", 9, {"optimizer": "adam"})


def recipe_of(model: str) -> Recipe:
    return next((recipe for recipe in RECIPES.values() if recipe.model == model), _ADAM)
