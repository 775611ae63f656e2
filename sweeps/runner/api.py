"""Starting, foreseeing and resuming a sweep: what the command line and Python both call."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any

from toprung.analysis.history import History
from toprung.analysis.journal import Event
from toprung.analysis.space import Choice
from toprung.sweeps.runner.folder import Folder, check_free, default_path
from toprung.sweeps.runner.forecast import Forecast, forecast
from toprung.sweeps.runner.interrupts import on_signal
from toprung.sweeps.runner.launch import Inputs, drive
from toprung.sweeps.runner.preflight import pretrained_weights
from toprung.sweeps.runner.progress import Progress
from toprung.sweeps.runner.sites import Placement
from toprung.sweeps.spec import Sweep, data_spec_of
from toprung.sweeps.spec.settings import MAX_TRIALS
from toprung.sweeps.spec.sources import PYTHON, Sources, from_python_only
from toprung.trainables import files
from toprung.trainables.data.prepare import prepare
from toprung.trainables.data.types import Prepared
from toprung.trainables.errors import BadInput

if TYPE_CHECKING:
    from toprung.analysis.result import Result

PathLike = str | os.PathLike[str]


def _absolute(path: PathLike) -> Path:
    return Path(path).expanduser().absolute()


def _begin(sweep: Sweep, kind: str) -> tuple[Event, History, Inputs]:
    """The journal's first event, and all that must be fetched before any trial starts."""
    data = prepare(sweep.data_spec())
    info = data.info
    header = {"toprung": version("toprung"), "kind": kind, "spec": sweep.filled(info), "data": asdict(info)}
    header["originals"] = {name: str(path) for name, path in sweep.code.items()}
    history = History([{"event": "sweep", "code": sweep.code, **header}])
    sizes = ", ".join(f"{count:,} {split}" for split, count in info.sizes.items())
    about = f"{info.name}: {len(info.classes)} classes, {info.height}×{info.width}, {sizes}"
    Progress(history).say("\n".join([about, *info.notes, *sweep.notes]))
    return header, history, Inputs(data, sweep.functions, pretrained_weights(history))


def start(sweep: Sweep, kind: str, out: PathLike | None, placement: Placement) -> "Result":
    """`kind` is "sweep", or "train" for one configuration without Ray."""
    with on_signal():
        check_free(_absolute(out) if out else default_path(sweep.name))
        header, _, inputs = _begin(sweep, kind)
        folder = Folder.create(_absolute(out) if out else default_path(sweep.name), header, sweep.code)
        return drive(folder, inputs, placement)


def dry_run(sweep: Sweep, placement: Placement) -> Forecast:
    with on_signal():
        _, history, inputs = _begin(sweep, "sweep")
        return forecast(history, sweep.code, inputs, placement)


def run(
    sweep: Sweep,
    out: PathLike | None = None,
    *,
    address: str | None = None,
    cpus_per_trial: float | None = None,
    gpus_per_trial: float | None = None,
    max_concurrent: int | None = None,
    dashboard: bool = False,
    callbacks: Sequence[Any] = (),
) -> "Result":
    """Run a sweep and return what `toprung.analysis.load` would. `callbacks` are Ray Tune's."""
    placement = Placement(address, cpus_per_trial, gpus_per_trial, max_concurrent, dashboard, callbacks)
    return start(sweep, "sweep", out, placement)


def same_data(history: History, spec: Mapping[str, Any], functions: Mapping[str, Callable[..., Any]]) -> Prepared:
    """The data that `spec` names, provided that it is what the sweep began with."""
    data = prepare(data_spec_of(spec, functions))
    then, now = history.data, data.info
    if now.fingerprint != then.fingerprint:
        differences = [name for name in ("classes", "sizes") if getattr(then, name) != getattr(now, name)]
        what = "; ".join(f"{name} were {getattr(then, name)}, are {getattr(now, name)}" for name in differences)
        raise BadInput(
            f"the dataset {spec['dataset']} has changed since the sweep began ({what or 'images or labels differ'}); "
            "restore it, name the original with --dataset or --data-dir, or start a new sweep"
        )
    return data


def _changes(history: History, trials: int | None, dataset: PathLike | None, data_dir: PathLike | None) -> Event:
    changes: Event = {}
    if trials is not None:
        if history.header["kind"] == "train":
            raise BadInput("--trials: this folder holds one training run, not a sweep; leave the option out")
        if not history.spec["trials"] <= trials <= MAX_TRIALS:
            raise BadInput(f"--trials {trials}: give the new total, from {history.spec['trials']} to {MAX_TRIALS}")
        changes["trials"] = trials
    if dataset:
        changes["dataset"] = Sweep(dataset=os.fspath(dataset)).dataset
    if data_dir:
        changes["data_dir"] = str(_absolute(data_dir))
    return changes


def _functions(history: History, given: Sequence[Callable[..., Any]], dataset: str) -> dict[str, Callable[..., Any]]:
    """Functions from a notebook are not saved, so they must be passed again."""
    sources = Sources()
    functions = {sources.function(function): function for function in given}
    models = history.space["model"]
    named = [("dataset", dataset), *(("model", str(m)) for m in (models.values if isinstance(models, Choice) else ()))]
    for what, name in named:
        if name.startswith(PYTHON) and name not in functions:
            raise BadInput(from_python_only(what, name))
    return functions


def resume(
    folder: PathLike,
    *,
    trials: int | None = None,
    dataset: PathLike | None = None,
    data_dir: PathLike | None = None,
    functions: Sequence[Callable[..., Any]] = (),
    address: str | None = None,
    cpus_per_trial: float | None = None,
    gpus_per_trial: float | None = None,
    max_concurrent: int | None = None,
    dashboard: bool = False,
    callbacks: Sequence[Any] = (),
) -> "Result":
    """Finish a stopped sweep, or raise its total to `trials`. `dataset` and `data_dir` say where its data is now."""
    with on_signal():
        held = Folder.open(_absolute(folder))
        try:
            history = held.history
            held.check_code()
            for name, original in history.header["originals"].items():
                if Path(original).is_file() and files.sha256(Path(original)) != history.header["code"][name]:
                    Progress(history).say(f"{original} has changed; the sweep goes on with its copy, code/{name}")
            changes = _changes(history, trials, dataset, data_dir)
            spec = history.spec | changes
            named = _functions(history, functions, spec["dataset"])
            inputs = Inputs(same_data(history, spec, named), named, pretrained_weights(history))
            if changes:
                held.record({"event": "change", "changes": changes})
        except BaseException:
            held.close()
            raise
        placement = Placement(address, cpus_per_trial, gpus_per_trial, max_concurrent, dashboard, callbacks)
        return drive(held, inputs, placement)
