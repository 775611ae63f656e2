"""Checks of every node, each with its mend. Nodes import this file, so it needs nothing but Ray."""

import importlib.metadata
import platform
import shutil
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from toprung.cluster import nodes
from toprung.cluster.connect import connect
from toprung.cluster.nodes import Node
from toprung.trainables.files import cache_dir

LIBRARIES = ("ray", "torch", "torchvision", "timm", "numpy", "safetensors", "pandas", "pyarrow", "platformdirs")
GIB = 2**30
PATIENCE = 120

Level = Literal["ok", "warning", "fault"]


@dataclass(frozen=True)
class Check:
    node: str
    topic: str
    level: Level
    found: str
    mend: str = ""


@dataclass(frozen=True)
class Facts:
    """What a node says of itself. Each `*_error` is empty when all is well."""

    versions: dict[str, str | None]
    torch_error: str
    gpus: list[tuple[str, str]]  # a description, and the error in computing on it
    cache: str
    cache_error: str
    disk_free: int
    shared_memory: int | None


def versions() -> dict[str, str | None]:
    def version(name: str) -> str | None:
        found = next(iter(importlib.metadata.distributions(name=name)), None)
        return found.version if found else None

    return {"python": platform.python_version()} | {name: version(name) for name in LIBRARIES}


def _compute(device: str) -> str:
    """Train a convolution for a step: a driver or a build can list a GPU and still have no kernel for it."""
    import torch

    try:
        weight = torch.ones(4, 3, 3, 3, device=device, requires_grad=True)
        features = torch.nn.functional.conv2d(torch.ones(2, 3, 3, 3, device=device), weight).flatten(1)
        total = (features @ features.T).sum()
        total.backward()
        return "" if total.item() == 16 * 27**2 else "it computes wrong numbers"
    except RuntimeError as error:
        return str(error).splitlines()[0]


def _try_torch() -> tuple[str, list[tuple[str, str]]]:
    try:
        import torch

        sizes = [torch.cuda.get_device_properties(index) for index in range(torch.cuda.device_count())]
    except (ImportError, OSError, RuntimeError) as error:
        return str(error), []
    gpus = [(f"{gpu.name}, {gpu.total_memory / GIB:.0f} GiB", _compute(f"cuda:{n}")) for n, gpu in enumerate(sizes)]
    return _compute("cpu"), gpus


def gather() -> Facts:
    cache, cache_error, free = cache_dir(), "", 0
    try:
        cache.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=cache).close()
        free = shutil.disk_usage(cache).free
    except OSError as error:
        cache_error = str(error.strerror)
    shared_memory = shutil.disk_usage("/dev/shm").total if Path("/dev/shm").is_dir() else None
    return Facts(versions(), *_try_torch(), str(cache), cache_error, free, shared_memory)


def _release(version: str | None) -> list[str]:
    return (version or "").partition("+")[0].split(".")[:2]


def _software(facts: Facts, wanted: dict[str, str | None]) -> Iterator[tuple[str, Level, str, str]]:
    for name, version in facts.versions.items():
        same = wanted[name] is None or _release(version) == _release(wanted[name])
        pin = f"{name}=={wanted[name]}".partition("+")[0] if wanted[name] else name
        mend = f"start Ray there with Python {wanted[name]}" if name == "python" else f"run `pip install {pin}` there"
        if version is None:
            yield name, "fault", "not installed", mend
        elif name == "torch" and facts.torch_error:
            yield name, "fault", f"{version} does not work: {facts.torch_error}", f"reinstall it: {mend}"
        elif not same:
            level: Level = "fault" if name in ("python", "ray") else "warning"
            yield name, level, f"{version}, but the driver has {wanted[name]}", mend
        elif name in ("python", "ray", "torch"):
            yield name, "ok", version, ""


def _hardware(node: Node, facts: Facts) -> Iterator[tuple[str, Level, str, str]]:
    seen = f"Ray offers {node.gpus:g} and torch sees {len(facts.gpus)}"
    if len(facts.gpus) < node.gpus:
        mend = "install a CUDA build of torch and check `nvidia-smi`, or restart the node with the true --num-gpus"
        yield "gpus", "fault", f"{seen}, so trials would train on the CPU", mend
    elif len(facts.gpus) > node.gpus:
        yield "gpus", "warning", seen, f"to use them all, restart the node with --num-gpus {len(facts.gpus)}"
    elif not facts.gpus:
        yield "gpus", "ok", "none", ""
    for index, (name, error) in enumerate(facts.gpus):
        if error:
            mend = "see in `nvidia-smi` whether it is full; if not, install a torch built for this GPU and driver"
            yield f"gpu {index}", "fault", f"{name}: {error}", mend
        else:
            yield f"gpu {index}", "ok", f"{name}, computes", ""

    elsewhere = "set TOPRUNG_CACHE to another folder before `ray start`"
    free = f"{facts.disk_free / GIB:.1f} GiB free in {facts.cache}"
    if facts.cache_error:
        yield "disk", "fault", f"cannot write to {facts.cache}: {facts.cache_error}", elsewhere
    elif facts.disk_free < 5 * GIB:
        level: Level = "fault" if facts.disk_free < GIB / 2 else "warning"
        yield "disk", level, free, f"each dataset is copied there: free some space, or {elsewhere}"
    else:
        yield "disk", "ok", free, ""

    store = f"{node.object_store / GIB:.2f} GiB"
    if node.object_store < GIB / 8:
        yield "object store", "warning", store, f"restart the node with --object-store-memory {GIB}"
    elif facts.shared_memory is not None and facts.shared_memory < node.object_store:
        found = f"{store}, but /dev/shm holds {facts.shared_memory / GIB:.2f} GiB, so it is on disk"
        yield "object store", "warning", found, "enlarge /dev/shm (with Docker, --shm-size)"
    else:
        yield "object store", "ok", store, ""


def diagnose(node: Node, facts: Facts | Exception, wanted: dict[str, str | None]) -> list[Check]:
    name = f"{node.name} ({node.id[:6]})"
    if isinstance(facts, Exception):
        cause = (str(facts).strip() or repr(facts)).splitlines()[-1]
        return [Check(name, "worker", "fault", cause, "read raylet.err in that node's Ray logs, then restart it")]
    return [Check(name, *check) for check in (*_software(facts, wanted), *_hardware(node, facts))]


def examine(address: str | None) -> list[Check]:
    with connect(address):
        answers = nodes.on_each(nodes.alive(), gather, PATIENCE)
    wanted = versions()
    return [check for node, facts in answers.items() for check in diagnose(node, facts, wanted)]
