"""run, resume and train."""

from dataclasses import asdict
from datetime import timedelta
from typing import Annotated

import typer

from toprung.sweeps.cli import options as o
from toprung.sweeps.cli.output import show_answer, show_json, show_table, working


def run(
    target: o.Target,
    dataset: o.Dataset = None,
    data_dir: o.DataDir = None,
    model: o.Model = None,
    epochs: o.Epochs = None,
    trials: o.Trials = None,
    seed: o.Seed = None,
    seeds: o.Seeds = None,
    sets: o.Sets = None,
    out: o.Out = None,
    address: o.Address = None,
    cpus_per_trial: o.CpusPerTrial = None,
    gpus_per_trial: o.GpusPerTrial = None,
    max_concurrent: o.MaxConcurrent = None,
    dashboard: o.Dashboard = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Time a few steps on Ray; print the plan and cost.")
    ] = False,
    as_json: o.Json = False,
) -> None:
    """Run a sweep."""
    from toprung.sweeps.spec import load_sweep

    chosen = o.given(
        dataset=dataset, data_dir=data_dir, model=model, epochs=epochs, trials=trials, seed=seed, seeds=seeds
    )
    sweep = load_sweep(target, chosen, sets or [])

    from toprung.sweeps.runner import api
    from toprung.sweeps.runner.sites import Placement

    placement = Placement(address, cpus_per_trial, gpus_per_trial, max_concurrent, dashboard)
    if not dry_run:
        with working():
            result = api.start(sweep, "sweep", out, placement)
        return show_answer(result, as_json)
    with working():
        plan = api.dry_run(sweep, placement)
    if as_json:
        return show_json(asdict(plan))
    show_table(
        [
            ("trials", f"{plan.trials}, about {plan.epochs} epochs over all stages"),
            ("slots", f"{plan.slots}, in {plan.precision}"),
            ("time", f"about {timedelta(seconds=round(plan.seconds))}"),
            ("disk", f"up to {plan.disk_bytes / 1e6:,.0f} MB of checkpoints"),
        ]
    )


def resume(
    folder: o.Folder,
    trials: Annotated[int | None, typer.Option(help="Raise the total to this.")] = None,
    dataset: Annotated[str | None, typer.Option(help="Where the same data is now, if it has moved.")] = None,
    data_dir: o.DataDir = None,
    address: o.Address = None,
    cpus_per_trial: o.CpusPerTrial = None,
    gpus_per_trial: o.GpusPerTrial = None,
    max_concurrent: o.MaxConcurrent = None,
    dashboard: o.Dashboard = False,
    as_json: o.Json = False,
) -> None:
    """Finish a stopped sweep, or extend a finished one."""
    from toprung.sweeps.runner import api

    with working():
        result = api.resume(
            folder,
            trials=trials,
            dataset=dataset,
            data_dir=data_dir,
            address=address,
            cpus_per_trial=cpus_per_trial,
            gpus_per_trial=gpus_per_trial,
            max_concurrent=max_concurrent,
            dashboard=dashboard,
        )
    show_answer(result, as_json)


def train(
    target: Annotated[str, typer.Argument(metavar="RECIPE|CONFIG", help="A recipe, or a file such as best.yaml.")],
    dataset: o.Dataset = None,
    data_dir: o.DataDir = None,
    model: o.Model = None,
    epochs: o.Epochs = None,
    seed: o.Seed = None,
    sets: o.Sets = None,
    out: o.Out = None,
    as_json: o.Json = False,
) -> None:
    """Train one configuration, without Ray."""
    from toprung.sweeps.spec import load_training

    chosen = o.given(dataset=dataset, data_dir=data_dir, model=model, epochs=epochs, seed=seed)
    training = load_training(target, chosen, sets or [])

    from toprung.sweeps.runner import api
    from toprung.sweeps.runner.sites import Placement

    with working():
        result = api.start(training, "train", out, Placement())
    show_answer(result, as_json)


def register(app: typer.Typer) -> None:
    for command in (run, resume, train):
        app.command()(command)
