"""Showing an autoscaler a sweep's demand, as tasks that wait for a slot and then do nothing.

`request_resources` will not do: it is one request for the whole cluster, it outlives a killed driver, and the
autoscaler ignores all of it if it cannot meet all of it.
"""

import functools
import time
from typing import Any

import ray
from ray.core.generated.autoscaler_pb2 import GetClusterStatusReply  # type: ignore[attr-defined]
from ray.experimental import internal_kv

MOST_WAITING = 100
PAUSE = 15  # seconds between batches, in which trials take the slots that have come free
PATIENCE = 30


def _nothing() -> None:
    pass


def _placeholder(bundle: dict[str, float]) -> Any:
    return ray.remote(num_cpus=bundle.get("CPU", 0), num_gpus=bundle.get("GPU", 0))(_nothing)


def present() -> bool:
    """Whether KubeRay or `ray up` started this cluster; nobody adds nodes to one that was started by hand."""
    return any(node["Labels"].get("ray.io/node-group") for node in ray.nodes())


def _last_decision() -> Any:
    return GetClusterStatusReply.FromString(
        internal_kv.internal_kv_get_gcs_client().get_cluster_status(timeout_s=PATIENCE)
    ).autoscaling_state


def can_add(bundle: dict[str, float]) -> bool:
    """Whether a node for `bundle` can be had. The only way to know is to ask for one."""
    return _ask_once(ray.get_runtime_context().get_job_id(), tuple(bundle.items()))


@functools.cache
def _ask_once(job: str, amounts: tuple[tuple[str, float], ...]) -> bool:
    if not present() or not (before := _last_decision().autoscaler_state_version):
        return False
    task, deadline = _placeholder(dict(amounts)).remote(), time.monotonic() + PATIENCE
    while time.monotonic() < deadline:
        decision = _last_decision()
        if any(dict(asked.resources_bundle) == dict(amounts) for asked in decision.infeasible_resource_requests):
            ray.cancel(task)
            return False
        # The rounds before this one may have begun before the task was counted.
        if decision.autoscaler_state_version >= before + 3 or ray.wait([task], timeout=0.2)[0]:
            return True
    # It is slow, as when it waits for a machine; or it has died.
    return bool(_last_decision().autoscaler_state_version > before)


class Demand:
    def __init__(self) -> None:
        self._waiting: list[Any] = []
        self._filled = -float("inf")

    def set(self, bundle: dict[str, float], slots: int) -> None:
        """Top the waiting tasks up to this many.

        Spare ones all run as soon as any slot is free. They are not cancelled, because cancelling a task just as
        it ends can abort the driver.
        """
        if time.monotonic() - self._filled < PAUSE:
            return
        if self._waiting:
            self._waiting = ray.wait(self._waiting, num_returns=len(self._waiting), timeout=0)[1]
        if (missing := min(slots, MOST_WAITING) - len(self._waiting)) > 0:
            task = _placeholder(bundle)
            self._waiting += [task.remote() for _ in range(missing)]
            self._filled = time.monotonic()
