"""Slots and training in make-believe, around the real planner and the real History."""

import heapq
import itertools
import math
from random import Random

from toprung.analysis.history import History
from toprung.sweeps.planner import Planner

SPACE = {
    "model": "mlp",
    "optimizer": ["sgd", "momentum", "adam"],
    "lr": {
        "sgd": {"low": 1e-3, "high": 10.0, "log": True},
        "momentum": {"low": 1e-4, "high": 1.0, "log": True},
        "adam": {"low": 1e-5, "high": 0.1, "log": True},
    },
    "momentum": {"momentum": {"low": 0.5, "high": 0.99}},
    "batch_size": [32, 128, 512],
    "dropout": {"low": 0.0, "high": 0.5},
}
SPEC = {
    "name": "made-up", "epochs": 9, "trials": 24, "timeout": None, "metric": "val_accuracy", "search": "random",
    "pruning": "asha", "compare": None, "keep": "last", "seed": 0, "seeds": 0, "baseline": None, "space": SPACE,
}  # fmt: skip
DATA = {
    "name": "made-up", "classes": ["a", "b"], "channels": 1, "height": 8, "width": 8, "dtype": "uint8", "mean": [0.5],
    "std": [0.2], "sizes": {"train": 50_000, "val": 10_000, "test": 10_000}, "class_counts": [25_000, 25_000],
    "fingerprint": "0", "notes": [],
}  # fmt: skip
BASELINE = {"model": "mlp", "optimizer": "adam", "lr": 1e-3}
BEST_RATE = {"sgd": 0.1, "momentum": 0.01, "adam": 1e-3}


def bowl(trial, epoch):
    """An accuracy that peaks at each optimizer's best rate; None, for diverged, at 30 times that."""
    config = trial.config
    off = math.log10(config.get("lr", 1e-3) / BEST_RATE[config["optimizer"]])
    if off > 1.5:
        return None
    noise = Random(repr((sorted(config.items()), trial.seed, epoch))).gauss(0, 0.002)
    return 0.9 - 0.05 * off**2 - 0.05 * abs(config.get("dropout", 0.2) - 0.2) - 0.1 / epoch + noise


def row(epoch, accuracy):
    loss = None if accuracy is None else 1 - accuracy
    return {
        "epoch": epoch, "train_loss": loss, "train_accuracy": accuracy or 0.5, "val_loss": loss,
        "val_accuracy": accuracy or 0.5, "val_macro_f1": accuracy or 0.5, "lr": 0.1, "seconds": 1.0,
    }  # fmt: skip


class Crash(Exception):
    pass


class World:
    """An epoch takes one second. `curve(trial, epoch)` gives its accuracy, or raises to fail the trial."""

    def __init__(self, events=None, curve=bowl, changes=None, annealed=None, **spec):
        self.events = list(
            events or [{"event": "sweep", "kind": "sweep", "format": 1, "spec": SPEC | spec, "data": DATA, "clock": 0}]
        )
        self.history, self.curve, self.annealed = History(self.events), curve, annealed
        self.now, self.crash_at = self.history.clock, None
        self.trained, self.orders = 0, []
        self.record({"event": "start", "changes": changes or {}})
        self.planner = Planner(self.history, self.record)

    def record(self, event):
        if len(self.events) == self.crash_at:
            raise Crash
        self.events.append(event | {"clock": self.now})
        self.history.apply(self.events[-1])

    def run(self, slots=1, checkpoints=True, test_score=lambda trial: 0.9, watch=lambda world: None):
        planner, busy, tick = self.planner, [], itertools.count()
        while not planner.done:
            while len(busy) < slots and (order := planner.next()):
                assert order.trial not in [other.trial for *_, other, _ in busy]
                self.orders.append(order)
                known = len(self.history.trials[order.trial].epochs) if checkpoints else 0
                heapq.heappush(busy, (self.now + (order.task == "train"), next(tick), order, known + 1))
            watch(self)
            self.now, _, order, epoch = heapq.heappop(busy)
            if order.task == "test":
                planner.tested(order.trial, {"split": "test", "accuracy": test_score(order.trial)})
            elif self._train(order, epoch):
                heapq.heappush(busy, (self.now + 1, next(tick), order, epoch + 1))
        assert not busy
        assert planner.next() is None
        return self

    def _train(self, order, epoch):
        trial = self.history.trials[order.trial]
        try:
            accuracy = self.curve(trial, epoch)
        except (RuntimeError, ConnectionError) as error:
            self.planner.fail(trial.id, str(error), retry=isinstance(error, ConnectionError))
            return False
        self.trained += 1
        extra = {"annealed": self.annealed(trial, epoch)} if self.annealed and epoch in order.rungs else {}
        goes_on = self.planner.epoch(trial.id, row(epoch, accuracy) | extra)
        assert goes_on == (trial.state == "running")
        assert trial.state != "pruned" or epoch in order.stops
        return goes_on

    def trials(self, stage="search", state=None):
        return [trial for trial in self.history.trials if trial.stage == stage and state in (None, trial.state)]

    def tested(self):
        return [trial for trial in self.history.trials if trial.test]
