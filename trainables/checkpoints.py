"""Checkpoints as safetensors, so that loading one runs nothing. A finished trial's is its weights alone."""

import json
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

import safetensors
import safetensors.torch
from torch import Tensor

from toprung.trainables.errors import BadInput
from toprung.trainables.work import Assignment, Workload, checkpoint_name


def save(state: Mapping[str, Tensor], workload: Workload, assignment: Assignment, epoch: int) -> None:
    about = {
        "trial": assignment.trial,
        "config": assignment.config,
        "seed": assignment.seed,
        "precision": workload.settings.precision,
        "data": asdict(workload.data.info),
    }
    content = safetensors.torch.save(dict(state), metadata={"toprung": json.dumps(about)})
    workload.files.write(workload.checkpoints / checkpoint_name(assignment.trial, epoch), content)


def load(workload: Workload, trial: int, epoch: int) -> dict[str, Tensor] | None:
    """None if it is gone or damaged, which only means training from the start."""
    try:
        return safetensors.torch.load(workload.files.read(workload.checkpoints / checkpoint_name(trial, epoch)))
    except (FileNotFoundError, safetensors.SafetensorError):
        return None


def read_weights(path: Path) -> tuple[dict[str, Tensor], dict[str, Any]]:
    """A finished trial's weights, and what `save` wrote about them."""
    try:
        with safetensors.safe_open(path, "pt") as file:
            about = json.loads((file.metadata() or {})["toprung"])
        return safetensors.torch.load_file(path), about
    except FileNotFoundError:
        raise BadInput(f"{path}: no such file; name the folder of a sweep or run in which a trial finished") from None
    except (OSError, KeyError, ValueError, safetensors.SafetensorError) as error:
        raise BadInput(f"{path}: not weights that toprung saved ({error}); restore the file from a copy") from None
