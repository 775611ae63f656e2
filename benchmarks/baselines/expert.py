"""Ray Tune as an expert uses it: float tensors in the object store, reused actors, one thread a trial."""

import math
from typing import Any

import numpy as np
import ray
import torch
from common import MEAN, STD, arguments, make_model, make_optimizer, search, train_step
from ray import tune


def train(config: dict[str, Any], arrays: list[Any]) -> None:
    torch.set_num_threads(1)
    images, labels, val_images, val_labels = map(torch.from_numpy, arrays)
    model = make_model(config["model"], config.get("dropout", 0))
    optimizer, scheduler = make_optimizer(model, config, math.ceil(len(labels) / config["batch_size"]))
    for _ in range(config["epochs"]):
        model.train()
        for rows in torch.randperm(len(labels)).split(config["batch_size"]):
            train_step(model, optimizer, scheduler, images[rows], labels[rows])
        model.eval()
        with torch.inference_mode():
            predictions = torch.cat([model(x).argmax(1) for x in val_images.split(256)])
        tune.report({"val_accuracy": (predictions == val_labels).float().mean().item()})


if __name__ == "__main__":
    given = arguments()
    ray.init("local", include_dashboard=False)
    arrays = []
    for split in ("train", "val"):
        pixels = np.load(given.arrays / f"{split}_images.npy").reshape(-1, 1, 28, 28).astype(np.float32)
        arrays += [(pixels / 255 - MEAN) / STD, np.load(given.arrays / f"{split}_labels.npy")]
    slots = int(ray.cluster_resources()["CPU"])
    search(
        tune.with_parameters(train, arrays=arrays),
        given.spec,
        given.out,
        reuse_actors=True,
        max_concurrent_trials=slots,
    )
