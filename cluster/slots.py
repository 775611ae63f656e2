"""How big a slot is, and how many of them this sweep may use now."""

import math
import time
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from toprung.cluster import autoscaling, nodes, sharing
from toprung.cluster.nodes import Node
from toprung.trainables.errors import BadInput

Bundle = dict[str, float]

MOST_ON_A_GPU = 4  # processes take turns on a GPU, so sharing only fills the gaps that Python leaves
MOST_THREADS = 16
CUDA_CONTEXT = 600 << 20  # what a process holds on a GPU besides its tensors
HEADROOM = 1.25
REFRESH = 1.0  # seconds for which a count stands


@dataclass(frozen=True)
class Request:
    """The user's overrides. None leaves the choice to toprung."""

    cpus_per_trial: float | None = None
    gpus_per_trial: float | None = None
    max_concurrent: int | None = None

    def __post_init__(self) -> None:
        cpus, gpus, most = self.cpus_per_trial, self.gpus_per_trial, self.max_concurrent
        if cpus is not None and not 0.001 <= cpus < math.inf:
            raise BadInput(f"--cpus-per-trial {cpus:g}: give a number above 0")
        if gpus is not None and not (0.001 <= gpus < 1 or (gpus >= 0 and gpus % 1 == 0)):
            raise BadInput(f"--gpus-per-trial {gpus:g}: give 0, a part of one GPU such as 0.5, or a whole number")
        if most is not None and most < 1:
            raise BadInput(f"--max-concurrent {most}: give 1 or more")


def _times(whole: float, part: float) -> int:
    return int(whole / part + 1e-6)


def _round_down(amount: float) -> float:
    """Ray counts in ten-thousandths; a third that was rounded up would fit only twice."""
    return _times(amount, 1e-4) / 10_000


def capacity(cluster: Sequence[Node], bundle: Bundle) -> int:
    """How many such bundles the nodes hold. A bundle spans neither nodes nor, if it is a part of one, GPUs."""

    def fit(node: Node) -> int:
        limits = [_times(node.cpus, bundle["CPU"])] if "CPU" in bundle else []
        if gpus := bundle.get("GPU"):
            limits.append(int(node.gpus) * _times(1, gpus) if gpus < 1 else _times(node.gpus, gpus))
        return min(limits)

    return sum(map(fit, cluster))


def _sharers(gpu_nodes: Sequence[Node], cpus: float, gpu_memory: int | None, wanted: float) -> int:
    """Trials to a GPU. Ray fills one GPU before the next, so any more than CPUs or trials allow would idle a GPU."""
    if gpu_memory is None or not gpu_nodes:
        return 1
    limits = [MOST_ON_A_GPU, wanted / sum(node.gpus for node in gpu_nodes)]
    limits += [(node.gpu_memory or 0) / (gpu_memory * HEADROOM + CUDA_CONTEXT) for node in gpu_nodes]
    limits += [node.cpus / node.gpus / cpus for node in gpu_nodes if cpus]
    return max(1, int(min(limits) + 1e-6))


def size(
    request: Request, cluster: Sequence[Node], can_add: Callable[[Bundle], bool], gpu_memory: int | None, wanted: float
) -> Bundle:
    """The resources of one slot."""
    cpus, gpus = request.cpus_per_trial, request.gpus_per_trial
    gpu_nodes = [node for node in cluster if node.gpus]
    if gpus or (gpus is None and (gpu_nodes or can_add({"CPU": 1, "GPU": 1}))):
        if cpus is None:
            scarcest = min((node.cpus / node.gpus for node in gpu_nodes), default=1)
            cpus = _round_down(min(1, scarcest * (gpus or 1)))
        gpus = gpus or 1 / _sharers(gpu_nodes, cpus, gpu_memory, wanted)
    elif cpus is None:
        cpus = max((n for n in range(1, MOST_THREADS + 1) if capacity(cluster, {"CPU": n}) >= wanted), default=1)
    bundle = {name: _round_down(amount) for name, amount in (("CPU", cpus), ("GPU", gpus)) if amount}
    if not capacity(cluster, bundle) and not can_add(bundle):
        asked = " and ".join(f"{amount:g} {name}" for name, amount in bundle.items())
        raise BadInput(
            f"a trial asks for {asked}, which no node has; the cluster has {describe(cluster)}. "
            "Lower --cpus-per-trial or --gpus-per-trial, or add a node"
        )
    return bundle


def describe(cluster: Sequence[Node]) -> str:
    kinds = Counter(map(str, cluster))
    return ", ".join(f"{count} node{'s' * (count > 1)} of {kind}" for kind, count in kinds.items())


class Slots:
    """A sweep's slots on the Ray that is connected.

    `gpu_memory` is one trial's measured peak in bytes, without which no GPU is shared; `wanted` is the most trials
    that could ever run at once.
    """

    def __init__(self, request: Request, gpu_memory: int | None = None, wanted: int | None = None) -> None:
        self._request, self._gpu_memory = request, gpu_memory
        self._wanted = min(wanted or math.inf, request.max_concurrent or math.inf)
        self._gpu_sizes: dict[str, int | None] = {}
        self._nodes = self._survey()
        self._bundle = size(request, self._nodes, autoscaling.can_add, gpu_memory, self._wanted)
        self._share, self._counted = 0, -math.inf
        self._demand = autoscaling.Demand() if autoscaling.present() else None
        self.threads = max(1, int(self._bundle.get("CPU", 1)))
        self.count()  # from now on, other sweeps make room

    def resources(self, alone: bool = False) -> Bundle:
        """What one trial asks Ray for; `alone` gives it a whole GPU."""
        if alone and "GPU" in self._bundle:
            return self._bundle | {"GPU": max(1.0, self._bundle["GPU"])}
        return dict(self._bundle)

    def count(self) -> int:
        """This sweep's share of the slots that exist now. At least 1: that trial waits its turn, or for a node."""
        if time.monotonic() - self._counted >= REFRESH:
            self._follow_nodes()
            total = capacity(self._nodes, self._bundle)
            claim = sharing.Claim(self._bundle, min(1, self._wanted / max(1, total)))
            self._share = int(min(sharing.share(claim, total), self._wanted))
            self._counted = time.monotonic()
        return max(1, self._share)

    def demand(self, trials: int) -> None:
        """Tell the autoscaler, if there is one, how many trials could run now."""
        if self._demand:
            self._demand.set(self._bundle, int(min(trials, self._wanted)) - self.count())

    def hardware(self) -> dict[str, str]:
        """For the journal. `cpu` is that of the driver's machine."""
        slot = ", ".join(f"{amount:g} {name}" for name, amount in self._bundle.items())
        return {"cpu": nodes.processor(), "cluster": describe(self._nodes), "slot": slot}

    def _survey(self) -> list[Node]:
        """The living nodes, with the size of their GPUs where that decides anything."""
        cluster = nodes.alive()
        if self._gpu_memory is None or self._request.gpus_per_trial is not None:
            return cluster
        unknown = [node for node in cluster if node.gpus and not node.gpu_memory and node.id not in self._gpu_sizes]
        for node, answer in nodes.on_each(unknown, nodes.smallest_gpu, timeout=20).items():
            self._gpu_sizes[node.id] = None if isinstance(answer, Exception) else answer
        return [replace(node, gpu_memory=node.gpu_memory or self._gpu_sizes.get(node.id)) for node in cluster]

    def _follow_nodes(self) -> None:
        """A node that joins may have smaller GPUs, or fewer CPUs to each, than the slots were sized for."""
        known, self._nodes = self._nodes, self._survey()
        gpu_nodes = [node for node in self._nodes if node.gpus]
        if "GPU" in self._bundle and self._request.gpus_per_trial is None and set(gpu_nodes) - set(known):
            sharers = _sharers(gpu_nodes, self._bundle.get("CPU", 0), self._gpu_memory, self._wanted)
            self._bundle = self._bundle | {"GPU": _round_down(1 / sharers)}
