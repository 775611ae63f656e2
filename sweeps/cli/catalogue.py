"""list."""

import typer

from toprung.sweeps.cli import options as o
from toprung.sweeps.cli.output import show_json, show_table


def show(as_json: o.Json = False) -> None:
    """Show the presets, recipes, models, datasets and optimizers."""
    from toprung.sweeps.spec import PRESETS, RECIPES
    from toprung.trainables.config import PARAMETERS
    from toprung.trainables.data.builtin import DATASETS
    from toprung.trainables.models import MODELS
    from toprung.trainables.optimizers import OPTIMIZERS

    listed = {
        "presets": {name: entry.about for name, entry in PRESETS.items()},
        "recipes": {name: entry.about for name, entry in RECIPES.items()},
        "models": {name: entry.about for name, entry in MODELS.items()},
        "datasets": {name: entry.about for name, entry in DATASETS.items()},
        "optimizers": {
            name: "{}; lr {:g} to {:g}".format(entry.about, *entry.lr_range) for name, entry in OPTIMIZERS.items()
        },
        "parameters": {
            name: entry.about + (f" ({', '.join(map(str, entry.choices))})" if entry.choices else "")
            for name, entry in PARAMETERS.items()
        },
    }
    if as_json:
        return show_json(listed)
    for heading, entries in listed.items():
        print(heading)
        show_table((f"  {name}", about) for name, about in entries.items())
        print()


def register(app: typer.Typer) -> None:
    app.command("list")(show)
