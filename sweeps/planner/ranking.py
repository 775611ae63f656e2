"""Trials kept in order as their scores arrive."""

import heapq
from bisect import bisect_left, insort
from collections.abc import Iterator

from toprung.sweeps.planner.policy import Rule

Key = tuple[float, ...]


class Ranking:
    """Trial ids, the highest key first and the older of equals first."""

    def __init__(self) -> None:
        self._entries: dict[int, Key] = {}
        self._sorted: list[Key] = []

    def put(self, trial: int, key: Key | None) -> None:
        """Place a trial, move it, or with None remove it."""
        if trial in self._entries:
            del self._sorted[self.rank(trial)], self._entries[trial]
        if key is not None:
            self._entries[trial] = entry = (*(-part for part in key), trial)
            insort(self._sorted, entry)

    def key(self, trial: int) -> Key:
        return tuple(-part for part in self._entries[trial][:-1])

    def rank(self, trial: int) -> int:
        """How many are ahead of it."""
        return bisect_left(self._sorted, self._entries[trial])

    def __contains__(self, trial: int) -> bool:
        return trial in self._entries

    def __iter__(self) -> Iterator[int]:
        return (int(entry[-1]) for entry in self._sorted)

    def __len__(self) -> int:
        return len(self._sorted)


class Rung:
    """The trials that have reached an epoch, and which of them wait there.

    Slow starters run in a lane of their own, and the lanes merge by percentile: the best tenth of one
    ranks with the best tenth of the other, whatever their scores.
    """

    def __init__(self, rule: Rule, expected: int) -> None:
        self.epoch, self.quota, self.expected = rule.epoch, rule.quota, expected
        self._rule = rule
        self._arrived = (Ranking(), Ranking())
        self._waiting = (Ranking(), Ranking())

    def arrive(self, trial: int, error: float, slow: bool) -> None:
        self._arrived[slow].put(trial, (-error,))

    def remove(self, trial: int) -> None:
        for lane in (*self._arrived, *self._waiting):
            lane.put(trial, None)

    def hold(self, trial: int, waiting: bool) -> None:
        slow = trial in self._arrived[True]
        self._waiting[slow].put(trial, self._arrived[slow].key(trial) if waiting else None)

    def rank(self, trial: int) -> int:
        slow = trial in self._arrived[True]
        own, other = self._arrived[slow], self._arrived[not slow]
        place = own.rank(trial)
        # Those of the other lane whose (place + ½) / size is smaller; the fast lane wins ties.
        return place + ((2 * place + 1) * len(other) + len(own) - (not slow)) // (2 * len(own))

    def admits(self, trial: int) -> bool:
        """Whether the rule lets a trial pass, among those that have arrived."""
        lane, rank = self._arrived[trial in self._arrived[True]], self.rank(trial)
        error, leading = (-lane.key(one)[0] for one in (trial, next(iter(lane))))
        return rank < self._rule.least or (rank < self.quota and error <= self._rule.slack * leading)

    def firsts(self) -> list[int]:
        """The best that waits in each lane, the better first."""
        return sorted((next(iter(lane)) for lane in self._waiting if lane), key=self.rank)

    def waiting(self) -> Iterator[int]:
        """Those that wait, the best first."""
        return heapq.merge(*self._waiting, key=self.rank)

    @property
    def arrived(self) -> int:
        return sum(map(len, self._arrived))

    @property
    def passed(self) -> int:
        return self.arrived - sum(map(len, self._waiting))
