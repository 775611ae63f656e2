"""The pruning policy: where the rungs are, how many pass each, and by what score. `benchmarks/replay.py` judges it."""

import heapq
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any

from toprung.trainables.schedules import factor

SPACING = 4 / 3
EARLIEST, LATEST = 1 / 100, 2 / 3  # rungs, as shares of the epochs
RANKED_FROM = 1 / 27  # before this share of the epochs, the order of trials is often backwards


@dataclass(frozen=True)
class Rule:
    epoch: int
    least: int  # so many pass however far behind they are
    quota: int  # no more pass however close they are
    slack: float  # the others pass with up to this multiple of the leader's error


def _epochs(epochs: int) -> list[int]:
    """At least two apart, since one more epoch adds mostly noise."""
    found: list[int] = []
    for power in range(int(math.log(LATEST / EARLIEST, SPACING)), -1, -1):
        rung = max(1, round(epochs * LATEST / SPACING**power))
        if rung < epochs and (not found or rung >= found[-1] + 2):
            found.append(rung)
    return found


def rules(epochs: int, trials: int, finishers: int) -> list[Rule]:
    """From the bottom. At least twice `finishers` pass a rung, and `finishers` the last of several."""
    found: list[Rule] = []
    rungs, quota = _epochs(epochs), trials
    for rung in rungs:
        spent = rung / epochs
        share = 1 if spent < RANKED_FROM else min(0.4, (RANKED_FROM / spent) ** 1.25)
        least = finishers * (1 if found and rung == rungs[-1] else 2)
        quota = min(quota, max(round(share * trials), least, 0 if found else round(math.sqrt(trials))))
        found.append(Rule(rung, min(least, quota), quota, slack=spent**-0.1))
    return found


def level(merits: Sequence[float]) -> float:
    """A trial's score at a rung. The peaks of a noisy curve foretell where it settles once the rate falls."""
    return fmean(heapq.nlargest(max(1, round(len(merits) / 6)), merits))


def starts_slowly(config: Mapping[str, Any], epochs: int, rung: int) -> bool:
    """Whether the learning rate is still climbing halfway to a rung."""
    schedule, warmup, steps = config.get("schedule", "constant"), config.get("warmup", 0), 100
    now, then = (factor(schedule, rung * steps // 2 + ahead, steps, epochs, warmup) for ahead in (0, 1))
    return then > now
