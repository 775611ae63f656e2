"""submit, jobs, logs, stop, fetch and doctor."""

import shlex
import sys
import tempfile
from dataclasses import asdict
from datetime import timedelta
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from toprung.sweeps.cli import options as o
from toprung.sweeps.cli.output import show_json, show_table, working
from toprung.sweeps.runner.text import printable
from toprung.trainables.errors import BadInput

Url = Annotated[
    str | None,
    Option(metavar="URL", help="The cluster's dashboard; or set RAY_API_SERVER_ADDRESS. By default, this machine's."),
]
Id = Annotated[str, Argument(metavar="ID", help="What submit printed.")]


def _flags(**options: object) -> list[str]:
    return [f"--{name.replace('_', '-')}={value}" for name, value in o.given(**options).items()]


def submit(
    target: Annotated[str | None, Argument(metavar="[PRESET|SPEC]", help="A preset's name or a sweep file.")] = None,
    resume: Annotated[str | None, Option(metavar="ID", help="Finish this sweep; --trials raises its total.")] = None,
    dataset: o.Dataset = None,
    data_dir: Annotated[str | None, Option(metavar="DIR", help="A torchvision-style root on the head.")] = None,
    model: o.Model = None,
    epochs: o.Epochs = None,
    trials: o.Trials = None,
    seed: o.Seed = None,
    seeds: o.Seeds = None,
    sets: o.Sets = None,
    out: Annotated[str | None, Option(metavar="DIR", help="On the head; ~/toprung-runs/ID by default.")] = None,
    address: Url = None,
    cpus_per_trial: o.CpusPerTrial = None,
    gpus_per_trial: o.GpusPerTrial = None,
    max_concurrent: o.MaxConcurrent = None,
    as_json: o.Json = False,
) -> None:
    """Start a sweep as a job on a cluster, and print its id."""
    chosen = o.given(dataset=dataset, data_dir=data_dir, model=model, epochs=epochs, seed=seed, seeds=seeds)
    if (target is None) == (resume is None):
        raise BadInput("submit takes a preset or a sweep file, or else --resume ID")
    if resume and (chosen or sets or out):
        raise BadInput("--resume keeps the sweep as it is; give it only --trials, --address and the slots' options")

    from toprung.cluster.jobs import service
    from toprung.cluster.slots import Request
    from toprung.sweeps.cli.parcel import pack

    slots = _flags(**asdict(Request(cpus_per_trial, gpus_per_trial, max_concurrent)))
    with working(), tempfile.TemporaryDirectory(prefix="toprung-") as scratch:
        parcel = None if target is None else pack(target, chosen | o.given(trials=trials), sets or [], Path(scratch))
        with service(address) as cluster:
            if parcel:
                sweep = cluster.submit(parcel, slots, out)
            else:
                cluster.resume(sweep := str(resume), trials, [*slots, *_flags(trials=trials)])
        print(f"Follow it with: {shlex.join(['toprung', 'logs', '-f', sweep, '--address', cluster.url])}")
    if as_json:
        return show_json({"id": sweep, "address": cluster.url})
    print(sweep)


def _job_row(sweep: dict[str, Any]) -> list[object]:
    if "tried" not in sweep:
        return [sweep["id"], sweep["state"], "", "", sweep.get("error", ""), ""]
    best = "" if sweep["best"] is None else f"{sweep['best']:.4f} {sweep['metric']}"
    time = timedelta(seconds=round(sweep["seconds"]))
    return [sweep["id"], sweep["state"], f"{sweep['tried']}/{sweep['trials']}", sweep["epochs"], best, time]


def jobs(address: Url = None, as_json: o.Json = False) -> None:
    """List a cluster's sweeps, with their progress and best score."""
    from toprung.cluster.jobs import service

    with working(), service(address) as cluster:
        sweeps = cluster.sweeps()
    if as_json:
        return show_json(sweeps)
    show_table([["id", "state", "trials", "epochs", "best", "time"], *map(_job_row, sweeps)])


def logs(
    sweep: Id,
    follow: Annotated[bool, Option("--follow", "-f", help="Go on until it ends; exit 1 if it failed.")] = False,
    address: Url = None,
    as_json: o.Json = False,
) -> None:
    """Print a submitted sweep's log."""
    from toprung.cluster.jobs import service

    parts: list[str] = []
    stdout = sys.stdout

    def show(text: str) -> None:
        print(printable(text), end="", file=stdout, flush=True)

    with working(), service(address) as cluster:
        state = cluster.log(sweep, parts.append if as_json else show, follow=follow)
    if as_json:
        show_json({"id": sweep, "state": state, "log": "".join(parts)})
    if follow and state == "failed":
        raise typer.Exit(1)


def stop(sweep: Id, address: Url = None, as_json: o.Json = False) -> None:
    """Stop a submitted sweep; submit --resume takes it up again."""
    from toprung.cluster.jobs import service

    with working(), service(address) as cluster:
        stopped = cluster.stop(sweep)
    if as_json:
        return show_json({"id": sweep, "stopped": stopped})
    again = shlex.join(["toprung", "submit", "--resume", sweep, "--address", cluster.url])
    print(f"{sweep} has stopped. Take it up again with: {again}" if stopped else f"{sweep} had already ended.")


def fetch(
    sweep: Id,
    out: Annotated[Path | None, Option(metavar="DIR", help="Where to put it; runs/ID by default.")] = None,
    address: Url = None,
    as_json: o.Json = False,
) -> None:
    """Copy a submitted sweep's whole folder here, running or finished."""
    from toprung import analysis
    from toprung.cluster.jobs import service
    from toprung.sweeps.runner.answer import write_answer

    folder = (out or Path("runs") / sweep).expanduser()
    with working(), service(address) as cluster:
        cluster.fetch(sweep, folder)
        # Made again here, so that it is there for a running sweep and its commands name this folder.
        write_answer(analysis.load(folder.absolute()))
    if as_json:
        return show_json({"id": sweep, "folder": str(folder)})
    print(printable(str(folder)))


def doctor(
    address: Annotated[
        str | None, Option(help="auto, HOST:PORT or a dashboard's URL. Without it, this machine is checked.")
    ] = None,
    as_json: o.Json = False,
) -> None:
    """Check each node, and say how to mend what is wrong; exit 1 on a fault."""
    from toprung.cluster.doctor import examine
    from toprung.cluster.jobs import service

    with working():
        if address and address.startswith(("http://", "https://")):
            with service(address) as cluster:
                checks = cluster.examine()
        else:
            checks = [asdict(check) for check in examine(address)]
    healthy = all(check["level"] != "fault" for check in checks)
    if as_json:
        show_json({"ok": healthy, "checks": checks})
    else:
        for node in dict.fromkeys(check["node"] for check in checks):
            print(printable(node))
            rows = []
            for check in (check for check in checks if check["node"] == node):
                rows.append(["", check["level"], check["topic"], check["found"]])
                rows += [["", "", "", f"mend: {check['mend']}"]] if check["mend"] else []
            show_table(rows)
    if not healthy:
        raise typer.Exit(1)


def register(app: typer.Typer) -> None:
    for command in (submit, jobs, logs, stop, fetch, doctor):
        app.command()(command)
