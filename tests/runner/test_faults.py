"""Trials that raise, hang, die and diverge, on real Ray."""

import pytest

from toprung import analysis

FAULTY_MODEL = """
import os, pathlib, signal, time
import torch
from torch import nn

class Faulty(nn.Linear):
    def forward(self, x):
        self.steps += self.training
        # Late enough for the check before the sweep to pass.
        if self.steps > 60:
            if self.fault == "raises":
                raise KeyError("the user's own mistake")
            if self.fault == "runs out":
                torch.empty(1 << 50)
            if self.fault == "hangs":
                time.sleep(600)
            if self.fault == "diverges":
                x = x / 0
            if self.fault == "dies" or (self.fault == "dies once" and not MARK.exists()):
                MARK.touch()
                os.kill(os.getpid(), signal.SIGKILL)
        return super().forward(x.flatten(1))

MARK = pathlib.Path(os.environ["TEST_MARK"])

def build(num_classes, fault):
    model = Faulty(64, num_classes)
    model.fault, model.steps = fault, 0
    return model
"""


@pytest.fixture
def sweep(shell, tmp_path):
    def run(text, status=0):
        (tmp_path / "net.py").write_text(FAULTY_MODEL)
        (tmp_path / "sweep.yaml").write_text("dataset: digits\nmodel: net.py:build\nseeds: 0\npruning: none\n" + text)
        shell.env["TEST_MARK"] = str(tmp_path / "mark")
        return shell.toprung("run", "sweep.yaml", "--out", "out", status=status), analysis.load(tmp_path / "out")

    return run


def test_each_fault_is_recorded_and_the_sweep_goes_on(sweep):
    faults = "[fine, dies once, raises, runs out, hangs, diverges]"
    done, result = sweep(f"search: grid\ntrial_timeout: 8\nspace: {{lr: 0.01, batch_size: 128, fault: {faults}}}")
    trials = {trial.config["fault"]: trial for trial in result.history.trials}
    assert {fault: trial.state for fault, trial in trials.items()} == {
        "fine": "complete",
        "dies once": "complete",
        "raises": "failed",
        "runs out": "failed",
        "hangs": "failed",
        "diverges": "diverged",
    }
    assert trials["dies once"].retries == 1
    assert [row["val_loss"] for row in trials["dies once"].epochs] == [row["val_loss"] for row in trials["fine"].epochs]
    assert 'File "code/net.py", line 12' in trials["raises"].error and "own mistake" in trials["raises"].error
    assert "allocate memory" in trials["runs out"].error
    assert "timed out" in trials["hangs"].error
    assert [row["train_loss"] is None for row in trials["diverges"].epochs] == [False] * 6 + [True]
    assert "Traceback" not in done.stderr


def test_a_slot_that_dies_while_it_tries_the_model_is_replaced(shell, tmp_path):
    (tmp_path / "net.py").write_text(FAULTY_MODEL.replace("steps > 60", "steps > 0"))
    shell.env["TEST_MARK"] = str(tmp_path / "mark")
    options = ["--dataset", "digits", "--model", "net.py:build", "--set", "fault=dies once", "--trials", 6]
    shell.toprung(
        "run",
        "learning_rates",
        *options,
        "--set",
        "schedule=cosine",
        "--set",
        "pruning=asha",
        "--epochs",
        3,
        "--seeds",
        0,
        "--out",
        "out",
    )
    trials = analysis.load(tmp_path / "out").history.trials
    assert (tmp_path / "mark").exists()
    assert not any(trial.error or trial.retries for trial in trials)
    assert {row["epoch"] for trial in trials for row in trial.epochs if "annealed" in row} == {1}


def test_trials_that_all_fail_alike_stop_the_sweep_and_show_the_error_once(sweep):
    done, result = sweep("trials: 50\nspace: {fault: raises, batch_size: 128}", status=1)
    assert done.stderr.count('line 12, in forward\n    raise KeyError("the user\'s own mistake")') == 1
    assert done.stderr.count("KeyError: ") == 1 and "site-packages" not in done.stderr
    assert len(result.trials) < 10 and result.best is None


def test_checkpoints_stay_under_their_budget(shell, tmp_path):
    (tmp_path / "watch.py").write_text("""
from pathlib import Path
from ray import tune
from toprung.sweeps import Sweep, run
from torch import nn

def wide(num_classes, width):
    return nn.Sequential(nn.Flatten(), nn.Linear(64, width), nn.ReLU(), nn.Linear(width, num_classes))

class Watch(tune.Callback):
    peak, seen = 0, set()
    def on_trial_result(self, iteration, trials, trial, result, **info):
        self.peak = max(self.peak, len(list(Path("out/checkpoints").glob("[0-9]*.safetensors"))))
        if "epoch" in result:
            self.seen.add((trial.config["lr"], result["epoch"], result["val_loss"]))

watch = Watch()
space = {"lr": tune.loguniform(1e-4, 1e-1), "width": 500}
result = run(Sweep(dataset="digits", model=wide, trials=30, seeds=0, checkpoint_budget="2MB", space=space), "out",
             callbacks=[watch], max_concurrent=2)
rows = result.epochs.drop(columns="lr").merge(result.trials[["trial", "lr"]])
assert watch.seen == set(zip(rows.lr, rows.epoch, rows.val_loss))
print(watch.peak, result.best.val_accuracy)
""")
    peak, accuracy = shell.finish(shell.start("watch.py")).stdout.split()
    # Four checkpoints of 450 kB fit the budget, and each slot may be writing its next.
    assert 3 <= int(peak) <= 8 and float(accuracy) > 0.95
