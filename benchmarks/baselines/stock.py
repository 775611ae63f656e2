"""Ray Tune as the tutorials use it: torchvision transforms, a DataLoader, and a process for each trial."""

from pathlib import Path
from typing import Any

import numpy as np
import ray
import torch
from common import MEAN, STD, arguments, make_model, make_optimizer, search, train_step
from PIL import Image
from ray import tune
from torch.utils.data import DataLoader, Dataset
from torchvision import transforms


class Images(Dataset[tuple[torch.Tensor, int]]):
    """An item is made as torchvision's FashionMNIST makes it."""

    def __init__(self, folder: Path, split: str) -> None:
        self.images, self.labels = (
            np.load(folder / f"{split}_images.npy")[..., 0],
            np.load(folder / f"{split}_labels.npy"),
        )
        self.transform = transforms.Compose([transforms.ToTensor(), transforms.Normalize((MEAN,), (STD,))])

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, index: int) -> tuple[torch.Tensor, int]:
        return self.transform(Image.fromarray(self.images[index])), int(self.labels[index])


def train(config: dict[str, Any], folder: Path) -> None:
    loader = DataLoader(Images(folder, "train"), config["batch_size"], shuffle=True)
    validation = DataLoader(held_out := Images(folder, "val"), 512)
    model = make_model(config["model"], config.get("dropout", 0))
    optimizer, scheduler = make_optimizer(model, config, len(loader))
    for _ in range(config["epochs"]):
        model.train()
        for x, y in loader:
            train_step(model, optimizer, scheduler, x, y)
        model.eval()
        with torch.no_grad():
            right = sum((model(x).argmax(1) == y).sum().item() for x, y in validation)
        tune.report({"val_accuracy": right / len(held_out)})


if __name__ == "__main__":
    given = arguments()
    ray.init("local")
    search(tune.with_parameters(train, folder=given.arrays), given.spec, given.out)
