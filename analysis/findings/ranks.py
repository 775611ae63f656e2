"""Ranking trials that stopped at different epochs."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from statistics import correlation

from toprung.analysis.history import History, Trial


def common_epoch(trials: Sequence[Trial]) -> int:
    """The last epoch that nine in ten reached: the first rung, or the end where nothing was pruned."""
    reached = sorted(len(trial.epochs) for trial in trials if trial.state in ("pruned", "complete"))
    return reached[len(reached) // 10] if reached else 1


def merits_at(history: History, trials: Sequence[Trial], epoch: int) -> list[tuple[Trial, float]]:
    """Each trial that reached `epoch` with its merit there, and each that ever diverged with minus infinity."""
    return [
        (trial, -math.inf if trial.state == "diverged" else history.merit(history.kept(trial, epoch)))
        for trial in trials
        if trial.state == "diverged" or len(trial.epochs) >= epoch
    ]


def guessing(history: History) -> float:
    """An accuracy that naming the commonest class every time could reach."""
    counts = history.data.class_counts
    return max(counts) / sum(counts) + 0.02


def near(history: History, best: float) -> float:
    """The lowest merit that is about as good as `best`: half a point less, or 5% more loss."""
    return best * 1.05 if history.metric == "val_loss" else best - 0.005


def _ranks(values: Sequence[float]) -> list[float]:
    order = sorted(values)
    return [(bisect_left(order, value) + bisect_right(order, value)) / 2 for value in values]


def spearman(xs: Sequence[float], ys: Sequence[float]) -> float | None:
    """None where either side is constant. Importing scipy.stats for this would take longer than all findings."""
    return correlation(_ranks(xs), _ranks(ys)) if len(set(xs)) > 1 and len(set(ys)) > 1 else None
