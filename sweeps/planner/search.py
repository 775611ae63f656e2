"""Proposes the configurations of one search: the whole sweep's, or one compared value's."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import count
from random import Random
from typing import TYPE_CHECKING

from toprung.analysis.history import History, Trial
from toprung.analysis.space import Choice
from toprung.sweeps.planner.points import Space, Values, build, every, size, value_at

if TYPE_CHECKING:
    from toprung.sweeps.planner.tpe import Tpe

# Quasi-random points before TPE starts. A compared value may get only a handful of trials in all.
OPENING, OPENING_COMPARED = 10, 4
# TPE sees the leaders and the newest trials only, so that a suggestion costs the same however long the sweep.
LEADERS, NEWEST = 12, 88
_DRAWS = 20


class Search:
    def __init__(self, history: History, space: Space, share: int) -> None:
        self._history, self._space = history, space
        self._size = size(space)
        self.total = int(min(share, self._size))
        self.trials: list[Trial] = []
        self._tried: set[frozenset[object]] = set()

    def add(self, trial: Trial) -> None:
        self.trials.append(trial)
        self._tried.add(frozenset(trial.config.items()))

    def propose(self, leaders: Sequence[Trial]) -> Values:
        """A configuration that has not been tried. There is one while there are fewer trials than `total`."""
        return next(config for config in self._candidates(leaders) if frozenset(config.items()) not in self._tried)

    def _candidates(self, leaders: Sequence[Trial]) -> Iterator[Values]:
        spec, index = self._history.spec, len(self.trials)
        if spec["search"] != "grid":
            opening = OPENING_COMPARED if spec["compare"] else OPENING if spec["search"] == "tpe" else 0
            # With fewer trials than that, those few must still span each range, and be the same for every value.
            compared = self._history.space.get(spec["compare"])
            opening = min(opening, spec["trials"] // (len(compared.values) if isinstance(compared, Choice) else 1))
            if index < opening:
                yield self._spread(index, opening)
            elif spec["search"] == "tpe" and leaders:
                seen = {trial.id: trial for trial in (*leaders, *self.trials[-NEWEST:])}
                seed = self._random("tpe", len(self._history.trials)).getrandbits(32)
                yield self._tpe.ask([seen[number] for number in sorted(seen)], seed)
            for draw in range(_DRAWS) if self._size <= _DRAWS * self.total else count():
                yield self._drawn(index, draw)
        # A grid, or a discrete space so nearly used up that chance no longer finds what is left.
        yield from self._unvisited

    def _random(self, *purpose: object) -> Random:
        """Nothing here names the compared value, so each value meets the same luck."""
        return Random(repr((self._history.spec["seed"], *purpose)))

    def _drawn(self, index: int, draw: int) -> Values:
        return build(self._space, lambda name, domain: value_at(domain, self._random(name, index, draw).random()))

    def _spread(self, index: int, points: int) -> Values:
        """A point of a Latin hypercube: along every parameter, the points fall one in each of equal parts."""

        def share(name: str) -> float:
            random = self._random(name, "opening")
            part = random.sample(range(points), points)[index]
            # Very few points cannot afford to fall at an edge.
            return (part + (random.random() if points >= OPENING_COMPARED else 0.5)) / points

        return build(self._space, lambda name, domain: value_at(domain, share(name)))

    @cached_property
    def _unvisited(self) -> Iterator[Values]:
        # Shuffled, because pruning compares a trial with those before it, and `trials` may cut a grid short.
        grid = list(every(self._space))
        self._random("grid").shuffle(grid)
        return iter(grid)

    @cached_property
    def _tpe(self) -> "Tpe":
        from toprung.sweeps.planner.tpe import Tpe  # importing Optuna is slow, and `toprung train` needs none

        return Tpe(self._history, self._space)
