"""What both hand-written sweeps share: the models, the space, and Ray's own OptunaSearch and ASHAScheduler."""

import argparse
import json
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import optuna
import torch
from ray import tune
from ray.tune.schedulers import ASHAScheduler
from ray.tune.search.optuna import OptunaSearch
from torch import nn, optim

MEAN, STD = 0.286, 0.353


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser()
    parser.add_argument("spec", type=lambda path: json.loads(Path(path).read_text()), help="as toprung is given")
    parser.add_argument("arrays", type=Path, help="a folder with the same splits as .npy files")
    parser.add_argument("out", type=Path)
    return parser.parse_args()


def make_model(name: str, dropout: float) -> nn.Module:
    if name == "logreg":
        return nn.Sequential(nn.Flatten(), nn.Linear(784, 10))
    if name == "mlp":
        return nn.Sequential(
            nn.Flatten(),
            *(nn.Linear(784, 256), nn.ReLU(), nn.Dropout(dropout)),
            *(nn.Linear(256, 128), nn.ReLU(), nn.Dropout(dropout)),
            nn.Linear(128, 10),
        )
    return nn.Sequential(
        *(nn.Conv2d(1, 32, 3, padding=1), nn.BatchNorm2d(32), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Conv2d(32, 64, 3, padding=1), nn.BatchNorm2d(64), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Flatten(), nn.Linear(64 * 7 * 7, 128), nn.ReLU(), nn.Dropout(dropout), nn.Linear(128, 10)),
    )


def make_optimizer(model: nn.Module, config: dict[str, Any], steps: int) -> tuple[optim.Optimizer, Any]:
    """With a scheduler to step after each batch; `steps` is the number in an epoch."""
    name, total = config["optimizer"], steps * config["epochs"]
    lr = config[f"lr_{name}"]
    optimizer: optim.Optimizer
    if name in ("sgd", "momentum", "nesterov"):
        optimizer = optim.SGD(model.parameters(), lr, momentum=0.9 * (name != "sgd"), nesterov=name == "nesterov")
    else:
        kinds = {"adagrad": optim.Adagrad, "rmsprop": optim.RMSprop, "adam": optim.Adam, "adamw": optim.AdamW}
        optimizer = kinds[name](model.parameters(), lr=lr, weight_decay=0)
    schedulers = {
        "constant": lambda: optim.lr_scheduler.ConstantLR(optimizer, 1.0),
        "step": lambda: optim.lr_scheduler.StepLR(optimizer, 3 * steps, 0.5),
        "cosine": lambda: optim.lr_scheduler.CosineAnnealingLR(optimizer, total),
        "one_cycle": lambda: optim.lr_scheduler.OneCycleLR(optimizer, lr, total, cycle_momentum=False),
    }
    return optimizer, schedulers[config["schedule"]]()


def train_step(model: nn.Module, optimizer: optim.Optimizer, scheduler: Any, x: torch.Tensor, y: torch.Tensor) -> None:
    optimizer.zero_grad()
    nn.functional.cross_entropy(model(x), y).backward()
    optimizer.step()
    scheduler.step()


def space(spec: dict[str, Any], trial: optuna.Trial) -> dict[str, Any]:
    ranges = spec["space"]
    name = trial.suggest_categorical("optimizer", ranges["optimizer"])
    trial.suggest_float(f"lr_{name}", **ranges["lr"][name])
    trial.suggest_categorical("batch_size", ranges["batch_size"])
    trial.suggest_categorical("schedule", ranges["schedule"])
    if "dropout" in ranges:
        trial.suggest_float("dropout", **ranges["dropout"])
    return {"model": spec["model"], "epochs": spec["epochs"]}


def search(trainable: Callable[..., None], spec: dict[str, Any], out: Path, **options: Any) -> None:
    """Run the sweep, and print its best final accuracy and the epochs that it trained."""
    settings = tune.TuneConfig(
        metric="val_accuracy",
        mode="max",
        num_samples=spec["trials"],
        search_alg=OptunaSearch(partial(space, spec), metric="val_accuracy", mode="max", seed=spec["seed"]),
        scheduler=ASHAScheduler(max_t=spec["epochs"], grace_period=1, reduction_factor=3),
        **options,
    )
    results = tune.Tuner(
        trainable, tune_config=settings, run_config=tune.RunConfig(storage_path=str(out), verbose=0)
    ).fit()
    table = results.get_dataframe()
    print(json.dumps({"val_accuracy": table["val_accuracy"].max(), "epochs": int(table["training_iteration"].sum())}))
