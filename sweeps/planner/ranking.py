"""Trials kept in order as their scores arrive."""

from bisect import bisect_left, insort
from collections.abc import Iterator

Key = tuple[float, ...]


class Ranking:
    """Trial ids, the highest key first and the older of equals first."""

    def __init__(self) -> None:
        self._entries: dict[int, Key] = {}
        self._sorted: list[Key] = []

    def put(self, trial: int, key: Key | None) -> None:
        """Place a trial, move it, or with None remove it."""
        entry = None if key is None else (*(-part for part in key), trial)
        if entry == self._entries.get(trial):
            return
        if trial in self._entries:
            del self._sorted[self.rank(trial)], self._entries[trial]
        if entry is not None:
            self._entries[trial] = entry
            insort(self._sorted, entry)

    def rank(self, trial: int) -> int:
        """How many are ahead of it."""
        return bisect_left(self._sorted, self._entries[trial])

    def __contains__(self, trial: int) -> bool:
        return trial in self._entries

    def __iter__(self) -> Iterator[int]:
        return (int(entry[-1]) for entry in self._sorted)

    def __len__(self) -> int:
        return len(self._sorted)
