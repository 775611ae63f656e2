"""Whole sweeps on several real nodes with pretend GPUs."""

import contextlib
import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from clusters import PATIENCE, end_tree, wait_for
from sklearn.datasets import load_digits

from toprung.analysis import journal
from toprung.analysis.history import History

HALF_A_GPU = ("--gpus-per-trial", "0.5")


class Project:
    """A user's spec, model and data, in a folder that the worker cannot see. Trials past the first `free` wait."""

    def __init__(self, cluster, name, trials, epochs, free=0):
        self.folder, self.notes = cluster.home / name, cluster.root / f"notes-{name}"
        self.folder.mkdir()
        self.notes.mkdir()
        (self.notes / "seen.jsonl").touch()
        (self.notes / "orders.json").write_text(json.dumps({"hidden": list(map(str, cluster.hidden)), "free": free}))
        shutil.copy(Path(__file__).with_name("witness.py"), self.folder)
        digits = load_digits()
        np.savez(self.folder / "digits.npz", images=(digits.images * 15).astype(np.uint8), labels=digits.target)
        space = {"optimizer": "adam", "lr": {"low": 1e-3, "high": 0.1, "log": True}, "notes": str(self.notes)}
        spec = {"dataset": "digits.npz", "model": "witness.py:build", "trials": trials, "epochs": epochs, "seeds": 0}
        self.spec = self.folder / f"{name}.yaml"
        self.spec.write_text(json.dumps(spec | {"space": space}))

    def seen(self, node=None):
        lines = (self.notes / "seen.jsonl").read_text().split("\n")[:-1]
        return [seen for seen in map(json.loads, lines) if node in (None, seen["node"])]

    def go(self):
        (self.notes / "go").touch()


@pytest.fixture(autouse=True)
def release_trials(cluster):
    """So that a test which fails leaves the cluster to the next."""
    yield
    for notes in cluster.root.glob("notes-*"):
        (notes / "go").touch()


@contextlib.contextmanager
def started(cluster, *arguments):
    command = [sys.executable, "-m", "toprung.sweeps.cli", *map(str, arguments)]
    with subprocess.Popen(command, env=cluster.env, cwd=cluster.home) as child:
        try:
            yield child
        finally:
            end_tree(child)


def ask(cluster, *arguments, status=0):
    done = cluster.toprung(*arguments, "--address", cluster.url, cwd=cluster.home)
    assert done.returncode == status, done.stdout + done.stderr
    assert cluster.token not in done.stdout + done.stderr and "Traceback" not in done.stderr
    return done.stderr if status else done.stdout


def listed(cluster):
    return {sweep["id"]: sweep for sweep in json.loads(ask(cluster, "jobs", "--json"))}


def finished(folder, trials):
    history = History(journal.read(folder))
    assert history.stopped == "finished"
    assert sum(trial.stage == "search" for trial in history.trials) == trials
    assert {trial.state for trial in history.trials} <= {"complete", "pruned"}
    assert (folder / "best.safetensors").exists() and (folder / "report.html").exists()
    return history


@pytest.fixture(scope="module")
def eventful(cluster):
    """A sweep during which a node joins, takes a trial and dies with it."""
    project = Project(cluster, "eventful", trials=8, epochs=3)
    out = project.folder / "out"
    with started(cluster, "run", project.spec, "--address", "auto", "--out", out, *HALF_A_GPU) as driver:
        wait_for(lambda: len(project.seen("node1")) == 2 or driver.poll(), "two trials on the first node")
        newcomer = cluster.add(cpus=1, gpus=1, hide=cluster.hidden)
        wait_for(lambda: project.seen(newcomer.name) or driver.poll(), "a trial on the new node")
        newcomer.kill()
        project.go()
        assert driver.wait(PATIENCE) == 0
    return project, out


def test_trials_share_a_gpu_and_leave_the_head_alone(eventful):
    first, second, *_ = eventful[0].seen()
    assert first["pid"] != second["pid"]
    assert (first["node"], first["gpus"]) == (second["node"], second["gpus"]) == ("node1", [0])
    assert not eventful[0].seen("head")


def test_a_node_that_joins_gets_work_and_its_loss_costs_no_trial(eventful):
    project, out = eventful
    assert project.seen()[2]["node"] == "node2"
    assert sum(trial.retries for trial in finished(out, trials=8).trials) == 1


def test_a_worker_needs_neither_the_checkout_nor_the_data_nor_the_folder(cluster, eventful):
    if not cluster.hidden:
        pytest.skip("this machine allows no mount namespace in which to hide files from a node")
    project, out = eventful
    assert all(not seen["visible"] and "py_modules" in seen["code"] for seen in project.seen())
    assert any((out / "checkpoints").iterdir())
    assert len(list(cluster.worker.cache.rglob("train_images.npy"))) == 1


def test_submit_stop_resume_and_fetch(cluster):
    project = Project(cluster, "service", trials=6, epochs=3, free=3)
    sweep = ask(cluster, "submit", project.spec).strip()
    shutil.rmtree(project.folder)  # the laptop has gone
    wait_for(lambda: len(project.seen()) == 4, "the fourth trial")

    row = listed(cluster)[sweep]
    assert (row["state"], row["trials"]) == ("running", 6) and row["tried"] >= 2 and 0 < row["best"] <= 1
    assert "still running" in ask(cluster, "submit", "--resume", sweep, status=2)
    copy = cluster.home / ask(cluster, "fetch", sweep).strip()
    early = journal.read(copy)
    assert any((copy / "checkpoints").iterdir())

    ask(cluster, "stop", sweep)
    assert History(journal.read(Path(row["folder"]))).stopped == "interrupted"
    project.go()
    assert ask(cluster, "submit", "--resume", sweep, "--trials", "7").strip() == sweep
    log = ask(cluster, "logs", "-f", sweep)
    assert "trial 0 (search) starts" in log and "report.html" in log

    ask(cluster, "fetch", sweep)
    finished(copy, trials=7)
    assert journal.read(copy)[: len(early)] == early
    for file in filter(Path.is_file, Path(row["folder"]).rglob("[!.]*")):
        content = (copy / file.relative_to(row["folder"])).read_bytes()
        remade = file.name.startswith(("report", "summary")) or file.parent.name == "plots"
        assert (remade or content == file.read_bytes()) and cluster.token.encode() not in content
    assert str(copy / "best.yaml") in (copy / "report.md").read_text()
    assert "7 or more" in ask(cluster, "submit", "--resume", sweep, "--trials", "2", status=2)
    assert not list(cluster.root.glob("ray/session_latest/logs/*.tar"))

    with (copy / journal.NAME).open("a") as file:
        file.write('{"event":"stop","reason":"finished"}\n')
    assert "resumed here" in ask(cluster, "fetch", sweep, status=2)


def test_the_service_refuses_what_the_head_lacks(cluster):
    assert "nor on the head" in ask(cluster, "submit", "optimizers", "--dataset", "/no/such/data", status=2)
    assert '"../cache"' in ask(cluster, "fetch", "../cache", "--out", "copy", status=2)


def test_two_sweeps_share_the_cluster_and_both_finish(cluster):
    long, short = Project(cluster, "long", trials=40, epochs=1), Project(cluster, "short", trials=2, epochs=1)
    (long.notes / "slow").touch()
    short.go()
    first = ask(cluster, "submit", long.spec, *HALF_A_GPU).strip()
    wait_for(lambda: len(long.seen()) == 2, "the first sweep to fill the cluster")
    second = ask(cluster, "submit", short.spec, *HALF_A_GPU).strip()
    wait_for(lambda: "Ray dashboard" in ask(cluster, "logs", second), "the second sweep to connect")
    long.go()
    wait_for(short.seen, "the second sweep's turn")
    assert len(long.seen()) < 40
    (long.notes / "slow").unlink()
    for sweep in (first, second):
        ask(cluster, "logs", "-f", sweep)
    # A folder that no job knows of, as after a restart of Ray.
    shutil.copytree(cluster.root / "runs" / second, cluster.root / "runs" / "older")
    rows = listed(cluster)
    for sweep, trials in (first, 40), (second, 2), ("older", 2):
        assert (rows[sweep]["state"], rows[sweep]["tried"]) == ("finished", trials)
        finished(Path(rows[sweep]["folder"]), trials)


GREEDY = """
import ray, torch

class Greedy(torch.nn.Linear):
    def forward(self, x):
        held = ray.get_runtime_context().get_assigned_resources()
        if self.greedy and max(amount for name, amount in held.items() if name.startswith("GPU")) < 1:
            raise torch.OutOfMemoryError("CUDA out of memory")
        return super().forward(x.flatten(1))

def build(num_classes, greedy):
    model = Greedy(64, num_classes)
    model.greedy = greedy
    return model
"""


def test_a_trial_that_runs_out_of_memory_on_a_shared_gpu_retries_alone(cluster):
    (cluster.home / "greedy.py").write_text(GREEDY)
    space = {"lr": 0.01, "greedy": [False, True]}
    spec = {"dataset": "digits", "model": "greedy.py:build", "epochs": 1, "seeds": 0, "space": space}
    (cluster.home / "greedy.yaml").write_text(json.dumps(spec))
    done = cluster.toprung("run", "greedy.yaml", "--address", "auto", "--out", "greedy", *HALF_A_GPU, cwd=cluster.home)
    assert done.returncode == 0, done.stderr
    trials = finished(cluster.home / "greedy", trials=2).trials
    assert {trial.config["greedy"]: trial.retries for trial in trials} == {False: 0, True: 1}
    assert all("error" not in trial.test for trial in trials if trial.test)
