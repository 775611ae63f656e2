"""The planner's own cost in CPU time, at 500 and at 5,000 trials: it should not grow with the sweep."""

import math
import sys
import time
from collections.abc import Callable

from toprung.analysis.history import History
from toprung.sweeps.planner import Planner

SPACE = {
    "model": "mlp", "optimizer": ["sgd", "momentum", "adam"], "lr": {"low": 1e-5, "high": 1.0, "log": True},
    "batch_size": [64, 128, 256], "dropout": {"low": 0.0, "high": 0.5}, "schedule": ["constant", "cosine", "one_cycle"],
}  # fmt: skip


def milliseconds(work: Callable[[], object]) -> float:
    start = time.process_time()
    work()
    return 1000 * (time.process_time() - start)


def measure(trials: int) -> dict[str, float]:
    spec = {
        "space": SPACE, "epochs": 9, "trials": trials, "seed": 0, "seeds": 0, "timeout": None, "search": "tpe",
        "pruning": "asha", "metric": "val_accuracy", "keep": "last", "compare": None, "baseline": None,
    }  # fmt: skip
    history = History([{"event": "sweep", "spec": spec}])
    planner = Planner(history, history.apply)

    def search() -> None:
        while len(history.trials) < trials and (order := planner.next()):
            trial, going = history.trials[order.trial], True
            while going:
                epoch = len(trial.epochs) + 1
                score = 0.9 - 0.02 * (math.log10(trial.config["lr"]) + 3) ** 2 - 0.1 / epoch
                going = planner.epoch(trial.id, {"epoch": epoch, "train_loss": 1, "val_loss": 1, "val_accuracy": score})

    return {
        "a trial": milliseconds(search) / trials,
        "rebuilding": milliseconds(lambda: Planner(history, history.apply)),
        "checkpoints()": milliseconds(planner.checkpoints),
        "remaining()": milliseconds(planner.remaining),
    }


if __name__ == "__main__":
    measure(20)  # pays for importing Optuna
    counts = [int(count) for count in sys.argv[1:]] or [500, 5000]
    costs = [measure(count) for count in counts]
    for count, cost in zip(counts, costs, strict=True):
        print(f"{count:5} trials: " + ", ".join(f"{name} {value:.1f} ms" for name, value in cost.items()))
    print(f"ratio {costs[-1]['a trial'] / costs[0]['a trial']:.2f}")
