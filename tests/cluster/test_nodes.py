"""Joining a real cluster, and what reaches its nodes."""

import json
import random

import pytest
import requests
from clusters import wait_for

PRELUDE = """
import json, os, sys, time
from pathlib import Path
import ray
from toprung.cluster.connect import connect
from toprung.cluster.slots import Request, Slots
on_worker = ray.remote(num_cpus=0, num_gpus=0.1)
"""


def answer(cluster, script, *arguments):
    done = cluster.python("-c", PRELUDE + script, *arguments, cwd=cluster.home)
    assert done.returncode == 0, done.stderr
    assert done.stderr == ""
    return json.loads(done.stdout)


FILES = """
from toprung.trainables.files import sha256

@on_worker
def fetch(files, folder):
    copy = files.fetch(folder)
    big = copy / "inner" / "big"
    return {"path": str(copy), "inode": big.stat().st_ino, "sha": sha256(big), "empty": (copy / "empty").exists()}

@on_worker
def exchange(files, folder):
    files.write(folder / "checkpoint", b"weights" * 100_000)
    errors = []
    for act in (lambda: files.read(folder / "gone"), lambda: files.fetch(folder / "gone"),
                lambda: files.write(folder / "gone" / "file", b"")):
        try:
            act()
        except OSError as error:
            errors.append([type(error).__name__, error.errno])
    return len(files.read(folder / "checkpoint")), errors

folder = Path(sys.argv[1])
with connect("auto") as connection:
    files = connection.files
    at_home = files.fetch(folder) == folder and not ray.util.list_named_actors()
    copies = ray.get([fetch.remote(files, folder) for _ in range(2)])
    want = sha256(folder / "inner" / "big")
    (folder / "inner" / "big").write_bytes(b"changed")
    changed = ray.get(fetch.remote(files, folder))["sha"] == sha256(folder / "inner" / "big")
    print(json.dumps([at_home, copies, want, changed, *ray.get(exchange.remote(files, folder))]))
"""


def test_files_reach_a_node_once_and_come_back(cluster):
    folder = cluster.home / "files"
    (folder / "inner").mkdir(parents=True)
    (folder / "inner" / "big").write_bytes(random.Random(0).randbytes(70 << 20))
    (folder / "empty").touch()
    at_home, (first, second), sha, changed, size, errors = answer(cluster, FILES, folder)
    assert at_home and changed
    assert first == second and first["sha"] == sha and first["empty"]
    assert first["path"].startswith(str(cluster.worker.cache))
    assert size == (folder / "checkpoint").stat().st_size == 700_000
    assert errors == [["FileNotFoundError", 2]] * 3


@pytest.mark.parametrize(
    ("token", "words"), [("0" * 64, "wrong token"), (None, "this machine has none")], ids=["wrong", "none"]
)
def test_a_bad_token_is_called_that(cluster, tmp_path, token, words):
    env = cluster.env | {"HOME": str(tmp_path)} | ({"RAY_AUTH_TOKEN": token} if token else {})
    for command in ("doctor", "--address", cluster.address), ("jobs", "--address", cluster.url):
        done = cluster.toprung(*command, env=env)
        assert done.returncode == 2, done.stderr
        assert words in " ".join(done.stderr.split())
        assert "Traceback" not in done.stderr and "0" * 64 not in done.stderr


SHARING = """
with connect("auto"):
    small, large = Slots(Request(), gpu_memory=2**27), Slots(Request(), gpu_memory=10 * 2**30)
    groups = [ray.util.placement_group([small.resources()]) for _ in range(small.count() + 1)]
    placed = [group.wait(60) for group in groups[:-1]] + [groups[-1].wait(0.5)]
    print(json.dumps([small.resources(), small.resources(alone=True), large.resources(), placed]))
"""


def test_ray_places_exactly_the_slots_that_measured_memory_gives(cluster):
    small, alone, large, placed = answer(cluster, SHARING)
    assert small == {"CPU": 1, "GPU": 0.5}
    assert alone == large == {"CPU": 1, "GPU": 1}
    assert placed == [True, True, False]


METRICS = """
from toprung.cluster.metrics import Metrics
with connect("auto"):
    metrics = Metrics('a "sweep"')
    metrics.update({"running": 2}, None, 10)
    metrics.update({"complete": 2}, 0.75, 20)
    time.sleep(2)
    print("null")
"""


def test_metrics_reach_the_heads_port(cluster):
    answer(cluster, METRICS)

    def scraped():
        with requests.Session() as session:
            session.trust_env = False
            headers = {"Authorization": f"Bearer {cluster.token}"}
            lines = session.get(f"http://127.0.0.1:{cluster.metrics_port}/metrics", headers=headers).text.splitlines()
        ours = [line for line in lines if line.startswith("ray_toprung_") and r'sweep="a \"sweep\""' in line]
        return ours if len(ours) == 4 else None

    values = {(line.partition("{")[0], 'state="running"' in line): line.split()[-1] for line in wait_for(scraped)}
    assert values == {
        ("ray_toprung_trials", True): "0.0",
        ("ray_toprung_trials", False): "2.0",
        ("ray_toprung_best_score", False): "0.75",
        ("ray_toprung_images_per_second", False): "20.0",
    }


def test_doctor_finds_the_gpu_that_does_not_compute(cluster):
    done = cluster.toprung("doctor", "--address", cluster.url, "--json")
    assert (done.returncode, done.stderr) == (1, "")
    checks = json.loads(done.stdout)["checks"]
    faults = [check for check in checks if check["level"] == "fault"]
    assert [(check["node"].split()[0], check["topic"]) for check in faults] == [("node1", "gpus")]
    assert "nvidia-smi" in faults[0]["mend"]
    assert {check["topic"] for check in checks} >= {"python", "ray", "torch", "disk", "object store"}
