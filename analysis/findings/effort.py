"""What the sweep spent, and what that bought."""

from bisect import bisect_right
from collections import defaultdict
from itertools import accumulate

from toprung.analysis import wording
from toprung.analysis.confirmation import finished, merit
from toprung.analysis.findings.ranks import near
from toprung.analysis.findings.types import Budget, Cost, Pace
from toprung.analysis.history import History, Trial
from toprung.analysis.space import label
from toprung.trainables.config import Config, steps_per_epoch


def cost(history: History) -> Cost:
    epochs = dict.fromkeys(("search", "audit", "confirm", "baseline"), 0)
    saved_epochs, saved_seconds = 0, 0.0
    for trial in history.trials:
        done = len(trial.epochs)
        before = done if trial.audited_from is None else trial.audited_from
        epochs[trial.stage] += before
        epochs["audit"] += done - before
        if trial.state == "pruned" and done:
            saved_epochs += history.spec["epochs"] - done
            saved_seconds += (history.spec["epochs"] - done) * trial.seconds / done
    trials = sum(trial.stage == "search" for trial in history.trials)
    spent = wording.count(sum(epochs.values()), "epoch")
    spent = spent if history.header["kind"] == "train" else f"{wording.count(trials, 'configuration')} and {spent}"
    text = f"{spent} took {wording.duration(history.clock)}."
    if saved_epochs:
        share = saved_epochs / (saved_epochs + epochs["search"] + epochs["audit"])
        text += (
            f" Pruning saved {wording.count(saved_epochs, 'epoch')} ({share:.0%} of the search), "
            f"about {wording.duration(saved_seconds)} of training."
        )
    training = sum(trial.seconds for trial in history.trials)
    return Cost(history.clock, training, trials, epochs, saved_epochs, saved_seconds, text)


def _budget(history: History, group: str | None, trials: list[Trial]) -> Budget | None:
    done = sorted((trial.epochs[-1]["clock"], merit(history, trial)) for trial in trials if finished(history, trial))
    if not done:
        return None
    rows = sorted((row["clock"], row["seconds"]) for trial in trials for row in trial.epochs)
    clocks, spent = [clock for clock, _ in rows], list(accumulate(seconds for _, seconds in rows))
    starts = sorted(trial.epochs[0]["clock"] for trial in trials)
    steps = done[:1]
    for clock, value in done:
        if value > steps[-1][1]:
            steps.append((clock, value))
    steps.append((clocks[-1], steps[-1][1]))
    # Keyed by the clock, so that each budget has one score.
    points = {clock: history.sign * value for clock, value in steps}
    epochs = tuple(bisect_right(clocks, clock) for clock in points)
    started = tuple(bisect_right(starts, clock) for clock in points)
    return Budget(group, started, epochs, tuple(spent[n - 1] for n in epochs), tuple(points.values()))


def budgets(history: History, search: list[Trial]) -> tuple[Budget, ...]:
    groups = defaultdict(list)
    for trial in search:
        groups[trial.group].append(trial)
    curves = (_budget(history, group, trials) for group, trials in groups.items())
    return tuple(curve for curve in curves if curve) if len(search) > 1 else ()


def _paces(history: History, search: list[Trial], parameter: str) -> list[Pace]:
    leaders: dict[str, Trial] = {}
    for trial in sorted((trial for trial in search if finished(history, trial)), key=lambda t: -merit(history, t)):
        if parameter in trial.config:
            leaders.setdefault(label(trial.config[parameter]), trial)
    if len(leaders) < 2:
        return []
    # Nearly the middle value's score: the best's would be out of reach, and the worst's no test.
    target = near(history, merit(history, list(leaders.values())[len(leaders) // 2]))
    paces = []
    for value, trial in leaders.items():
        epochs = next((row["epoch"] for row in trial.epochs if history.merit(row) >= target), None)
        seconds = epochs and sum(row["seconds"] for row in trial.epochs[:epochs])
        updates = steps_per_epoch(history.data.sizes["train"], Config.of(trial.config).batch_size)
        pace = trial.seconds / len(trial.epochs)
        paces.append(Pace(parameter, value, history.sign * target, trial.id, updates, pace, epochs, seconds))
    return paces


def paces(history: History, search: list[Trial]) -> tuple[Pace, ...]:
    parameters = dict.fromkeys(name for name in (history.spec.get("compare"), "batch_size") if name)
    return tuple(pace for name in parameters for pace in _paces(history, search, name))
