"""From a sweep's folder to an answer. Nothing here needs torch or Ray, and importing it loads nothing heavy."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from toprung.analysis.result import Result


def load(folder: str | os.PathLike[str]) -> "Result":
    """Read the folder of a sweep or a training run, finished or not. It writes nothing and runs nothing from it."""
    from toprung.analysis import journal
    from toprung.analysis.history import History
    from toprung.analysis.result import Result

    path = Path(folder).expanduser()
    return Result(path, History(journal.read(path)))
