"""A user's model that notes where each of its trials runs, and waits there for as long as the test likes."""

import json
import os
import time
from pathlib import Path

import ray
from torch import nn

import toprung.trainables


def build(num_classes, notes):
    notes, context = Path(notes), ray.get_runtime_context()
    if context.get_actor_id():  # a trial, not the probe
        orders = json.loads((notes / "orders.json").read_text())
        seen = {
            "node": os.environ["TEST_NODE"],
            "pid": os.getpid(),
            "gpus": ray.get_gpu_ids(),
            "code": toprung.trainables.__file__,
            "visible": [path for path in orders["hidden"] if any(Path(path).iterdir())],
            "time": time.time(),
        }
        with (notes / "seen.jsonl").open("a") as file:
            print(json.dumps(seen), file=file)
        if len((notes / "seen.jsonl").read_text().splitlines()) > orders["free"]:
            while not (notes / "go").exists():
                time.sleep(0.05)
        if (notes / "slow").exists():
            time.sleep(2)
    return nn.Sequential(nn.Flatten(), nn.Linear(8 * 8, num_classes))
