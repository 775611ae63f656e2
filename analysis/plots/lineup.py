"""Who appears in a sweep's charts, under which name and in which colour."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from toprung.analysis import wording
from toprung.analysis.confirmation import TOP, merit
from toprung.analysis.history import History, Trial
from toprung.analysis.plots.chart import Key, finite
from toprung.analysis.plots.colours import BASELINE, OTHERS, colours
from toprung.analysis.space import Choice, Domain, Per, Range, label
from toprung.analysis.verdict import Verdict
from toprung.trainables.config import PARAMETERS


def leaves_of(domain: Domain) -> list[Choice | Range]:
    return [leaf for case in domain.cases.values() for leaf in leaves_of(case)] if isinstance(domain, Per) else [domain]


def in_order(names: Iterable[str]) -> list[str]:
    """The model, the optimizer and its rate come first, and a model's own knobs last."""
    places = {name: place for place, name in enumerate(PARAMETERS)}
    return sorted(names, key=lambda name: places.get(name, len(places)))


@dataclass(frozen=True)
class Entry:
    """One configuration, with its run on each seed."""

    name: str
    colour: str
    runs: Sequence[Trial]
    history: History
    baseline: bool = False

    @property
    def key(self) -> Key:
        return Key(self.name, self.colour, "dashed" if self.baseline else "line")


class Lineup:
    """Compared values are coloured in the order of the spec, so a colour never depends on how the sweep went.

    Where nothing is compared, each finalist has a colour and all other trials share one.
    """

    def __init__(self, history: History, verdict: Verdict) -> None:
        self.history = history
        self.compare: str | None = history.spec.get("compare")
        self.search = [trial for trial in history.trials if trial.stage == "search"]
        # Not those that only follow another, as each optimizer's default momentum does.
        self.searched = in_order(
            name
            for name, domain in history.space.items()
            if any(isinstance(leaf, Range) or len(leaf.values) > 1 for leaf in leaves_of(domain))
        )
        furthest = sorted(
            (trial for trial in self.search if any(row["val_loss"] is not None for row in trial.epochs)),
            key=lambda trial: (trial.state in ("diverged", "failed"), -len(trial.epochs), -merit(history, trial)),
        )
        shown = [history.trials[standing.trial] for standing in verdict.standings]
        if self.compare:
            domain = history.space[self.compare]
            declared = map(label, domain.values) if isinstance(domain, Choice) else ()
            groups = dict.fromkeys([*declared, *(str(trial.group) for trial in self.search)])
            # A value with no finished trial is shown by the one that came furthest.
            best = {trial.group: trial for trial in reversed(shown + furthest)}
            shown = [best[group] for group in groups if group in best]
            names = [wording.value_name(self.compare, group) for group in groups]
        else:
            shown = shown or furthest[:TOP]
            single = history.header["kind"] == "train"
            names = [history.spec["name"] if single else wording.finalist(history, trial) for trial in shown]
        self._finalists = {} if self.compare else {trial.id: name for trial, name in zip(shown, names, strict=True)}
        self.colours = dict(zip(names, colours(len(names)), strict=True))

        repeats = {standing.trial: standing.runs for standing in verdict.standings}
        self.entries = [self._entry(repeats.get(trial.id) or (trial.id,)) for trial in shown]
        if verdict.baseline and verdict.baseline.runs:
            self.entries.append(self._entry(verdict.baseline.runs))

    def _entry(self, ids: Sequence[int]) -> Entry:
        runs = [self.history.trials[number] for number in ids]
        return Entry(self.name(runs[0]), self.colour(runs[0]), runs, self.history, runs[0].stage == "baseline")

    def name(self, trial: Trial) -> str:
        if trial.stage == "baseline":
            return "baseline"
        if self.compare:
            return wording.finalist(self.history, trial)
        return self._finalists.get(trial.id if trial.finalist is None else trial.finalist, "other trials")

    def colour(self, trial: Trial) -> str:
        return BASELINE if trial.stage == "baseline" else self.colours.get(self.name(trial), OTHERS)

    def score(self, trial: Trial) -> float:
        """NaN for a trial that has none to go by."""
        if not trial.epochs or trial.state in ("diverged", "failed"):
            return math.nan
        return finite(self.history.kept(trial)[self.history.metric])

    def grouped(self, trials: Sequence[Trial]) -> list[tuple[str, str, list[Trial]]]:
        """Name, colour and trials, with the uncoloured ones first so that they lie underneath."""
        groups: dict[str, list[Trial]] = {name: [] for name in ("other trials", *self.colours, "baseline")}
        for trial in trials:
            groups[self.name(trial)].append(trial)
        return [(name, self.colour(members[0]), members) for name, members in groups.items() if members]
