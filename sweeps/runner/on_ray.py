"""A sweep's slots on a Ray cluster. The driver never imports torch, and its node may have no GPU."""

import importlib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from threading import Thread
from typing import Any

import ray
from ray.exceptions import RayError, RayTaskError

from toprung.cluster.slots import Request, Slots
from toprung.sweeps.runner.driver import Begin, Driver
from toprung.sweeps.runner.preflight import Values
from toprung.sweeps.runner.progress import WAITING_SECONDS, Progress
from toprung.trainables.collector import uncollected
from toprung.trainables.errors import BadInput
from toprung.trainables.files import Files
from toprung.trainables.watchdog import watchdog
from toprung.trainables.work import Measure, Workload

PROBE_PATIENCE = 120.0
TUNE_SETTINGS = {
    # The journal does the work of Tune's loggers and snapshots.
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_GLOBAL_CHECKPOINT_S": "1000000000",
    "TUNE_DISABLE_SIGINT_HANDLER": "1",
    "TUNE_DISABLE_STRICT_METRIC_CHECKING": "1",
    # The searcher holds trials back itself, so that nodes which join get work.
    "TUNE_MAX_PENDING_TRIALS_PG": "100000",
    "TUNE_PRINT_ALL_TRIAL_ERRORS": "0",
    "RAY_AIR_NEW_OUTPUT": "0",  # only the older output can be silenced
}


def _measure(workload: Workload, values: Values, patience: float) -> Measure:
    with uncollected():
        from toprung.trainables.devices import choose_device
        from toprung.trainables.probe import measure
        from toprung.trainables.stint import localize

    localize(workload)
    with watchdog(patience):
        return measure(workload, values, choose_device(cuda=bool(ray.get_gpu_ids())))


class OnRay:
    def __init__(
        self,
        files: Files,
        request: Request,
        spec: Mapping[str, Any],
        callbacks: Sequence[Any],
        progress: Progress,
        preloading: Thread,
    ) -> None:
        self.files, self._request, self._callbacks, self._progress = files, request, callbacks, progress
        self._preloading = preloading
        self._wanted = spec["trials"] + (spec["baseline"] is not None)
        self._patience = spec["trial_timeout"] or PROBE_PATIENCE
        self._slots = Slots(request, wanted=self._wanted)
        self.gpu = "GPU" in self._slots.resources()
        if spec["threads"] and not request.cpus_per_trial and not self.gpu:
            # Results depend on the thread count, so the spec's holds wherever a node has the cores for it.
            with suppress(BadInput):
                self._slots = Slots(wide := replace(request, cpus_per_trial=spec["threads"]), wanted=self._wanted)
                self._request = wide
        self.threads = min(spec["threads"] or self._slots.threads, self._slots.threads)

    def _import_tune(self) -> None:
        with uncollected():
            self._preloading.join()
            importlib.import_module("toprung.sweeps.runner.tuning")

    def _task(self, workload: Workload, values: Values, cpus: float) -> Any:
        # A part of a GPU, since another sweep may hold some of every one.
        task = ray.remote(num_cpus=cpus, num_gpus=0.25 * self.gpu, max_retries=0)
        return task(_measure).remote(workload, values, self._patience)

    def probe(self, workload: Workload, values: Values) -> Measure | None:
        self._slots.demand(1)
        answer = self._task(workload, values, self._slots.resources().get("CPU", 0))
        # The driver does its own slow imports while the worker imports torch.
        self._import_tune()
        return self._await(answer)

    def _probe_in(self, slot: Any, workload: Workload, values: Values) -> Measure | None:
        """In a slot's own process, which saves starting one. If that is lost, beside the slots, which hold the CPUs."""
        measure = slot and self._await(slot.call.remote(_measure, workload, values, self._patience))
        return measure or self._await(self._task(workload, values, cpus=0))

    def _await(self, answer: Any) -> Measure | None:
        try:
            if not ray.wait([answer], timeout=WAITING_SECONDS)[0]:
                self._progress.waiting()
            measure: Measure = ray.get(answer)
        except RayTaskError as error:
            raise BadInput(f"a worker cannot run trials ({error.cause!r}); see `toprung doctor`") from None
        except RayError:
            return None
        return measure

    def size(self, gpu_bytes: int | None) -> int:
        if gpu_bytes:
            self._slots = Slots(self._request, gpu_bytes, self._wanted)
        return self._slots.count()

    def hardware(self) -> dict[str, str]:
        return self._slots.hardware()

    def run(self, workload: Workload, begin: Begin) -> Driver:
        # How a GPU is shared depends on the probe, and callbacks would take a starting slot for a trial.
        early = begin(partial(self.probe, workload)) if self.gpu or self._callbacks else None
        self._import_tune()
        from toprung.sweeps.runner.tuning import run_on_ray

        def begin_in(slot: Any) -> Driver:
            return begin(partial(self._probe_in, slot, workload))

        return run_on_ray(early or begin_in, workload, self._slots, self._progress, self._callbacks)
