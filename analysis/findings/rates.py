"""How forgiving each optimizer was of its learning rate, and what the winner's weight decay did."""

import math
from collections import defaultdict
from statistics import fmean

from toprung.analysis import wording
from toprung.analysis.confirmation import finished, merit
from toprung.analysis.findings import ranks
from toprung.analysis.findings.types import RateSpan, Shrinkage
from toprung.analysis.history import History, Trial
from toprung.trainables import schedules
from toprung.trainables.config import Config, steps_per_epoch
from toprung.trainables.optimizers import OPTIMIZERS

NEGLIGIBLE = 0.99  # of a weight left
_SAMPLED_STEPS = 2000


def _span(history: History, optimizer: str, trials: list[Trial]) -> RateSpan | None:
    done = [trial for trial in trials if finished(history, trial)]
    if not done:
        return None
    leader = max(done, key=lambda trial: merit(history, trial))
    # Another model or batch size has other rates, so keep to the leader's.
    apart = history.spec["compare"] not in (None, "optimizer", "lr")
    trials = [trial for trial in trials if trial.group == leader.group or not apart]
    rate = {trial.id: Config.of(trial.config).peak_lr for trial in trials}
    if len(set(rate.values())) < 2:
        return None
    best = rate[leader.id]
    scored = [trial for trial in trials if trial.state in ("pruned", "complete")]
    bars = {
        epoch: ranks.near(history, max(value for _, value in ranks.merits_at(history, scored, epoch)))
        for epoch in {len(trial.epochs) for trial in scored}
    }
    close = [trial for trial in scored if merit(history, trial) >= bars[len(trial.epochs)]]
    low, high = (end([best, *(rate[trial.id] for trial in close)]) for end in (min, max))
    within = "5% of its best loss" if history.metric == "val_loss" else "half a point of its best"
    rates = f"only lr {best:.3g}" if low == high else f"lr from {low:.3g} to {high:.3g}"
    under = f" with {wording.finalist(history, leader)}" if apart else ""
    text = f"For {optimizer}{under}, {rates} came within {within}"
    if any(trial.state == "pruned" for trial in close):
        text += " (pruned trials as far as they went)"
    # Too high a rate often kills a network without making its loss infinite.
    chance = ranks.guessing(history)
    learnt = history.kept(leader)["val_accuracy"] > chance + 0.05
    dead = [t for t in scored if learnt and rate[t.id] > best and t.epochs[-1]["val_accuracy"] <= chance]
    diverges = min((rate[t.id] for t in (*dead, *(t for t in trials if t.state == "diverged"))), default=None)
    text += (
        f"; divergence starts at {diverges:.3g}." if diverges else f"; none diverged, up to {max(rate.values()):.3g}."
    )
    return RateSpan(optimizer, best, low, high, diverges, text)


def spans(history: History, search: list[Trial]) -> tuple[RateSpan, ...]:
    optimizers = defaultdict(list)
    for trial in search:
        optimizers[str(trial.config["optimizer"])].append(trial)
    return tuple(span for name, trials in optimizers.items() if (span := _span(history, name, trials)))


def shrinkage(history: History, trial: Trial) -> Shrinkage | None:
    config = Config.of(trial.config)
    if not config.weight_decay:
        return None
    optimizer, opening = OPTIMIZERS[config.optimizer], f"Weight decay of {config.weight_decay:.3g}"
    pull = config.peak_lr * config.weight_decay
    if optimizer.rule == "sgd":
        # Momentum applies each step's pull again and again.
        pull /= 1 - ((optimizer.momentum or 0) if config.momentum is None else config.momentum)
    elif not optimizer.decoupled:
        text = (
            f"{opening} joins the gradient, which {config.optimizer} rescales, so it shrinks weights by no fixed share."
        )
        return Shrinkage(None, False, text)
    each = steps_per_epoch(history.data.sizes["train"], config.batch_size)
    steps = each * history.kept(trial)["epoch"]
    stride = math.ceil(steps / _SAMPLED_STEPS)
    shares = (
        schedules.factor(config.schedule, step, each, history.spec["epochs"], config.warmup, config.lr_floor)
        for step in range(stride // 2, steps, stride)
    )
    left = math.exp(steps * fmean(math.log(max(1 - pull * share, 1e-300)) for share in shares))
    text = f"{opening}, by itself, shrank the weights by {(1 - left) * 100:.3g}% over {wording.count(steps, 'step')}"
    return Shrinkage(left, left > NEGLIGIBLE, text + (": it did next to nothing." if left > NEGLIGIBLE else "."))
