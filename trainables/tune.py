"""The engine as a `tune.Trainable`. The driver imports this too, so torch waits for the first step."""

from collections.abc import Callable, Mapping
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import ray
from ray import tune

from toprung.trainables.collector import uncollected
from toprung.trainables.watchdog import watchdog
from toprung.trainables.work import Assignment, Report, Workload

if TYPE_CHECKING:
    from toprung.trainables.stint import Stint

KEY = "toprung"  # in a Tune config, all but the hyperparameters; in a Tune result, the report


def tune_config(assignment: Assignment | None, resources: Mapping[str, float]) -> dict[str, Any]:
    """Hyperparameters lie at the top, where Tune's callbacks look for them. With no assignment, a slot only starts."""
    order = asdict(assignment) if assignment else {}
    return {**order.pop("config", {}), KEY: {"assignment": order, "resources": dict(resources)}}


class Slot(tune.Trainable):
    """An actor that runs one assignment after another."""

    @classmethod
    def default_resource_request(cls, config: dict[str, Any]) -> tune.PlacementGroupFactory:
        # Tune also asks before any trial exists.
        return tune.PlacementGroupFactory([config.get(KEY, {}).get("resources", {"CPU": 1})])

    def setup(self, config: dict[str, Any], workload: Workload | None = None) -> None:
        assert workload
        self._workload = workload
        self._stint: Stint | None = None
        self.reset_config(config)

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        self.cleanup()
        values = {name: value for name, value in new_config.items() if name != KEY}
        order = new_config[KEY]["assignment"]
        self._assignment = Assignment(config=values, **order) if order else None
        return True

    def step(self) -> dict[str, Any]:
        with uncollected():
            from toprung.trainables.devices import choose_device
            from toprung.trainables.stint import REPORT_SECONDS, Stint

        if (assignment := self._assignment) is None:
            return {KEY: Report()}
        if self._stint is None:
            try:
                self._stint = Stint(self._workload, assignment, choose_device(cuda=bool(ray.get_gpu_ids())))
            except OSError as error:
                return {KEY: Report(error=f"cannot bring the data to a worker: {error}", fault="disk")}
        with watchdog(assignment.patience + REPORT_SECONDS):
            report = self._stint.step()
        latest = {name: value for row in report.rows[-1:] for name, value in row.items() if value is not None}
        # The dashboard shows this as the actor's log.
        print(f"trial {assignment.trial} {assignment.config} {latest or assignment.task}", flush=True)
        return {**latest, KEY: report}

    def call(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """Between steps, lend the process and what it has imported."""
        return function(*arguments)

    def cleanup(self) -> None:
        if self._stint:
            self._stint.close()
        self._stint = None
