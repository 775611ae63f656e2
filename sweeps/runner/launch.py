"""A driver's life once it has a folder: check the work, run it, and write the answer whatever happens."""

import platform
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any

from toprung import analysis
from toprung.analysis import verdict
from toprung.analysis.history import History
from toprung.sweeps.runner import preflight
from toprung.sweeps.runner.driver import Driver
from toprung.sweeps.runner.errors import SweepFailed
from toprung.sweeps.runner.folder import Folder, now, resume_command
from toprung.sweeps.runner.interrupts import on_signal
from toprung.sweeps.runner.progress import Progress
from toprung.sweeps.runner.sites import Placement, Site, site_for
from toprung.sweeps.runner.store import Store
from toprung.sweeps.spec import dump
from toprung.trainables import files
from toprung.trainables.data.types import Prepared
from toprung.trainables.errors import BadInput
from toprung.trainables.work import Settings, Workload

if TYPE_CHECKING:
    from toprung.analysis.result import Result

_LIBRARIES = ("toprung", "torch", "ray", "optuna", "numpy")


@dataclass(frozen=True)
class Inputs:
    """What a sweep needs that its journal only names."""

    data: Prepared
    functions: Mapping[str, Callable[..., Any]]
    weights: Mapping[str, Path]


def workload_for(history: History, folder: Path, inputs: Inputs, site: Site) -> Workload:
    """With the precision that the spec first asked for, so that a probe on another machine can choose again."""
    spec = history.spec
    settings = Settings(spec["epochs"], history.header["spec"]["precision"], site.threads, spec["keep"], spec["metric"])
    code = folder / "code" if history.header["code"] else None
    models = {name: function for name, function in inputs.functions.items() if name != spec["dataset"]}
    return Workload(settings, inputs.data, folder / "checkpoints", site.files, code, models, inputs.weights)


def _begin(folder: Folder, site: Site, progress: Progress, probe: preflight.Probe) -> Driver:
    """Try the models, and record how the sweep will run here."""
    history = folder.history
    findings = preflight.check_models(history, probe, largest=site.gpu)
    precision = findings.precision(history.spec["precision"])
    slots = site.size(findings.gpu_bytes)
    changes: dict[str, Any] = {"precision": precision, "threads": site.threads}
    allowed = history.header["spec"]["timeout"]
    if history.starts and allowed is not None and history.clock >= history.spec["timeout"]:
        changes["timeout"] = folder.clock() + allowed
    folder.record(
        {
            "event": "start",
            "time": now(),
            "versions": {"python": platform.python_version(), **{name: version(name) for name in _LIBRARIES}},
            "hardware": site.hardware(),
            "slots": slots,
            "changes": changes,
        }
    )
    files.write(folder.path / "spec.yaml", dump(history.spec | {"timeout": allowed}))
    progress.say(f"{slots} slot{'s' * (slots > 1)}, {precision}; writing to {folder.path}")
    progress.start()
    return Driver(folder, Store(folder.path, history), progress, findings.epoch_seconds(precision))


def _run(folder: Folder, inputs: Inputs, site: Site, progress: Progress) -> str:
    """Returns why it stopped."""
    workload = workload_for(folder.history, folder.path, inputs, site)
    try:
        driver = site.run(workload, partial(_begin, folder, site, progress))
    finally:
        progress.stop()
    return "timeout" if driver.planner.timed_out else "finished"


def _conclude(folder: Folder, reason: str) -> "Result":
    from toprung.sweeps.runner.answer import write_answer

    folder.reload()
    store = Store(folder.path, folder.history)
    store.publish()
    if reason == "finished":
        store.thin()
    folder.record({"event": "stop", "reason": reason})
    return write_answer(analysis.load(folder.path))


def drive(folder: Folder, inputs: Inputs, placement: Placement) -> "Result":
    """Take the sweep as far as it will go."""
    history, progress = folder.history, Progress(folder.history)
    again = f"`{resume_command(folder.path, placement.address)}`"
    try:
        with site_for(history.header["kind"], history.spec, placement, progress) as site:
            reason = _run(folder, inputs, site, progress)
        result = _conclude(folder, reason)
        if reason == "timeout":
            progress.say(f"Time ran out before the sweep had finished. Go on with {again}")
    except BadInput:
        folder.abandon()
        raise
    except (KeyboardInterrupt, OSError, SweepFailed) as error:
        interrupted = isinstance(error, KeyboardInterrupt)
        with on_signal(lambda _: None), suppress(OSError):
            _conclude(folder, "interrupted" if interrupted else "failed")
        if interrupted:
            progress.say(f"Stopped. Go on with {again}")
        if isinstance(error, OSError):
            raise SweepFailed(f"stopped: {error}. Mend that, then go on with {again}") from error
        raise
    finally:
        folder.close()
    if verdict.best(result.history) is None:
        errors = [trial.error for trial in result.history.trials if trial.error]
        cause = f"the first error was:\n{errors[0]}" if errors else "they all diverged; lower lr"
        raise SweepFailed(f"no trial finished (see {folder.path / 'report.html'}); {cause}")
    return result
