"""Which rungs the audit draws on, to learn whether pruning was safe."""

from collections import Counter
from collections.abc import Iterable, Mapping

from toprung.analysis.history import Trial
from toprung.sweeps.planner.ladder import Ladder

SHARE = 0.1

Place = tuple[str | None, int]  # a compared value and a rung's epoch


def audits_owed(ladders: Mapping[str | None, Ladder], audited: Iterable[Trial], epochs: int) -> Counter[Place]:
    """How many more pruned trials to finish from each place: at least one in all, and about a tenth of the search.

    Rungs and compared values take turns, the top rung first, since a winner is likeliest to have been lost there.
    """
    begun = [(trial.group, trial.audited_from or 0) for trial in audited]
    by_group, by_rung = Counter(group for group, _ in begun), Counter(rung for _, rung in begun)
    budget = SHARE * sum(ladder.spent() + ladder.remaining() for ladder in ladders.values())
    budget -= sum(epochs - rung for _, rung in begun)
    spare = {(group, rung): count for group, ladder in ladders.items() for rung, count in ladder.spare().items()}
    owed = Counter[Place]()
    while places := [at for at in spare if owed[at] < spare[at] and (not by_rung or (epochs - at[1]) / 2 <= budget)]:
        group, rung = min(places, key=lambda at: (by_rung[at[1]], -at[1], by_group[at[0]]))
        owed[group, rung] += 1
        by_group[group] += 1
        by_rung[rung] += 1
        budget -= epochs - rung
    return owed
