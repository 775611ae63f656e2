"""What machines a cluster has."""

import platform
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import ray
from ray.exceptions import RayError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

T = TypeVar("T")
GPU_MEMORY_LABEL = "toprung/gpu-gib"


@dataclass(frozen=True)
class Node:
    id: str
    name: str
    cpus: float
    gpus: float = 0
    gpu_model: str = ""
    gpu_memory: int | None = None  # bytes of its smallest GPU, where a label says
    object_store: int = 0

    def __str__(self) -> str:
        gpus = f" and {self.gpus:g} {self.gpu_model or 'GPU'}" if self.gpus else ""
        return f"{self.cpus:g} CPU{gpus}"


def alive() -> list[Node]:
    nodes = []
    for entry in ray.nodes():
        if entry["Alive"]:
            resources, labels = entry["Resources"], entry["Labels"]
            gib = labels.get(GPU_MEMORY_LABEL, "")
            node = Node(
                id=entry["NodeID"],
                name=entry["NodeName"],
                cpus=resources.get("CPU", 0),
                gpus=resources.get("GPU", 0),
                gpu_model=labels.get("ray.io/accelerator-type", ""),
                gpu_memory=int(float(gib) * 2**30) if gib.replace(".", "", 1).isdigit() else None,
                object_store=int(resources.get("object_store_memory", 0)),
            )
            nodes.append(node)
    return nodes


def on_each(nodes: Iterable[Node], function: Callable[[], T], timeout: float) -> dict[Node, T | Exception]:
    """Run `function` on every node at once, however busy, in a process that then ends and so frees any GPU."""
    task: Any = ray.remote(num_cpus=0, max_calls=1, max_retries=0)(function)
    asked = {
        node: task.options(scheduling_strategy=NodeAffinitySchedulingStrategy(node.id, soft=False)).remote()
        for node in nodes
    }
    ready, _ = ray.wait(list(asked.values()), num_returns=len(asked), timeout=timeout) if asked else ([], [])
    answers: dict[Node, T | Exception] = {}
    for node, reference in asked.items():
        try:
            answers[node] = ray.get(reference) if reference in ready else TimeoutError(f"no answer in {timeout:g} s")
        except RayError as error:
            answers[node] = error
    return answers


def smallest_gpu() -> int | None:
    """The bytes of this machine's smallest GPU."""
    import torch

    sizes = [torch.cuda.get_device_properties(index).total_memory for index in range(torch.cuda.device_count())]
    return min(sizes, default=None)


def processor() -> str:
    """The name of this machine's CPU."""
    cpuinfo = Path("/proc/cpuinfo")
    lines = cpuinfo.read_text().splitlines() if cpuinfo.exists() else []
    return next((line.partition(":")[2].strip() for line in lines if line.startswith("model name")), platform.machine())
