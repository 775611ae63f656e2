"""Learning-rate schedules, each a pure function of how far training has come."""

import math
from collections.abc import Callable

_RISE = 0.3
_START = 1 / 25


def _cosine(start: float, end: float, progress: float) -> float:
    return end + (start - end) * (1 + math.cos(math.pi * progress)) / 2


def _one_cycle(progress: float, epoch: int) -> float:
    if progress < _RISE:
        return _cosine(_START, 1, progress / _RISE)
    return _cosine(1, 0, (progress - _RISE) / (1 - _RISE))


# Each maps (share of the steps done, epoch index) to a share of the peak rate.
SCHEDULES: dict[str, Callable[[float, int], float]] = {
    "constant": lambda progress, epoch: 1.0,
    "step": lambda progress, epoch: 0.5 ** (epoch // 3),
    "cosine": lambda progress, epoch: _cosine(1, 0, progress),
    "linear": lambda progress, epoch: 1 - progress,
    "exponential": lambda progress, epoch: 0.01**progress,
    "one_cycle": _one_cycle,
}


def factor(schedule: str, step: int, steps_per_epoch: int, epochs: int, warmup: float = 0, floor: float = 0) -> float:
    """The share of the peak rate at `step`, counted from 0.

    The rate climbs linearly over the first `warmup` share of the steps and the schedule fills the rest,
    ending at `floor` where it would end at 0.
    """
    steps = steps_per_epoch * epochs
    warm = round(warmup * steps)
    if step < warm:
        return (step + 1) / warm * factor(schedule, 0, steps_per_epoch, epochs, floor=floor)
    shape = SCHEDULES[schedule]((step - warm) / (steps - warm), step // steps_per_epoch)
    return floor + (1 - floor) * shape
