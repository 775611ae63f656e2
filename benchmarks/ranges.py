"""How often the range check fires, with eight trials a search: python benchmarks/ranges.py TABLE...

A table is a CSV of recorded curves with the columns optimizer, lr, acc_1, acc_2, ..., as DeepOBS's baselines give them.
The real planner searches a range set around each optimizer's best rate. Batch size shifts the rate by its square root,
and dropout does nothing, so any alarm about it is false.
"""

import math
import sys
from collections import Counter
from pathlib import Path

import pandas as pd

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from synthetic import Journal

from toprung.analysis.findings.ranges import bindings
from toprung.sweeps.planner.planner import Planner

EPOCHS, SEEDS = 9, 20
# Powers of ten about the best rate.
RANGES = {
    "centred": (-1, 1),
    "ends 3 times too low": (-2.5, -0.5),
    "ends 10 times too low": (-3, -1),
    "starts 3 times too high": (0.5, 2.5),
}


def alarms(optimizer, curves, low, high, seed):
    lr = {"low": low, "high": high, "log": True}
    space = {
        "model": "mlp",
        "optimizer": optimizer,
        "lr": lr,
        "batch_size": [64, 128, 256],
        "dropout": {"low": 0.0, "high": 0.4},
    }
    journal = Journal(space=space, trials=8, epochs=EPOCHS, seed=seed, seeds=0, compare=None, baseline=None)
    planner = Planner(journal.history, lambda event: journal.add(**event))
    while (order := planner.next()) and order.task == "train":
        trial, going = journal.history.trials[order.trial], True
        rate = trial.config["lr"] * math.sqrt(128 / trial.config["batch_size"])
        curve = curves[min(curves, key=lambda recorded: abs(math.log(recorded / rate)))]
        while going:
            epoch = len(trial.epochs) + 1
            score = curve[round(epoch / EPOCHS * len(curve)) - 1]
            row = dict.fromkeys(("train_loss", "val_loss"), 1 - score) | {
                "epoch": epoch,
                "val_accuracy": score,
                "seconds": 1,
            }
            going = planner.epoch(trial.id, row)
    return [f"{one.parameter} {one.edge}" for one in bindings(Path(), journal.history, journal.history.trials)]


searches = [
    (optimizer, dict(zip(rows["lr"], rows.filter(like="acc_").fillna(0).to_numpy().tolist(), strict=True)))
    for table in sys.argv[1:]
    for optimizer, rows in pd.read_csv(table).drop_duplicates(["optimizer", "lr"]).groupby("optimizer")
]
for name, powers in RANGES.items():
    fired, total = Counter(), 0
    for optimizer, curves in searches:
        best = max(curves, key=lambda rate: sum(curves[rate][-5:]))
        low, high = (best * 10**power for power in powers)
        for seed in range(SEEDS) if low >= min(curves) / 3 else ():
            fired.update(alarms(optimizer, curves, low, high, seed))
            total += 1
    print(f"{name}: {total} searches;", ", ".join(f"{what} {count / total:.0%}" for what, count in fired.most_common()))
