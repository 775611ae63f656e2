"""Replays the planner on recorded learning curves, beside the rule of Ray's ASHAScheduler.

    python benchmarks/replay.py TABLE...

A table is a CSV file, a row a configuration, with its accuracy by epoch in the columns acc_1, acc_2 and so on.
Regret is the table's best final accuracy less that of the trial picked. Ray's rule gets 27 and then 54 random
configurations; the ratio is its epochs over those that the planner, audit included, needs for the same mean regret.
"""

import argparse
import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import geometric_mean
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from toprung.analysis.history import History
from toprung.sweeps.planner import Planner

ETA = 3
RAY_TRIALS = (27, 54)
OUR_TRIALS = [round(27 * 2 ** (half / 2)) for half in range(-3, 8)]

Curves = NDArray[np.float64]


class Outcome(NamedTuple):
    epochs: float
    regret: float


def read_table(path: Path) -> Curves:
    table = pd.read_csv(path).filter(regex=r"^acc_\d+$")
    if table.empty:
        raise SystemExit(f"{path}: no rows with columns acc_1, acc_2, ...")
    return table[sorted(table, key=lambda name: int(name[4:]))].fillna(0).to_numpy(float)


def ray_epochs(curves: Curves, grace: int) -> list[int]:
    """The epoch at which ASHAScheduler stops each curve, when they train one after another."""
    epochs = curves.shape[1]
    recorded: dict[int, list[float]] = {grace * ETA**k: [] for k in range(int(math.log(epochs / grace, ETA) + 1))}

    def stop(curve: Curves) -> int:
        for rung, scores in recorded.items():
            behind = bool(scores) and curve[rung - 1] < np.percentile(scores, (1 - 1 / ETA) * 100)
            scores.append(curve[rung - 1])
            if behind:
                return rung
        return int(epochs)

    return [stop(curve) for curve in curves]


def _sweep(table: Curves, trials: int, seed: int) -> tuple[History, Planner]:
    # A configuration is a row. More trials than rows draw from further copies of the table.
    rows = list(range(len(table) * math.ceil(trials / len(table))))
    spec = {
        "space": {"row": rows}, "epochs": table.shape[1], "trials": trials, "seed": seed, "seeds": 3, "timeout": None,
        "search": "random", "pruning": "asha", "metric": "val_accuracy", "keep": "last", "compare": None,
        "baseline": None,
    }  # fmt: skip
    data = dict.fromkeys(("name", "classes", "channels", "height", "width", "dtype", "mean", "std", "class_counts"))
    data |= {"sizes": {"val": 10_000}, "fingerprint": "", "notes": []}
    history = History([{"event": "sweep", "kind": "sweep", "spec": spec, "data": data}])
    return history, Planner(history, history.apply)


def _outcome(table: Curves, rows: Sequence[int], epochs: Sequence[int]) -> Outcome:
    pick = max(table[row, -1] for row, reached in zip(rows, epochs, strict=True) if reached == table.shape[1])
    return Outcome(sum(epochs), table[:, -1].max() - pick)


def _rows(table: Curves, history: History) -> list[int]:
    return [trial.config["row"] % len(table) for trial in history.trials if trial.stage == "search"]


def replay_ray(table: Curves, trials: int, seed: int) -> Outcome:
    """On the configurations that the planner draws from this seed, so that luck cancels."""
    history, planner = _sweep(table, trials, seed)
    for _ in range(trials):
        planner.next()
    rows = _rows(table, history)
    return _outcome(table, rows, ray_epochs(table[rows], grace=max(1, round(table.shape[1] / 27))))


def replay_planner(table: Curves, trials: int, seed: int) -> Outcome:
    """The search and the audit, on one slot."""
    history, planner = _sweep(table, trials, seed)
    while (order := planner.next()) and (trial := history.trials[order.trial]).stage == "search":
        known = len(trial.epochs)
        for epoch, accuracy in enumerate(table[trial.config["row"] % len(table), known:].tolist(), known + 1):
            row = {"epoch": epoch, "train_loss": 0.0, "val_loss": 0.0, "val_accuracy": accuracy, "seconds": 1.0}
            if not planner.epoch(trial.id, row):
                break
    epochs = [len(trial.epochs) for trial in history.trials if trial.stage == "search"]
    return _outcome(table, _rows(table, history), epochs)


def _mean(outcomes: Iterator[Outcome]) -> Outcome:
    return Outcome(*np.mean(list(outcomes), axis=0))


def epochs_to_reach(regret: float, ours: Sequence[Outcome]) -> float:
    """Interpolated between the first budget that reaches this regret and the one before it."""
    reached = next((index for index, outcome in enumerate(ours) if outcome.regret <= regret), None)
    if reached is None:
        return math.inf
    if reached == 0:
        return ours[0].epochs
    short, enough = ours[reached - 1], ours[reached]
    share = (short.regret - regret) / (short.regret - enough.regret)
    return short.epochs + share * (enough.epochs - short.epochs)


def compare(table: Curves, seeds: int) -> list[tuple[Outcome, float]]:
    """For each of Ray's trial counts, its outcome and the epochs in which the planner matches it."""
    rays = [_mean(replay_ray(table, trials, seed) for seed in range(seeds)) for trials in RAY_TRIALS]
    ours: list[Outcome] = []
    for trials in OUR_TRIALS:
        ours.append(_mean(replay_planner(table, trials, seed) for seed in range(seeds)))
        if ours[-1].regret <= min(ray.regret for ray in rays):
            break
    return [(ray, epochs_to_reach(ray.regret, ours)) for ray in rays]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("tables", nargs="+", type=Path, metavar="TABLE")
    parser.add_argument("--seeds", type=int, default=200, help="sweeps to average over (default: 200)")
    arguments = parser.parse_args()
    heads = "".join(f"{f'regret at {trials}':>14}{'Ray':>7}{'ours':>7}" for trials in RAY_TRIALS)
    print(f"{'regret in points, then epochs':32}{heads}{'ratio':>7}")
    ratios = []
    for path in arguments.tables:
        pairs = compare(read_table(path), arguments.seeds)
        ratios.append(math.prod(ray.epochs / ours for ray, ours in pairs) ** (1 / len(pairs)))
        cells = "".join(f"{100 * ray.regret:14.2f}{ray.epochs:7.0f}{ours:7.0f}" for ray, ours in pairs)
        print(f"{path.name.partition('.')[0]:32}{cells}{ratios[-1]:7.2f}", flush=True)
    print(f"ratio {geometric_mean(ratios) if all(ratios) else 0:.2f}")


if __name__ == "__main__":
    main()
