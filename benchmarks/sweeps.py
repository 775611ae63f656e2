"""Time to the answer: toprung beside stock and expert Ray Tune, as whole processes, interleaved, on Fashion-MNIST."""

import argparse
import json
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any

from processes import TOPRUNG, timed

from toprung.cluster.embedded import quiet_environment
from toprung.cluster.nodes import processor
from toprung.trainables.data.prepare import prepare
from toprung.trainables.data.types import DataSpec
from toprung.trainables.optimizers import OPTIMIZERS

ROWS = {"logreg": (96, 9), "mlp": (48, 9), "small_cnn": (12, 3)}  # trials, epochs
SEARCHED = ["sgd", "momentum", "nesterov", "adagrad", "rmsprop", "adam", "adamw"]
OURS = {"toprung": [], "fp32": ["--set", "precision=fp32"]}  # the second stands for a CPU without bf16
SYSTEMS = [*OURS, "expert", "stock"]


@dataclass(frozen=True)
class Outcome:
    seconds: float
    megabytes: float
    accuracy: float
    epochs: int


def spec_of(model: str, seed: int, trials: int | None = None) -> dict[str, Any]:
    ranges = {name: OPTIMIZERS[name].lr_range for name in SEARCHED}
    space = {
        "optimizer": SEARCHED,
        "lr": {name: {"low": low, "high": high, "log": True} for name, (low, high) in ranges.items()},
        "batch_size": [64, 128, 256, 512],
        "schedule": ["constant", "step", "cosine", "one_cycle"],
    } | ({} if model == "logreg" else {"dropout": {"low": 0.0, "high": 0.5}})
    usual, epochs = ROWS[model]
    return {
        "dataset": "fashion_mnist",
        "model": model,
        "trials": trials or usual,
        "epochs": epochs,
        "seed": seed,
        "space": space,
    }


def run(system: str, spec: dict[str, Any]) -> Outcome:
    with tempfile.TemporaryDirectory() as scratch:
        file, out = Path(scratch, "spec.json"), Path(scratch, "out")
        file.write_text(json.dumps(spec))
        if system in OURS:
            ran = timed([*TOPRUNG, "run", file, "--seeds", 0, "--out", out, "--json", *OURS[system]])
            epochs = len((out / "epochs.csv").read_text().splitlines()) - 1
            return Outcome(ran.seconds, ran.megabytes, json.loads(ran.stdout)["best"]["val_accuracy"], epochs)
        script = Path(__file__).absolute().with_name("baselines") / f"{system}.py"
        private = quiet_environment() | {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "PYTHONPATH": str(script.parent)}
        ran = timed([sys.executable, script, file, prepare(DataSpec("fashion_mnist")).folder, out], private)
        answer = next(json.loads(line) for line in ran.stdout.splitlines() if line.startswith('{"val_accuracy"'))
        return Outcome(ran.seconds, ran.megabytes, answer["val_accuracy"], answer["epochs"])


def show(model: str, outcomes: dict[str, list[Outcome]]) -> None:
    """A baseline's ratios, and the points by which toprung's best is above its own, are over the seeds that it ran."""
    for system, runs in outcomes.items():
        seconds, accuracy = fmean(run.seconds for run in runs), fmean(run.accuracy for run in runs)
        line = (
            f"{model:10}{system:8}{len(runs)} seeds {seconds:6.1f} s  best {accuracy:.2%}  "
            f"{fmean(run.epochs for run in runs):4.0f} epochs  {max(run.megabytes for run in runs):5.0f} MB"
        )
        for name in (name for name in OURS if name in outcomes and system not in OURS):
            ours = outcomes[name][: len(runs)]
            lead = 100 * (fmean(run.accuracy for run in ours) - accuracy)
            line += f"  {name} {seconds / fmean(run.seconds for run in ours):4.1f}× {lead:+.2f}"
        print(line, flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", choices=ROWS, default=list(ROWS))
    parser.add_argument("--systems", nargs="+", choices=SYSTEMS, default=SYSTEMS)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--stock-seeds", type=int, default=1, help="stock is slow")
    parser.add_argument("--trials", type=int, help="in place of each row's own")
    given = parser.parse_args()
    prepare(DataSpec("fashion_mnist"))
    print(processor(), flush=True)
    for model in given.models:
        outcomes: dict[str, list[Outcome]] = {}
        for seed in range(given.seeds):
            for system in given.systems:
                if system != "stock" or seed < given.stock_seeds:
                    outcomes.setdefault(system, []).append(outcome := run(system, spec_of(model, seed, given.trials)))
                    print(f"  {model} seed {seed} {system}: {outcome}", file=sys.stderr, flush=True)
        show(model, outcomes)


if __name__ == "__main__":
    main()
