"""Statistics on paired seeds, described in `docs/verdict.md`. A table has a row a finalist and a column a seed."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean, variance

Table = Sequence[Sequence[float]]


@dataclass(frozen=True)
class Estimate:
    """A mean over seeds."""

    mean: float
    margin: float | None  # half the width of its 95% interval; None with one seed
    seeds: int

    @property
    def low(self) -> float | None:
        return None if self.margin is None else self.mean - self.margin

    @property
    def high(self) -> float | None:
        return None if self.margin is None else self.mean + self.margin


def _student(freedom: float, tail: float) -> float:
    from scipy.special import stdtrit

    return -float(stdtrit(freedom, tail))


def _mean_squares(table: Table) -> tuple[float, float]:
    """The variance between seeds, and what is left once finalist and seed are both accounted for."""
    rows, columns = [fmean(row) for row in table], [fmean(column) for column in zip(*table, strict=True)]
    grand = fmean(rows)
    left = sum((x - rows[i] - columns[j] + grand) ** 2 for i, row in enumerate(table) for j, x in enumerate(row))
    between = len(rows) * sum((column - grand) ** 2 for column in columns) / (len(columns) - 1)
    return between, left / max(1, (len(rows) - 1) * (len(columns) - 1))


def behind(table: Table, level: float, floor: float) -> set[int]:
    """The rows that are lower than the highest, with a chance of `level` that equal rows yield any.

    `floor` is the least believable deviation of one run: scores that repeat exactly are coarse, not certain.
    """
    finalists, seeds = len(table), len(table[0])
    if finalists < 2 or seeds < 2:
        return set()
    error = math.sqrt(2 * max(_mean_squares(table)[1], floor**2) / seeds)
    means = [fmean(row) for row in table]
    found: set[int] = set()
    # From the worst upwards: each row that goes leaves fewer comparisons to allow for.
    for row in sorted(range(finalists), key=means.__getitem__)[:-1]:
        left = finalists - len(found)
        if max(means) - means[row] <= error * _student((finalists - 1) * (seeds - 1), level / (left * (left - 1))):
            break
        found.add(row)
    return found


def erratic(table: Table, level: float, floor: float) -> int | None:
    """A trailing row so much noisier than the rest that pooling it would hide every difference between them."""
    finalists, seeds = len(table), len(table[0])
    if finalists < 2 or seeds < 2:
        return None
    from scipy.special import fdtrc

    spreads = [variance(row) for row in table]
    row = spreads.index(max(spreads))
    others = max((sum(spreads) - spreads[row]) / (finalists - 1), floor**2)
    chance = finalists * fdtrc(seeds - 1, (finalists - 1) * (seeds - 1), spreads[row] / others)
    return row if chance < level and fmean(table[row]) < max(map(fmean, table)) else None


def estimate(scores: Sequence[float], peers: Table = (), *, floor: float = 0.0, best_of: int = 1) -> Estimate:
    """The mean of `scores`, pooling their variance with that of `peers` on the same seeds.

    The highest of `best_of` equal means is too high, so its interval is widened to keep its coverage.
    """
    finalists, seeds = 1 + len(peers), len(scores)
    if seeds < 2:
        return Estimate(scores[0], None, seeds)
    between, left = _mean_squares([scores, *peers])
    shared, own = between / finalists, left * (finalists - 1) / finalists
    # Satterthwaite: what a seed does to every finalist alike is seen only once, however many there are.
    weight = (shared**2 + own**2 / max(1, finalists - 1)) / (seeds - 1)
    freedom = (shared + own) ** 2 / weight if weight else seeds - 1
    error = math.sqrt(max(shared + own, floor**2) / seeds)
    return Estimate(fmean(scores), error * _student(freedom, 0.05 / max(2, best_of)), seeds)


def sampling_error(accuracy: float, images: int) -> float:
    """The standard error of an accuracy over other draws of as many images (Agresti and Coull: above 0 at 100%)."""
    share = (accuracy * images + 2) / (images + 4)
    return math.sqrt(share * (1 - share) / (images + 4))
