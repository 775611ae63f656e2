"""One winner, or a tie: what the fresh seeds support. `docs/verdict.md` has the method."""

from dataclasses import dataclass, replace
from statistics import fmean
from typing import Literal

from toprung.analysis import seeds, wording
from toprung.analysis.confirmation import (
    FINAL,
    Entrant,
    Exit,
    confirm,
    contenders,
    finalists,
    finished,
    merit,
    noise_floor,
)
from toprung.analysis.history import History, Trial
from toprung.analysis.seeds import Estimate
from toprung.analysis.space import Choice, label
from toprung.trainables.config import Config, Value

__all__ = ["Baseline", "Estimate", "Standing", "Verdict", "best", "contenders", "finalists", "judge"]

# Runs closer in time than this ratio, or these seconds, cost the same: the clock's noise must not pick the winner.
SAME_COST_RATIO, SAME_COST_SECONDS = 1.25, 1.0
SMALL_VALIDATION = 0.01  # the sampling margin of an accuracy above which a validation set is small
_FATES = {"diverged": "diverged", "failed": "failed", "pruned": "ran out of time", "complete": "had no score"}

Kind = Literal["winner", "tie", "unconfirmed", "single", "none"]
Status = Literal["winner", "tied", "behind", "unconfirmed"] | Exit


@dataclass(frozen=True)
class Standing:
    """One finalist. Scores are in the sweep's metric."""

    name: str  # "adam", "batch_size 64" or "trial 12"
    group: str | None  # the label of its compared value
    trial: int  # in the search
    config: dict[str, Value]
    status: Status  # "out" left early, clearly behind; "erratic", "diverged" and "failed" are about its fresh seeds
    search_score: float  # optimistic, since it was chosen for it
    runs: tuple[int, ...]  # its trials on fresh seeds, in whole rounds
    scores: tuple[float, ...]  # theirs
    confirmed: Estimate | None
    behind: float  # the leader, on the seeds that both had, or else in the search
    seconds: float  # of one run, at its best pace

    @property
    def run(self) -> int:
        """The trial that stands for it."""
        return self.runs[0] if self.runs else self.trial


@dataclass(frozen=True)
class Baseline:
    runs: tuple[int, ...]
    score: Estimate | None  # None if no run finished
    gain: Estimate | None  # of the recommended finalist; above 0 is better, for a loss too
    text: str


@dataclass(frozen=True)
class Verdict:
    kind: Kind  # "single": there was one finalist, or a training run; "none": nothing has finished
    winners: list[Value]  # the compared values, else trial ids; the recommended one first
    headline: str  # one sentence
    notes: tuple[str, ...] = ()  # the sentences that follow it
    standings: tuple[Standing, ...] = ()  # best first
    recommended: Standing | None = None
    baseline: Baseline | None = None
    provisional: bool = False  # the sweep has more to do
    small_validation: bool = False  # too small to tell the leaders apart

    @property
    def text(self) -> str:
        return " ".join((self.headline, *self.notes))

    def __str__(self) -> str:
        return self.text


def _seconds(entrant: Entrant) -> float:
    # The fastest epoch, since a busy machine only ever adds time.
    pace = min(row["seconds"] for run in (entrant.trial, *entrant.runs) for row in run.epochs)
    return float(pace * len(entrant.trial.epochs))


def _cheapest(tied: list[Entrant]) -> list[Entrant]:
    least = min(map(_seconds, tied))
    cheap = [one for one in tied if _seconds(one) <= max(least * SAME_COST_RATIO, least + SAME_COST_SECONDS)]
    batches = [Config.of(one.trial.config).batch_size for one in cheap]
    return [one for one, batch in zip(cheap, batches, strict=True) if batch == max(batches)]


def _choose(history: History, alive: list[Entrant]) -> tuple[list[Entrant], list[Entrant]]:
    """Those that the evidence cannot separate, and those of them that could be recommended; both best first."""
    alive = sorted(alive, key=lambda entrant: -entrant.merit)
    if len(alive[0].runs) < 2:
        return alive if alive[0].runs else alive[:1], alive
    lower = seeds.behind([entrant.merits for entrant in alive], FINAL, noise_floor(history))
    tied = [entrant for row, entrant in enumerate(alive) if row not in lower]
    return tied, _cheapest(tied)


def _standing(history: History, one: Entrant, status: Status, leader: Entrant, confirmed: Estimate | None) -> Standing:
    gaps = [theirs - ours for theirs, ours in zip(leader.merits, one.merits, strict=False)]
    return Standing(
        name=wording.finalist(history, one.trial),
        group=one.trial.group,
        trial=one.trial.id,
        config=one.trial.config,
        status=status,
        search_score=history.sign * one.search,
        runs=tuple(run.id for run in one.runs),
        scores=tuple(history.sign * value for value in one.merits),
        confirmed=confirmed and replace(confirmed, mean=history.sign * confirmed.mean),
        behind=fmean(gaps) if gaps else leader.search - one.search,
        seconds=_seconds(one),
    )


def _baseline(history: History, pick: Entrant, standing: Standing, best_of: int) -> Baseline | None:
    ended = [trial for trial in history.trials if trial.stage == "baseline" and trial.state != "running"]
    runs = {trial.seed: trial for trial in ended if finished(history, trial)}
    if not runs:
        return Baseline((), None, None, f"The baseline {_FATES[ended[0].state]}.") if ended else None
    metric, floor = history.metric, noise_floor(history)
    merits = {seed: merit(history, trial) for seed, trial in runs.items()}
    score = seeds.estimate([history.sign * value for value in merits.values()], floor=floor)
    pairs = [ours - merits[run.seed] for run, ours in zip(pick.runs, pick.merits, strict=True) if run.seed in merits]
    if len(pairs) > 1:
        gain = seeds.estimate(pairs, floor=floor, best_of=best_of)
    else:
        gain = Estimate(pick.merit - fmean(merits.values()), None, len(runs))
    text = (
        f"The baseline{', run once,' if len(runs) == 1 else ''} reached {wording.score(metric, score.mean)}; "
        f"{standing.name} is {wording.gap(metric, gain.mean, gain.margin)} {'ahead' if gain.mean >= 0 else 'behind'}"
    )
    if Config.of(pick.trial.config) == Config.of(next(iter(runs.values())).config):
        text = f"{standing.name} is the baseline's own configuration"
    elif gain.margin is None:
        text += ", unconfirmed"
    elif abs(gain.mean) <= gain.margin:
        text += ", which is within seed noise"
    return Baseline(tuple(trial.id for trial in runs.values()), score, gain, f"{text}.")


def _provisional(history: History, rounds: int) -> bool:
    if history.stopped in ("finished", "timeout"):
        return False
    if any(trial.state == "running" for trial in history.trials):
        return True
    if history.spec["seeds"]:
        return bool(rounds < history.spec["seeds"])
    return bool(sum(trial.stage == "search" for trial in history.trials) < history.spec["trials"])


def _small_validation(history: History, ranked: list[Entrant]) -> str | None:
    if len(ranked) < 2:
        return None
    first, second = (fmean(history.kept(run)["val_accuracy"] for run in one.runs or [one.trial]) for one in ranked[:2])
    images = history.data.sizes["val"]
    margin = 1.96 * seeds.sampling_error(first, images)
    if margin <= max(SMALL_VALIDATION, abs(first - second)):
        return None
    return (
        f"The validation set is too small to tell the leaders apart: other {wording.count(images, 'image')} "
        f"could move an accuracy by {wording.gap('val_accuracy', margin)}."
    )


def _trailing(metric: str, one: Standing) -> str:
    if one.status in ("diverged", "failed"):
        return f"{one.name} {one.status} on a fresh seed"
    if one.status == "erratic":
        ends = (wording.score(metric, value) for value in (min(one.scores), max(one.scores)))
        return f"{one.name} is erratic across seeds ({' to '.join(ends)})"
    return f"{one.name} is {wording.gap(metric, one.behind)} behind{'' if one.runs else ' in the search'}"


def _headline(history: History, kind: Kind, standings: list[Standing], tied: int) -> str:
    metric, lead = history.metric, standings[0]
    value = lead.confirmed or Estimate(lead.search_score, None, 0)
    score = f"{wording.score(metric, value.mean, value.margin)} {wording.METRIC_NAMES[metric]}"
    if kind == "single":
        return f"{'The run' if history.header['kind'] == 'train' else lead.name} reached {score}."
    if kind == "tie":
        last = standings[tied - 1]
        # One figure would flatter the last of a wide tie.
        if last.confirmed and last.behind > (value.margin or 0):
            score = f"{wording.score(metric, last.confirmed.mean)} to {score}"
        opening = f"{wording.listing(one.name for one in standings[:tied])} tie at {score}"
    else:
        opening = f"{lead.name} {'wins' if kind == 'winner' else 'leads'} with {score}"
    rest = standings[tied if kind == "tie" else 1 :]
    clauses = [_trailing(metric, one) for one in rest if lead.runs or one.status != "unconfirmed"]
    return "; ".join([opening, *clauses]) + "."


def _nothing(history: History, provisional: bool) -> Verdict:
    states = [trial.state for trial in history.trials]
    counts = [f"{states.count(state)} {state}" for state in ("diverged", "failed") if state in states]
    headline = (
        f"No trial has finished{' yet' if provisional else ''}{': ' + wording.listing(counts) if counts else ''}."
    )
    return Verdict("none", [], headline, provisional=provisional)


def judge(history: History) -> Verdict:
    state = confirm(history)
    provisional = _provisional(history, state.rounds)
    if not state.entrants:
        return _nothing(history, provisional and (history.stopped is None or history.stopped == "interrupted"))
    alive, floor = state.alive, noise_floor(history)
    tied, choices = _choose(history, alive)
    pick, rounds = choices[0], len(tied[0].runs)
    kind: Kind = "winner" if len(tied) == 1 else "tie"
    if len(state.entrants) == 1 or rounds < 2:
        kind = "single" if len(state.entrants) == 1 else "unconfirmed"

    def standing(one: Entrant) -> Standing:
        status: Status = "behind" if one not in tied else "tied" if kind == "tie" else "winner"
        peers = [] if one.exit else [other.merits for other in alive if other is not one]
        best_of = len(choices) if one is pick else 1
        confirmed = seeds.estimate(one.merits, peers, floor=floor, best_of=best_of) if one.merits else None
        return _standing(history, one, one.exit or (status if rounds > 1 else "unconfirmed"), tied[0], confirmed)

    ranked = sorted(state.entrants, key=lambda one: (one.exit is not None, -one.merit))
    standings = [standing(one) for one in ranked]
    recommended = standings[ranked.index(pick)]
    baseline = _baseline(history, pick, recommended, len(choices))
    small = _small_validation(history, ranked)

    notes = []
    if kind == "tie":
        why = "the cheapest to train" if pick is min(tied, key=_seconds) else "about as cheap to train as any"
        notes.append(f"Use {recommended.name}, {why}.")
    if rounds > 1:
        scope = "" if kind == "single" else " and speaks only of the tuned finalists at this budget"
        notes.append(f"This rests on {rounds} fresh seeds{scope}.")
    elif rounds:
        notes.append("One fresh seed cannot tell a lead from luck.")
    elif state.rounds:
        notes.append("No run on a fresh seed finished, so this is the search's own, optimistic score.")
    elif history.header["kind"] != "train":
        notes.append("This is the search's own, optimistic score, not confirmed on fresh seeds.")
    if 0 < rounds < state.rounds:
        notes.append(f"No run finished on {wording.count(state.rounds - rounds, 'more seed')}.")
    notes += [note for note in (small, baseline and baseline.text) if note]
    compare = history.spec["compare"]
    if compare and isinstance(compared := history.space[compare], Choice):
        groups = {one.group for one in standings}
        if absent := [wording.value_name(compare, value) for value in compared.values if label(value) not in groups]:
            notes.append(f"No trial of {wording.listing(absent)} has finished.")
    if provisional:
        notes.append("The sweep has not finished, so this may change.")

    order = [pick, *(one for one in tied if one is not pick)]
    winners = [one.trial.config[compare] if compare else one.trial.id for one in order]
    headline = _headline(history, kind, standings, len(tied))
    return Verdict(
        kind, winners, headline, tuple(notes), tuple(standings), recommended, baseline, provisional, bool(small)
    )


def best(history: History) -> Trial | None:
    """The one run that `best.*` describe: the recommended finalist's first fresh seed, or else its search trial."""
    finalist = judge(history).recommended
    return history.trials[finalist.run] if finalist else None
