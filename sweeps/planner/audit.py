"""Which rungs the audit draws on, to learn whether pruning was safe."""

from collections import Counter
from collections.abc import Mapping

from toprung.sweeps.planner.ladder import Ladder

SHARE = 0.1

Place = tuple[str | None, int]  # a compared value and a rung's epoch


def plan_audit(ladders: Mapping[str | None, Ladder], epochs: int) -> Counter[Place]:
    """How many pruned trials to finish from each place: at least one in all, and about a tenth of the search.

    Rungs and compared values take turns, the top rung first, since a winner is likeliest to have been lost there.
    """
    budget = SHARE * sum(ladder.planned() for ladder in ladders.values())
    left = {
        (group, rung.epoch): rung.expected - rung.quota
        for group, ladder in ladders.items()
        for rung in ladder.rungs.values()
    }
    plan, by_group, by_rung = Counter[Place](), Counter[str | None](), Counter[int]()
    while places := [at for at in left if plan[at] < left[at] and (not plan or (epochs - at[1]) / 2 <= budget)]:
        group, rung = min(places, key=lambda at: (by_rung[at[1]], -at[1], by_group[at[0]]))
        plan[group, rung] += 1
        by_group[group] += 1
        by_rung[rung] += 1
        budget -= epochs - rung
    return plan
