"""The pruning policy: where the rungs are, how many pass each, and by what score. `benchmarks/replay.py` judges it."""

import heapq
import math
from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import Any

from toprung.trainables.schedules import factor

SPACING = 1.5
EARLIEST = 1 / 128  # of the epochs
TREND = 1 / 3  # the share of its last doubling's gain that a trial is credited for each doubling to come


def rungs(epochs: int) -> list[int]:
    """The epochs after which trials are compared, at least two apart: one more epoch adds mostly noise."""
    found: list[int] = []
    for power in range(int(math.log(1 / EARLIEST, SPACING)), 0, -1):
        rung = max(1, round(epochs / SPACING**power))
        if rung < epochs and (not found or rung >= found[-1] + 2):
            found.append(rung)
    return found


def quotas(epochs: int, trials: int, finishers: int) -> dict[int, int]:
    """How many of a search's trials pass each rung. At least `finishers` pass the last."""
    found: dict[int, int] = {}
    steps, arriving = rungs(epochs), trials
    for rung in steps:
        # Gently while little has been spent and early scores say little, then steeply.
        share = min(0.4 * (steps[0] / rung) ** 0.45, (0.045 * epochs / rung) ** 1.5)
        least = max(finishers * (1 if rung == steps[-1] else 2), round(math.sqrt(trials)) if rung == steps[0] else 0)
        arriving = found[rung] = min(arriving, max(round(share * trials), least))
    return found


def _level(merits: Sequence[float]) -> float:
    # The peaks of a noisy curve foretell where it settles once the rate falls.
    return fmean(heapq.nlargest(max(1, round(len(merits) / 6)), merits))


def promise(merits: Sequence[float], epochs: int) -> float:
    """A trial's score at a rung, from its merit at each epoch so far: its level, plus credit for still rising."""
    level, earlier = _level(merits), _level(merits[: max(1, len(merits) // 2)])
    gain = level - earlier if math.isfinite(earlier) else 0
    return level + TREND * gain * math.log2(epochs / len(merits))


def starts_slowly(config: Mapping[str, Any], epochs: int, rung: int) -> bool:
    """Whether the learning rate is still climbing halfway to a rung."""
    schedule, warmup, steps = config.get("schedule", "constant"), config.get("warmup", 0), 100
    now, then = (factor(schedule, rung * steps // 2 + ahead, steps, epochs, warmup) for ahead in (0, 1))
    return then > now
