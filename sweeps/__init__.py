"""Sweeps from Python: `run(Sweep(...))` and `resume(DIR)`. They load when first used, to keep `--help` quick."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from toprung.sweeps.runner.api import resume, run
    from toprung.sweeps.runner.errors import SweepFailed
    from toprung.sweeps.spec import Sweep

__all__ = ["Sweep", "SweepFailed", "resume", "run"]

_HOMES = {"Sweep": "spec", "SweepFailed": "runner.errors", "resume": "runner.api", "run": "runner.api"}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(name)
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
