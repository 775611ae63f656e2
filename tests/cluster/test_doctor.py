from dataclasses import replace

import pytest

from toprung.cluster.doctor import GIB, Facts, diagnose, gather, versions
from toprung.cluster.nodes import Node

NODE = Node("abcdef12", "box", cpus=8, gpus=1, object_store=2 * GIB)
WANTED = {"python": "3.11.7", "ray": "2.61.0", "torch": "2.14.1+cpu", "timm": "1.0.22"}
HEALTHY = Facts(WANTED | {"torch": "2.14.0+cu130"}, "", [("A GPU", "")], "/cache", "", 100 * GIB, 8 * GIB)


def test_a_healthy_node_has_nothing_to_mend():
    assert {check.level for check in diagnose(NODE, HEALTHY, WANTED)} == {"ok"}


@pytest.mark.parametrize(
    ("change", "topic", "level", "mend"),
    [
        ({"versions": WANTED | {"timm": None}}, "timm", "fault", "pip install timm==1.0.22"),
        ({"versions": WANTED | {"torch": "2.9.0"}}, "torch", "warning", "pip install torch==2.14.1`"),
        ({"versions": WANTED | {"python": "3.12.1"}}, "python", "fault", "Python 3.11.7"),
        ({"torch_error": "libcudnn.so: no such file"}, "torch", "fault", "reinstall"),
        ({"gpus": [("A GPU", "no kernel image")]}, "gpu 0", "fault", "torch built for this GPU"),
        ({"gpus": [("A GPU", "")] * 2}, "gpus", "warning", "--num-gpus 2"),
        ({"disk_free": GIB // 10}, "disk", "fault", "TOPRUNG_CACHE"),
        ({"shared_memory": GIB // 16}, "object store", "warning", "--shm-size"),
    ],
)
def test_each_fault_comes_with_its_mend(change, topic, level, mend):
    (check,) = [check for check in diagnose(NODE, replace(HEALTHY, **change), WANTED) if check.level != "ok"]
    assert (check.topic, check.level) == (topic, level)
    assert mend in check.mend


def test_a_silent_node_is_a_fault():
    (check,) = diagnose(NODE, TimeoutError("no answer in 120 s"), WANTED)
    assert (check.level, check.found) == ("fault", "no answer in 120 s")


def test_a_cache_that_cannot_be_written_is_found(monkeypatch, tmp_path):
    (tmp_path / "file").touch()
    monkeypatch.setenv("TOPRUNG_CACHE", str(tmp_path / "file" / "cache"))
    checks = {check.topic: check for check in diagnose(replace(NODE, gpus=0), gather(), versions())}
    assert checks["torch"].level == "ok"
    assert checks["disk"].level == "fault" and "Not a directory" in checks["disk"].found
