"""Real drivers, stopped by real signals."""

import csv
import json
import os
import shutil
import signal
import time
from pathlib import Path

import numpy as np
import psutil
import pytest
from clusters import can_hide, running, wait_for
from safetensors.numpy import load_file
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from toprung import analysis
from toprung.analysis import journal

SLOW_MODEL = """
import time
from torch import nn

class Slow(nn.Linear):
    def forward(self, x):
        time.sleep(0.005)
        return super().forward(x.flatten(1))

def build(image_size, num_classes):
    return Slow(image_size**2, num_classes)
"""
SPEC = "dataset: digits\nmodel: net.py:build\ntrials: 12\nseeds: 2\nspace: {optimizer: [sgd, adam], batch_size: 128}\n"


def events(folder):
    return (folder / journal.NAME).read_bytes().count(b"\n") if (folder / journal.NAME).exists() else 0


def mid_sweep(child, folder):
    """Wait for the sweep to have moved on, and return the processes that it started."""
    before = events(folder)
    wait_for(lambda: events(folder) > before + 15 or child.poll() is not None, "some epochs")
    assert child.poll() is None, child.log.read_text()
    return psutil.Process(child.pid).children(recursive=True)


def rows(path, *keys):
    with path.open(encoding="utf-8-sig") as file:
        return [tuple(row[key] for key in keys) for row in csv.DictReader(file)]


def test_a_sweep_survives_kill_sigterm_ctrl_c_and_a_move(shell, tmp_path):
    (tmp_path / "net.py").write_text(SLOW_MODEL)
    (tmp_path / "sweep.yaml").write_text(SPEC)
    folder = tmp_path / "first"
    child = shell.spawn("run", "sweep.yaml", "--out", folder)
    family = mid_sweep(child, folder)
    child.send_signal(signal.SIGSTOP)
    assert "in use" in shell.toprung("resume", folder, status=2).stderr
    assert "toprung resume" in shell.toprung("run", "sweep.yaml", "--out", folder, status=2).stderr
    assert len(analysis.load(folder).epochs)
    child.kill()
    wait_for(lambda: not any(map(running, family)), "Ray to follow its driver", patience=60)

    folder = folder.rename(tmp_path / "it's moved")
    (tmp_path / "net.py").write_text("raise SystemExit('not this one')")
    # Ctrl-C goes to the whole process group.
    for send, number in ((os.kill, signal.SIGTERM), (os.killpg, signal.SIGINT)):
        written = journal.read(folder)
        (folder / "report.md").unlink(missing_ok=True)
        child = shell.spawn("resume", folder)
        family = mid_sweep(child, folder)
        send(child.pid, number)
        # An impatient user does it again and again.
        while number == signal.SIGINT and child.poll() is None:
            time.sleep(0.3)
            child.send_signal(number)
        stderr = shell.finish(child, 128 + number).stderr
        assert "toprung resume '" in stderr and "net.py has changed" in stderr and "Traceback" not in stderr
        wait_for(lambda family=family: not any(map(running, family)), "every process to end", patience=5)
        assert journal.read(folder)[: len(written)] == written
        assert (folder / "report.md").exists() and rows(folder / "trials.csv", "trial")

    best = json.loads(shell.toprung("resume", folder, "--json").stdout)["best"]
    assert [stage for (stage,) in rows(folder / "trials.csv", "stage")].count("search") == 12
    assert ("running",) not in rows(folder / "trials.csv", "state")
    epochs = rows(folder / "epochs.csv", "trial", "epoch")
    assert len(set(epochs)) == len(epochs) == sum(int(count) for (count,) in rows(folder / "trials.csv", "epochs"))
    assert len(list((folder / "checkpoints").glob("*.safetensors"))) <= 6

    again = json.loads(shell.toprung("train", folder / "best.yaml", "--out", "again", "--json").stdout)["best"]
    assert (again["val_accuracy"], again["test_accuracy"]) == (best["val_accuracy"], best["test_accuracy"])

    written = journal.read(folder)
    child = shell.spawn("resume", folder, "--trials", 15)
    wait_for(lambda: events(folder) > len(written), "the new total")
    child.terminate()
    shell.finish(child, 143)
    assert (folder / "best.safetensors").exists()
    shell.toprung("resume", folder)
    result = analysis.load(folder)
    assert journal.read(folder)[: len(written)] == written
    assert (result.trials.stage == "search").sum() == 15

    continued = {event["trial"] for event in journal.read(folder) if event["event"] == "continue"}
    trial = result.history.trials[max(continued)]
    curves = EventAccumulator(str(folder / "tensorboard" / f"trial-{trial.id:04}")).Reload().Scalars("val_loss")
    assert [point.step for point in curves] == list(range(1, len(trial.epochs) + 1))
    assert [point.value for point in curves] == pytest.approx([row["val_loss"] for row in trial.epochs])


def test_a_driver_stopped_before_its_first_trial_can_be_resumed(shell, tmp_path):
    child = shell.spawn("run", "optimizers", "--dataset", "digits", "--trials", 7, "--seeds", 0, "--out", "out")
    wait_for(lambda: events(tmp_path / "out") and psutil.Process(child.pid).children(), "Ray to begin starting")
    child.terminate()
    assert "toprung resume" in shell.finish(child, 143).stderr
    shell.toprung("resume", "out")
    assert analysis.load(tmp_path / "out").best.val_accuracy > 0.9


def test_a_sweep_that_timed_out_says_so_and_resumes_with_more_time(shell, tmp_path):
    options = ["--dataset", "digits", "--trials", 500, "--seeds", 0, "--set", "timeout=1s", "--out", "out"]
    assert "Time ran out" in shell.toprung("run", "optimizers", *options).stderr
    first = analysis.load(tmp_path / "out")
    assert first.best.test_accuracy is not None
    shell.toprung("resume", "out")
    assert len(first.trials) < len(analysis.load(tmp_path / "out").trials) < 500
    assert "timeout: 1" in (tmp_path / "out/spec.yaml").read_text().replace("1.0", "1").splitlines()


def test_damaged_weights_are_trained_again(shell, tmp_path):
    shell.toprung("train", "fashion-mlp", "--dataset", "digits", "--set", "threads=1", "--out", "out")
    weights = load_file(tmp_path / "out/best.safetensors")
    for path in (tmp_path / "out").rglob("*.safetensors"):
        path.write_bytes(path.read_bytes()[:-100])
    shell.toprung("resume", "out")
    np.testing.assert_equal(load_file(tmp_path / "out/best.safetensors"), weights)


@pytest.mark.skipif(not can_hide(), reason="needs a mount namespace for a small disk")
def test_a_full_disk_stops_the_sweep_resumably(shell, tmp_path):
    (tmp_path / "disk").mkdir()
    script = 'mount -t tmpfs -o size=1500k none disk && "$@"; status=$?; cp -r disk/out out; exit $status'
    small = ["unshare", "--mount", "--map-root-user", "sh", "-c", script, "-"]
    arguments = ["optimizers", "--dataset", "digits", "--trials", 14, "--seeds", 0, "--out", "disk/out"]
    stderr = shell.toprung("run", *arguments, before=small, status=1).stderr
    assert "No space left" in stderr and "toprung resume" in stderr and "Traceback" not in stderr
    shell.toprung("resume", "out")
    trials = analysis.load(tmp_path / "out").trials
    assert (trials.stage == "search").sum() == 14 and set(trials.state) <= {"complete", "pruned", "diverged"}


@pytest.mark.parametrize("fixture", sorted((Path(__file__).parent / "formats").glob("format-*")), ids=lambda p: p.name)
def test_folders_of_every_format_load_and_resume(shell, tmp_path, fixture):
    folder = shutil.copytree(fixture, tmp_path / "old")
    written, before = journal.read(folder), analysis.load(folder)
    assert rows(fixture / "epochs.csv", "trial", "epoch") == [
        (str(trial), str(epoch)) for trial, epoch in before.epochs[["trial", "epoch"]].to_numpy()
    ]
    shell.toprung("resume", folder)
    result = analysis.load(folder)
    assert journal.read(folder)[: len(written)] == written
    assert (result.trials.stage == "search").sum() == result.history.spec["trials"]
    assert result.best.test_accuracy > 0.85


def test_a_newer_format_is_refused_by_name(shell, tmp_path):
    (tmp_path / journal.NAME).write_text('{"event": "sweep", "format": 99, "toprung": "7.0"}\n')
    assert "format 99 by toprung 7.0" in shell.toprung("resume", ".", status=2).stderr
