"""Ray Tune runs the driver's assignments, through a Searcher, a TrialScheduler and a Callback."""

import logging
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import ray
from ray import tune
from ray.tune.experiment import Trial
from ray.tune.schedulers import FIFOScheduler, TrialScheduler
from ray.tune.search import Searcher

from toprung.cluster.metrics import Metrics
from toprung.cluster.slots import Slots
from toprung.sweeps.runner.driver import Driver
from toprung.sweeps.runner.errors import SweepFailed
from toprung.sweeps.runner.interrupts import Interrupted, on_signal
from toprung.sweeps.runner.progress import Progress
from toprung.trainables.tune import KEY, Slot, tune_config
from toprung.trainables.work import Report, Workload

TICK_SECONDS = 1.0


class _Desk:
    """What Tune's three hooks share. An error in a hook would be lost inside Tune, so it halts the sweep instead."""

    def __init__(self, driver: Driver, slots: Slots, progress: Progress, every_epoch: bool) -> None:
        self.driver, self._slots, self._progress, self._every_epoch = driver, slots, progress, every_epoch
        self.halted: BaseException | None = None
        self.live: dict[str, Trial] = {}
        self._alone: set[int] = set()  # trials that ran out of memory on a shared GPU
        self._waiting_alone: set[int] = set()
        self._metrics = Metrics(driver.history.spec["name"])
        self._ticked = 0.0

    def halt(self, cause: BaseException) -> None:
        self.halted = self.halted or cause

    @contextmanager
    def _guard(self) -> Iterator[None]:
        try:
            yield
        except (OSError, SweepFailed) as error:
            self.halt(error)

    def suggest(self) -> dict[str, Any] | str | None:
        # While a trial waits for a whole GPU, reused actors must not keep taking the parts that come free.
        if not self.halted and (self._waiting_alone or len(self.driver.running) >= self._slots.count()):
            return None
        with self._guard():
            if not self.halted and (assignment := self.driver.assign()):
                if self._every_epoch:
                    assignment = replace(assignment, rungs=tuple(range(1, self.driver.history.spec["epochs"])))
                if assignment.trial in self._alone:
                    self._waiting_alone.add(assignment.trial)
                return tune_config(assignment, self._slots.resources(alone=assignment.trial in self._alone))
        return None if self.driver.running and not self.halted else Searcher.FINISHED

    def started(self, trial: Trial) -> None:
        self.live[trial.trial_id] = trial
        self._waiting_alone.discard(_number(trial))
        self.driver.running[_number(trial)].heard = time.monotonic()

    def receive(self, trial: Trial, report: Report) -> bool:
        number = _number(trial)
        shared = 0 < trial.config[KEY]["resources"].get("GPU", 0) < 1
        if retry := report.fault == "memory" and shared:
            self._alone.add(number)
            self._progress.say(f"trial {number} ran out of memory on a shared GPU; it will have one to itself")
        with self._guard():
            if not self.halted and self.driver.receive(number, report, retry):
                return True
        self.live.pop(trial.trial_id, None)
        return False

    def lose(self, trial: Trial) -> None:
        self.live.pop(trial.trial_id, None)
        self._waiting_alone.discard(_number(trial))
        with self._guard():
            if not self.halted:
                self.driver.lose(_number(trial), f"the worker was lost: {trial.get_error() or 'no cause is known'}")

    def tick(self) -> None:
        if self.halted:
            # Tune would wait for their epochs to end.
            for trial in self.live.values():
                if actor := trial.temporary_state.ray_actor:
                    ray.kill(actor)
            self.live.clear()
        elif time.monotonic() - self._ticked >= TICK_SECONDS:
            driver, remaining = self.driver, self.driver.planner.remaining()
            self._metrics.update(*self._progress.tick(remaining, len(driver.running)))
            unstarted = driver.history.spec["trials"] - sum(t.stage == "search" for t in driver.history.trials)
            self._slots.demand(len(driver.running) + max(unstarted, int(remaining / driver.history.spec["epochs"])))
            self._ticked = time.monotonic()


def _number(trial: Trial) -> int:
    return int(trial.config[KEY]["assignment"]["trial"])


class _Hook:
    def __init__(self, desk: _Desk) -> None:
        super().__init__()
        self._desk = desk

    def __getstate__(self) -> dict[str, Any]:
        """Nothing for Tune's snapshots: a sweep resumes from its journal."""
        return {}


class _Searcher(_Hook, Searcher):
    def suggest(self, trial_id: str) -> Any:
        return self._desk.suggest()

    def on_trial_complete(self, trial_id: str, result: dict[str, Any] | None = None, error: bool = False) -> None:
        """The scheduler has already heard."""

    def save(self, checkpoint_path: str) -> None:
        """As `__getstate__`."""


class _Scheduler(_Hook, FIFOScheduler):
    def on_trial_result(self, tune_controller: Any, trial: Trial, result: dict[str, Any]) -> str:
        return TrialScheduler.CONTINUE if self._desk.receive(trial, result[KEY]) else TrialScheduler.STOP

    def choose_trial_to_run(self, tune_controller: Any) -> None:
        """Tune starts pending trials by itself; the inherited method would walk over every trial at every event."""


class _Events(_Hook, tune.Callback):
    def on_trial_start(self, iteration: int, trials: list[Trial], trial: Trial, **info: Any) -> None:
        self._desk.started(trial)

    def on_trial_error(self, iteration: int, trials: list[Trial], trial: Trial, **info: Any) -> None:
        self._desk.lose(trial)

    def on_step_end(self, iteration: int, trials: list[Trial], **info: Any) -> None:
        self._desk.tick()


class _Stopper(_Hook, tune.Stopper):
    def __call__(self, trial_id: str, result: dict[str, Any]) -> bool:
        return False

    def stop_all(self) -> bool:
        return self._desk.halted is not None and not self._desk.live


@contextmanager
def _quiet_tune() -> Iterator[None]:
    logger = logging.getLogger("ray.tune")
    level = logger.level
    logger.setLevel(logging.CRITICAL)
    try:
        yield
    finally:
        logger.setLevel(level)


def run_on_ray(driver: Driver, workload: Workload, slots: Slots, progress: Progress, callbacks: Sequence[Any]) -> None:
    """Until the planner is done. Raises what halted the sweep, if anything did."""
    desk = _Desk(driver, slots, progress, every_epoch=bool(callbacks))
    slot = tune.with_parameters(Slot, workload=workload)
    slot.__qualname__ = "Slot"  # what the dashboard calls its actors
    with (
        on_signal(lambda number: desk.halt(Interrupted(number))),
        _quiet_tune(),
        tempfile.TemporaryDirectory(prefix="toprung-") as scratch,
    ):
        tune.run(
            slot,
            name=Path(scratch).name,
            storage_path=scratch,
            num_samples=-1,
            search_alg=_Searcher(desk),
            scheduler=_Scheduler(desk),
            stop=_Stopper(desk),
            callbacks=[_Events(desk), *callbacks],
            reuse_actors=True,
            raise_on_failed_trial=False,
            trial_name_creator=lambda trial: f"trial-{_number(trial)}",
            trial_dirname_creator=lambda trial: trial.trial_id,
            verbose=0,
        )
    if desk.halted:
        raise desk.halted
