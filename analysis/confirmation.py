"""Who the finalists are, and who is still in after each whole round of fresh seeds. No test score is read here."""

import math
from dataclasses import dataclass, field
from statistics import fmean
from typing import Literal

from toprung.analysis import seeds
from toprung.analysis.history import History, Trial

TOP = 3  # finalists where nothing is compared
# The chances of wrongly setting an equal finalist back. They add up to less than 5%.
EARLY, FINAL, ERRATIC = 0.01, 0.03, 0.001
# Equally tuned finalists, before any seed: out with twice the leader's errors, if that is far beyond sampling noise.
HOPELESS_RATIO, HOPELESS_ERRORS = 2.0, 5.0

Exit = Literal["out", "erratic", "diverged", "failed"]


def merit(history: History, trial: Trial) -> float:
    """A trial's score, signed so that more is better."""
    return history.merit(history.kept(trial)) if trial.epochs else -math.inf


def finished(history: History, trial: Trial) -> bool:
    return trial.state == "complete" and math.isfinite(merit(history, trial))


def finalists(history: History) -> list[Trial]:
    """The best finished search trial of each compared value, or else the top few; best first."""
    done = [trial for trial in history.trials if trial.stage == "search" and finished(history, trial)]
    done.sort(key=lambda trial: -merit(history, trial))
    compared = bool(history.spec.get("compare"))
    chosen: dict[object, Trial] = {}
    for trial in done:
        chosen.setdefault(trial.group if compared else frozenset(trial.config.items()), trial)
        if not compared and len(chosen) == TOP:
            break
    return list(chosen.values())


def noise_floor(history: History) -> float:
    """Half an image: counts cannot resolve less."""
    return 1e-6 if history.metric == "val_loss" else 0.5 / history.data.sizes["val"]


@dataclass(eq=False)
class Entrant:
    trial: Trial  # in the search
    search: float  # its merit there
    runs: list[Trial] = field(default_factory=list)  # on fresh seeds, one for each whole round that it finished
    merits: list[float] = field(default_factory=list)
    exit: Exit | None = None

    @property
    def merit(self) -> float:
        return fmean(self.merits) if self.merits else self.search


@dataclass
class Confirmation:
    entrants: list[Entrant]
    rounds: int = 0  # whole ones, with any that nobody finished

    @property
    def alive(self) -> list[Entrant]:
        return [entrant for entrant in self.entrants if entrant.exit is None]


def _hopeless(history: History, trial: Trial, leader: Trial) -> bool:
    ours, theirs = history.kept(trial), history.kept(leader)
    perfect = 0 if history.metric == "val_loss" else 1
    images = history.data.sizes["val"]
    error = math.hypot(*(seeds.sampling_error(row["val_accuracy"], images) for row in (ours, theirs)))
    return bool(
        perfect - history.merit(ours) > HOPELESS_RATIO * (perfect - history.merit(theirs))
        and theirs["val_accuracy"] - ours["val_accuracy"] > HOPELESS_ERRORS * error
    )


def confirm(history: History) -> Confirmation:
    """Replay the rounds in order, so that the order in which runs ended changes nothing."""
    state = Confirmation([Entrant(trial, merit(history, trial)) for trial in finalists(history)])
    for entrant in state.entrants[1:]:
        if _hopeless(history, entrant.trial, state.entrants[0].trial):
            entrant.exit = "out"
    repeats = {(trial.finalist, trial.seed): trial for trial in history.trials if trial.stage == "confirm"}
    planned, floor = history.spec["seeds"], noise_floor(history)
    for seed in dict.fromkeys(seed for _, seed in repeats):
        runs = [(entrant, run) for entrant in state.alive if (run := repeats.get((entrant.trial.id, seed)))]
        if not runs:
            continue
        if len(runs) < len(state.alive) or any(run.state == "running" for _, run in runs):
            break
        state.rounds += 1
        if not any(finished(history, run) for _, run in runs):
            continue
        for entrant, run in runs:
            if finished(history, run):
                entrant.runs.append(run)
                entrant.merits.append(merit(history, run))
            else:
                entrant.exit = "failed" if run.state == "failed" else "diverged"
        while (row := seeds.erratic([entrant.merits for entrant in state.alive], ERRATIC, floor)) is not None:
            state.alive[row].exit = "erratic"
        # One round shows no variance, and the search's scores cannot stand in: they were picked for being high.
        if 1 < state.rounds < planned:
            alive = state.alive
            for row in seeds.behind([one.merits for one in alive], EARLY / (planned - 2), floor):
                alive[row].exit = "out"
    return state


def contenders(history: History) -> list[Trial]:
    """The finalists that are not clearly out, given the whole rounds so far."""
    return [entrant.trial for entrant in confirm(history).alive]
