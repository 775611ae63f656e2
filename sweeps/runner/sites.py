"""Where assignments run: in this process for a training run, or on Ray for a sweep."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import dataclass
from functools import partial
from typing import Any, Protocol

from toprung.sweeps.runner.driver import Begin, Driver
from toprung.sweeps.runner.preflight import Values
from toprung.sweeps.runner.progress import Progress
from toprung.trainables.collector import uncollected
from toprung.trainables.files import Files
from toprung.trainables.watchdog import watchdog
from toprung.trainables.work import Measure, Workload


@dataclass(frozen=True)
class Placement:
    """How to use Ray. None leaves the choice to toprung."""

    address: str | None = None
    cpus_per_trial: float | None = None
    gpus_per_trial: float | None = None
    max_concurrent: int | None = None
    dashboard: bool = False
    callbacks: Sequence[Any] = ()


class Site(Protocol):
    files: Files
    threads: int
    gpu: bool

    def probe(self, workload: Workload, values: Values) -> Measure | None:
        """None if the probe's worker was lost, which proves nothing."""

    def size(self, gpu_bytes: int | None) -> int:
        """Fit the slots to a trial's measured memory, and count them."""

    def hardware(self) -> dict[str, str]: ...

    def run(self, workload: Workload, begin: Begin) -> Driver:
        """Until the driver that `begin` makes is done."""


class InProcess:
    def __init__(self, threads: int | None) -> None:
        with uncollected():
            import torch

            from toprung.trainables.devices import choose_device

        self._device = choose_device()
        self.files, self.gpu = Files(), self._device.type == "cuda"
        self.threads = threads or torch.get_num_threads()

    def probe(self, workload: Workload, values: Values) -> Measure:
        from toprung.trainables.probe import measure

        return measure(workload, values, self._device)

    def size(self, gpu_bytes: int | None) -> int:
        return 1

    def hardware(self) -> dict[str, str]:
        from toprung.trainables.devices import describe_device

        return describe_device(self._device)

    def run(self, workload: Workload, begin: Begin) -> Driver:
        from toprung.trainables.stint import REPORT_SECONDS, Stint

        driver = begin(partial(self.probe, workload))
        limited = driver.history.spec["trial_timeout"] is not None
        while assignment := driver.assign():
            stint = Stint(workload, assignment, self._device)
            going = True
            while going:
                # It ends the whole process, so only a limit that the user set is enforced.
                with watchdog(assignment.patience + REPORT_SECONDS) if limited else nullcontext():
                    report = stint.step()
                going = driver.receive(assignment.trial, report)
            stint.close()
        return driver


def _preload() -> threading.Thread:
    """Starting Ray is mostly waiting, which is time enough to import what the report needs."""
    import matplotlib

    from toprung.analysis import report

    # Matplotlib remembers these, and HOME is about to be Ray's for a moment.
    matplotlib.get_cachedir()
    matplotlib.get_configdir()
    thread = threading.Thread(target=report.preload, daemon=True)
    thread.start()
    return thread


def _on_ray(stack: ExitStack, spec: dict[str, Any], placement: Placement, progress: Progress) -> Site:
    from toprung.cluster.connect import connect
    from toprung.cluster.embedded import environment
    from toprung.cluster.slots import Request
    from toprung.sweeps.runner.on_ray import TUNE_SETTINGS, OnRay

    request = Request(placement.cpus_per_trial, placement.gpus_per_trial, placement.max_concurrent)
    preloading = _preload()
    # Before Ray has threads: one of them reading the environment while it grows crashes the process.
    stack.enter_context(environment(TUNE_SETTINGS))
    connection = stack.enter_context(connect(placement.address, dashboard=placement.dashboard))
    progress.say(f"Ray dashboard: {connection.dashboard}")
    return OnRay(connection.files, request, spec, placement.callbacks, progress, preloading)


@contextmanager
def site_for(kind: str, spec: dict[str, Any], placement: Placement, progress: Progress) -> Iterator[Site]:
    if kind == "train":
        yield InProcess(spec["threads"])
        return
    with ExitStack() as stack:
        with uncollected():
            site = _on_ray(stack, spec, placement, progress)
        yield site
