"""Made-up sweep folders for tests and benchmarks. Nothing is trained: curves come from a formula with noise.

    write_sweep(folder)                                  seven optimizers compared, audited, confirmed and tested
    write_sweep(folder, trials=5000, compare=None)
    write_sweep(folder, classes=100)                     or a list of names
    write_sweep(folder, diverge=True)                    every trial diverges
    write_sweep(folder, progress=0.4)                    still running
    write_training(folder)                               as `toprung train` leaves it

Other keywords replace keys of the spec, such as `metric`, `seeds`, `baseline` or `space`.
"""

import json
import math
import random
from pathlib import Path

from toprung.analysis import verdict
from toprung.analysis.history import History
from toprung.analysis.space import Choice, narrow
from toprung.trainables.config import Config
from toprung.trainables.optimizers import OPTIMIZERS
from toprung.trainables.schedules import factor

CEILINGS = {
    "sgd": 0.884,
    "momentum": 0.891,
    "nesterov": 0.892,
    "adagrad": 0.886,
    "rmsprop": 0.89,
    "adam": 0.897,
    "adamw": 0.897,
}
SPACE = {
    "model": "mlp",
    "optimizer": list(CEILINGS),
    "lr": {name: dict(zip(("low", "high"), OPTIMIZERS[name].lr_range, strict=True), log=True) for name in CEILINGS},
    "batch_size": [64, 128, 256],
    "dropout": {"low": 0.0, "high": 0.5},
    "schedule": ["constant", "cosine", "one_cycle"],
    "weight_decay": {"adamw": {"low": 1e-4, "high": 0.1, "log": True}},
}
BASELINE = {"model": "mlp", "optimizer": "adam", "lr": 1e-3, "batch_size": 128, "dropout": 0.0, "schedule": "constant"}
SPEC = {
    "name": "optimizers", "dataset": "fashion_mnist", "data_dir": None, "split_seed": 0, "validation": None,
    "split": "random", "image_size": None, "epochs": 9, "trials": 56, "timeout": None, "trial_timeout": None,
    "metric": "val_accuracy", "search": "tpe", "pruning": "asha", "compare": "optimizer", "keep": "last", "seed": 0,
    "seeds": 3, "baseline": BASELINE, "precision": "fp32", "threads": 1, "checkpoint_budget": 2**30, "space": SPACE,
}  # fmt: skip


class Journal:
    """Events and the History that they add up to, for tests that write their own story."""

    def __init__(self, *, kind="sweep", classes=10, val=10_000, test=10_000, **spec):
        names = [f"class {i}" for i in range(classes)] if isinstance(classes, int) else list(classes)
        data = {
            "name": "made-up", "classes": names, "channels": 1, "height": 28, "width": 28, "dtype": "uint8",
            "mean": [0.29], "std": [0.35], "sizes": {"train": 50_000, "val": val, "test": test},
            "class_counts": [50_000 // len(names)] * len(names), "fingerprint": "5eed" * 16, "notes": [],
        }  # fmt: skip
        self.events, self.history, self.clock = [], History(), 0.0
        self.add("sweep", format=1, toprung="0.1.0", created="2027-01-01T00:00:00+00:00", kind=kind,
                 spec=SPEC | spec, data=data, code={})  # fmt: skip
        self.add("start", time="2027-01-01T00:00:00+00:00", versions={"toprung": "0.1.0", "torch": "2.14.0"},
                 hardware={"cpu": "made-up, 2 cores"}, slots=2, changes={})  # fmt: skip

    def add(self, event, **fields):
        self.events.append({"event": event, "clock": round(self.clock, 3), **fields})
        self.history.apply(self.events[-1])

    def trial(self, config, *, stage="search", seed=0, finalist=None):
        self.add("trial", trial=len(self.history.trials), stage=stage, config=config, seed=seed, finalist=finalist)
        return self.history.trials[-1]

    def epoch(self, trial, accuracy, **fields):
        loss = 0.02 + 2.6 * (1 - accuracy)
        row = {"train_loss": loss, "train_accuracy": accuracy, "val_loss": loss, "val_accuracy": accuracy,
               "val_macro_f1": max(0.0, accuracy - 0.002), "lr": 1e-3, "seconds": 1.0} | fields  # fmt: skip
        self.clock += row["seconds"] / 2
        self.add("epoch", trial=trial.id, epoch=len(trial.epochs) + 1, **row)

    def end(self, trial, state="complete", error=None):
        self.add("end", trial=trial.id, state=state, error=error)

    def run(self, config, accuracies, *, state="complete", seconds=1.0, **kind):
        trial = self.trial(config, **kind)
        for accuracy in accuracies:
            self.epoch(trial, accuracy, seconds=seconds)
        self.end(trial, state)
        return trial

    def write(self, folder, progress=1.0):
        folder = Path(folder)
        folder.mkdir(parents=True, exist_ok=True)
        events = self.events[: max(2, round(progress * len(self.events)))]
        (folder / "journal.jsonl").write_text("".join(json.dumps(event) + "\n" for event in events))
        (folder / "spec.yaml").write_text(json.dumps(self.history.spec, indent=2))
        return folder


def _sample(space, fixed, rng):
    config = {}
    for name, domain in space.items():
        domain = narrow(domain, config)
        if name in fixed:
            config[name] = fixed[name]
        elif isinstance(domain, Choice):
            config[name] = rng.choice(domain.values)
        elif domain:
            low, high = (math.log(bound) if domain.log else bound for bound in (domain.low, domain.high))
            value = math.exp(rng.uniform(low, high)) if domain.log else rng.uniform(low, high)
            config[name] = round(value) if domain.integer else value
    return config


def _train(journal, trial, until, rng, diverge=False):
    config, epochs = Config.of(trial.config), journal.history.spec["epochs"]
    low, high = OPTIMIZERS[config.optimizer].lr_range
    off = math.log10(config.peak_lr / math.sqrt(low * high))
    dropout = config.dropout or 0
    final = CEILINGS.get(config.optimizer, 0.89) - 0.025 * off**2 - 0.08 * (dropout - 0.15) ** 2
    final -= 0.005 * (config.schedule == "constant") + 0.05 * (config.model == "logreg")
    for epoch in range(len(trial.epochs), until):
        fields = {"lr": config.peak_lr * factor(config.schedule, epoch * 100, 100, epochs),
                  "seconds": (0.7 + 64 / config.batch_size) * rng.uniform(1, 1.1)}  # fmt: skip
        if epoch == 0:
            fields["parameters"] = 7_850 if config.model == "logreg" else 235_146
        if diverge or off > 0.92:
            journal.epoch(trial, 0.1, train_loss=None, val_loss=None, **fields)
            return journal.end(trial, "diverged")
        lag = (0.06 + 0.03 * max(0, -off)) * math.exp(-4.5 * epoch / epochs)
        accuracy = round(max(0.1, final - lag + rng.gauss(0, 0.0015 + lag / 15)), 4)
        fit = min(0.999, final - 1.6 * lag + (0.045 - 0.08 * dropout) * epoch / epochs)
        journal.epoch(trial, accuracy, train_accuracy=fit, train_loss=2.6 * (1 - fit), **fields)
    return journal.end(trial, "complete" if until == epochs else "pruned")


def _test(journal, trial, rng):
    data = journal.history.data
    split, classes = "test" if data.sizes["test"] else "val", len(data.classes)
    row, each, confusion = journal.history.kept(trial), max(1, data.sizes[split] // classes), []
    for true in range(classes):
        wrong = min(each, round(each * (1.005 - row["val_accuracy"]) * rng.uniform(0.3, 1.7)))
        guesses = [(true + rng.choice((1, 1, 1, 2, -1, 5))) % classes for _ in range(wrong)] + [true] * (each - wrong)
        confusion += [[true, guess, guesses.count(guess)] for guess in sorted(set(guesses))]
    accuracy = sum(count for true, guess, count in confusion if true == guess) / (each * classes)
    journal.add("test", trial=trial.id, split=split, accuracy=accuracy, loss=row["val_loss"] + 0.02,
                macro_f1=accuracy - 0.002, confusion=confusion)  # fmt: skip


def make_sweep(*, diverge=False, failures=0, **keys):
    journal = Journal(**keys)
    history, spec = journal.history, journal.history.spec
    rng, epochs, compare = random.Random(spec["seed"]), spec["epochs"], spec["compare"]
    values = history.space[compare].values if compare else [None]
    rungs = [rung for rung in (1, 3, 9, 27) if rung < epochs and spec["pruning"] == "asha"] + [epochs]

    def go_on(trial, reason, until):
        journal.add("continue", trial=trial.id, reason=reason)
        _train(journal, trial, until, rng)

    # In brackets of nine a value, so that trials finish all through the sweep.
    for first in range(0, spec["trials"], 9 * len(values)):
        bracket = []
        for number in range(first, min(spec["trials"], first + 9 * len(values))):
            config = _sample(history.space, {compare: values[number % len(values)]}, rng)
            bracket.append(journal.trial(config, seed=spec["seed"]))
            if number < failures:
                journal.end(bracket[-1], "failed", "RuntimeError: out of memory <while allocating 2 GiB>")
            else:
                _train(journal, bracket[-1], rungs[0], rng, diverge)
        for group in dict.fromkeys(trial.group for trial in bracket):
            alive = [trial for trial in bracket if trial.group == group and trial.state == "pruned"]
            for rung in rungs[1:]:
                alive = sorted(alive, key=lambda t: -history.merit(t.epochs[-1]))[: math.ceil(len(alive) / 3)]
                for trial in alive:
                    go_on(trial, "promote", rung)
    pruned = [trial for trial in history.trials if trial.state == "pruned"]
    for trial in rng.sample(pruned, len(pruned) // 14) if spec["seeds"] else []:
        go_on(trial, "audit", epochs)
    for seed in range(1000, 1000 + spec["seeds"]) if verdict.finalists(history) else []:
        for one in verdict.contenders(history):
            _train(journal, journal.trial(one.config, stage="confirm", seed=seed, finalist=one.id), epochs, rng)
        if spec["baseline"]:
            _train(journal, journal.trial(spec["baseline"], stage="baseline", seed=seed), epochs, rng)
    for standing in verdict.judge(history).standings:
        _test(journal, history.trials[standing.run], rng)
    journal.add("stop", reason="finished" if verdict.best(history) else "failed")
    return journal


def _examples(folder, history):
    import numpy as np

    rng, classes = np.random.default_rng(0), len(history.data.classes)
    labels, mistake = rng.integers(classes, size=48), np.arange(48) < 24
    wrong = mistake | (rng.random(48) < 0.15)
    images = rng.integers(256, size=(48, 7, 7, 1), dtype=np.uint8).repeat(4, axis=1).repeat(4, axis=2)
    np.savez(folder / "examples.npz", images=images, labels=labels, predictions=(labels + wrong) % classes,
             probabilities=np.sort(rng.uniform(0.5, 1, 48))[::-1], mistake=mistake,
             trial=verdict.best(history).id)  # fmt: skip


def write_sweep(folder, *, progress=1.0, **keys):
    journal = make_sweep(**keys)
    folder = journal.write(folder, progress)
    if progress == 1 and verdict.best(journal.history):
        _examples(folder, journal.history)
    return folder


def write_training(folder, *, config=BASELINE, **keys):
    single = {"kind": "train", "name": "fashion-mlp", "trials": 1, "seeds": 0, "pruning": "none", "compare": None}
    return write_sweep(folder, **single | {"baseline": None, "space": config} | keys)
