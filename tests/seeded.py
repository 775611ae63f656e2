"""Confirmations whose truth is known, run through the real rule with its early elimination."""

import math
import random

from synthetic import Journal

from toprung.analysis import verdict
from toprung.trainables.optimizers import OPTIMIZERS

DEVIATION = 0.003  # of one run


def confirm(means, rng, *, seeds=3, shared=0.0, spreads=None, seconds=None, deviation=DEVIATION, **keys):
    """The History of finalists whose true scores are `means`. A seed explains the share `shared` of the variance."""
    names = list(OPTIMIZERS)[: len(means)]
    space = {"model": "mlp", "optimizer": names}
    journal = Journal(epochs=1, trials=len(names), seeds=seeds, baseline=None, space=space, **keys)

    def run(row, common, **kind):
        noise = math.sqrt(shared) * common + math.sqrt(1 - shared) * rng.gauss()
        score = means[row] + deviation * (spreads[row] if spreads else 1) * noise
        journal.run({"model": "mlp", "optimizer": names[row]}, [score], seconds=seconds[row] if seconds else 1, **kind)

    common = rng.gauss()
    for row in range(len(means)):
        run(row, common)
    for seed in range(1, seeds + 1):
        common = rng.gauss()
        for finalist in verdict.contenders(journal.history):
            run(finalist.id, common, stage="confirm", seed=seed, finalist=finalist.id)
    return journal.history


def rates(means, sweeps, **keys):
    """How often: a sole winner; the first alone; the first left out; the headline's interval holds the truth."""
    rng, counts = random.Random(0), dict.fromkeys(("sole", "found", "dropped", "covered", "runs"), 0)
    for _ in range(sweeps):
        history = confirm(means, rng, **keys)
        judged = verdict.judge(history)
        pick = judged.recommended
        counts["sole"] += len(judged.winners) == 1
        counts["found"] += judged.winners == ["sgd"]
        counts["dropped"] += "sgd" not in judged.winners
        counts["covered"] += pick.confirmed.low <= means[pick.trial] <= pick.confirmed.high
        counts["runs"] += len(history.trials) - len(means)
    return {name: count / sweeps for name, count in counts.items()}
