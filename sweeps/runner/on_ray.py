"""A sweep's slots on a Ray cluster. The driver never imports torch, and its node may have no GPU."""

import importlib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from threading import Thread
from typing import TYPE_CHECKING, Any

import ray
from ray.exceptions import RayError, RayTaskError

from toprung.cluster.slots import Request, Slots
from toprung.sweeps.runner.preflight import Values
from toprung.sweeps.runner.progress import Progress
from toprung.trainables.errors import BadInput
from toprung.trainables.files import Files
from toprung.trainables.watchdog import watchdog
from toprung.trainables.work import Measure, Workload

if TYPE_CHECKING:
    from toprung.sweeps.runner.driver import Driver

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

    def probe(self, workload: Workload, values: Values) -> Measure | None:
        self._slots.demand(1)
        # A part of a GPU, since another sweep may hold some of every one.
        task = ray.remote(num_cpus=self._slots.resources().get("CPU", 0), num_gpus=0.25 * self.gpu, max_retries=0)
        answer = task(_measure).remote(workload, values, self._patience)
        # The driver does its own slow imports while the worker imports torch.
        self._preloading.join()
        importlib.import_module("toprung.sweeps.runner.tuning")
        try:
            if not ray.wait([answer], timeout=15)[0]:
                self._progress.notice("Waiting for a slot to come free, receive the data and try the model")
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

    def run(self, driver: "Driver", workload: Workload) -> None:
        from toprung.sweeps.runner.tuning import run_on_ray

        run_on_ray(driver, workload, self._slots, self._progress, self._callbacks)
