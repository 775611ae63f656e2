"""Ray Tune runs the driver's assignments, through a Searcher, a TrialScheduler and a Callback."""

import logging
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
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
from toprung.sweeps.runner.progress import WAITING_SECONDS, Progress
from toprung.trainables.errors import BadInput
from toprung.trainables.tune import KEY, Slot, tune_config
from toprung.trainables.work import Report, Workload

TICK_SECONDS = 1.0
# Makes the driver, given the actor of the first slot to start, or None if that was lost.
BeginIn = Callable[[Any], Driver]


class _Desk:
    """What Tune's three hooks share. An error in a hook would be lost inside Tune, so it halts the sweep instead."""

    def __init__(self, driver: Driver | BeginIn, slots: Slots, progress: Progress, every_epoch: bool) -> None:
        self._driver, self._slots, self._progress, self._every_epoch = driver, slots, progress, every_epoch
        self._starting = 0  # slots that were asked for before there was a driver, and have not yet reported
        self.halted: BaseException | None = None
        self.live: dict[str, Trial] = {}
        self._alone: set[int] = set()  # trials that ran out of memory on a shared GPU
        self._waiting_alone: set[int] = set()
        self._made, self._ticked = time.monotonic(), 0.0

    @property
    def driver(self) -> Driver:
        assert isinstance(self._driver, Driver)
        return self._driver

    @property
    def _begun(self) -> bool:
        return isinstance(self._driver, Driver)

    @cached_property
    def _metrics(self) -> Metrics:
        return Metrics(self.driver.history.spec["name"])

    def halt(self, cause: BaseException) -> None:
        self.halted = self.halted or cause

    @contextmanager
    def _guard(self) -> Iterator[None]:
        try:
            yield
        except (BadInput, Interrupted, OSError, SweepFailed) as error:
            self.halt(error)

    def suggest(self) -> dict[str, Any] | str | None:
        if self.halted:
            return Searcher.FINISHED
        running = len(self.driver.running) if self._begun else 0
        # While a trial waits for a whole GPU, reused actors must not keep taking the parts that come free.
        if self._waiting_alone or running + self._starting >= self._slots.count():
            return None
        if not self._begun:
            self._starting += 1
            return tune_config(None, self._slots.resources())
        with self._guard():
            if assignment := self.driver.assign():
                if self._every_epoch:
                    assignment = replace(assignment, stops=tuple(range(1, self.driver.history.spec["epochs"])))
                if assignment.trial in self._alone:
                    self._waiting_alone.add(assignment.trial)
                return tune_config(assignment, self._slots.resources(alone=assignment.trial in self._alone))
        return None if running and not self.halted else Searcher.FINISHED

    def started(self, trial: Trial) -> None:
        self.live[trial.trial_id] = trial
        if (number := _number(trial)) is not None:
            self._waiting_alone.discard(number)
            self.driver.running[number].heard = time.monotonic()

    def _begin(self, actor: Any) -> bool:
        """The first slot to report tries the models, while the others finish starting. Says whether this is it."""
        if self.halted or isinstance(self._driver, Driver):
            return False
        with self._guard(), on_signal():
            self._driver = self._driver(actor)
        return True

    def _has_started(self, trial: Trial) -> None:
        self._starting -= 1
        self.live.pop(trial.trial_id, None)

    def receive(self, trial: Trial, report: Report) -> bool:
        if (number := _number(trial)) is None:
            # A model may have killed the slot, which one more step will show before a real trial is blamed.
            if not (tried := self._begin(trial.temporary_state.ray_actor)):
                self._has_started(trial)
            return tried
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
        if (number := _number(trial)) is None:
            self._begin(None)
            return self._has_started(trial)
        self.live.pop(trial.trial_id, None)
        self._waiting_alone.discard(number)
        with self._guard():
            if not self.halted:
                cause = trial.get_error() or "its process ended, as when a model exits, crashes or exhausts memory"
                self.driver.lose(number, f"the worker was lost: {cause}")

    def tick(self) -> None:
        if self.halted:
            # Tune would wait for their epochs to end.
            for trial in self.live.values():
                if actor := trial.temporary_state.ray_actor:
                    ray.kill(actor)
            self.live.clear()
        elif not self._begun:
            if time.monotonic() - self._made > WAITING_SECONDS:
                self._progress.waiting()
        elif time.monotonic() - self._ticked >= TICK_SECONDS:
            driver, remaining = self.driver, self.driver.planner.remaining()
            self._metrics.update(*self._progress.tick(remaining, len(driver.running)))
            unstarted = driver.history.spec["trials"] - sum(t.stage == "search" for t in driver.history.trials)
            self._slots.demand(len(driver.running) + max(unstarted, int(remaining / driver.history.spec["epochs"])))
            self._ticked = time.monotonic()


def _number(trial: Trial) -> int | None:
    """None for one that only starts a slot."""
    number: int | None = trial.config[KEY]["assignment"].get("trial")
    return number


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


def run_on_ray(
    driver: Driver | BeginIn, workload: Workload, slots: Slots, progress: Progress, callbacks: Sequence[Any]
) -> Driver:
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
    return desk.driver
