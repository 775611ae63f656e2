"""The `toprung` command. Each subcommand imports what it needs when it runs."""

import gc
import sys
from collections.abc import Sequence
from pathlib import Path


def main(arguments: Sequence[str] | None = None) -> None:
    import typer

    from toprung.sweeps.cli import catalogue, saved, service, sweeping
    from toprung.sweeps.runner.errors import SweepFailed
    from toprung.sweeps.runner.text import printable
    from toprung.trainables.errors import BadInput

    app = typer.Typer(
        help="Find the optimizer, learning rate, batch size, dropout and schedule for an image classifier.",
        add_completion=False,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    for commands in (sweeping, saved, service, catalogue):
        commands.register(app)
    try:
        app(arguments, prog_name="toprung")
    except (BadInput, SweepFailed, OSError) as error:
        print(printable(str(error)), file=sys.stderr)
        sys.exit(2 if isinstance(error, BadInput) else 1)
    finally:
        # Collecting what torch and pandas made would add most of a second to the exit.
        gc.freeze()


def run_preset(script: str) -> None:
    """What a preset does when it is run as a script."""
    main(["run", Path(script).stem, *sys.argv[1:]])
