"""The options that several commands share."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

Target = Annotated[str, Argument(metavar="PRESET|SPEC", help="A preset's name or a sweep file.")]
Folder = Annotated[Path, Argument(metavar="DIR", help="The folder of a sweep or a training run.")]
Dataset = Annotated[str | None, Option(help="A name, a path, or file.py:function.")]
DataDir = Annotated[str | None, Option(metavar="DIR", help="A torchvision-style root; or set TOPRUNG_DATA.")]
Model = Annotated[str | None, Option(help="A name, timm/NAME, or file.py:function.")]
Epochs = Annotated[int | None, Option(help="What a trial that is never pruned trains for.")]
Trials = Annotated[int | None, Option(help="Configurations in all.")]
Seed = Annotated[int | None, Option(help="Fixes the randomness.")]
Seeds = Annotated[int | None, Option(help="Fresh seeds for each finalist; 0 skips audit and confirmation.")]
Sets = Annotated[list[str] | None, Option("--set", metavar="KEY=VALUE", help="Any key of a sweep file or its space.")]
Out = Annotated[Path | None, Option(metavar="DIR", help="Where to write; runs/NAME-TIMESTAMP by default.")]
Address = Annotated[str | None, Option(help="auto or HOST:PORT. Without it, Ray starts embedded.")]
CpusPerTrial = Annotated[float | None, Option(help="Override a slot's CPUs.")]
GpusPerTrial = Annotated[float | None, Option(help="Override a slot's GPUs; 0.5 shares one between two trials.")]
MaxConcurrent = Annotated[int | None, Option(help="The most trials to run at once.")]
Dashboard = Annotated[bool, Option("--dashboard", help="Start Ray's dashboard with an embedded Ray.")]
TrustCode = Annotated[bool, Option("--trust-code", help="Run the Python files that the folder names.")]
Json = Annotated[bool, Option("--json", help="Print one JSON document.")]


def given(**options: Any) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}
