"""Whether pruning was safe: what the audited trials went on to do, and how well each rung foretold the end."""

import math
from collections import Counter

from toprung.analysis import wording
from toprung.analysis.confirmation import finished, merit
from toprung.analysis.findings import ranks
from toprung.analysis.findings.types import Agreement, Audit, Audited
from toprung.analysis.history import History, Trial

FEWEST = 4  # finished trials for a rank correlation to mean anything
_RUNGS = 4  # a timeout stops trials between rungs too


def _agreement(history: History, search: list[Trial], done: list[Trial]) -> tuple[Agreement, ...]:
    stops = Counter(t.audited_from or len(t.epochs) for t in search if t.state == "pruned" or t.audited_from)
    finals, found = [merit(history, trial) for trial in done], []
    for rung in sorted(rung for rung, _ in stops.most_common(_RUNGS)) if len(done) >= FEWEST else []:
        early = [history.outlook(trial, rung) for trial in done]
        if (correlation := ranks.spearman(early, finals)) is not None:
            found.append(Agreement(rung, len(done), correlation))
    return tuple(found)


def audit(history: History, search: list[Trial]) -> Audit | None:
    done = [trial for trial in search if finished(history, trial)]
    passed: dict[str | None, float] = {}
    for trial in done:
        if not trial.audited_from:
            passed[trial.group] = max(passed.get(trial.group, -math.inf), merit(history, trial))
    audited = []
    for trial in search:
        if trial.audited_from and trial.state != "running":
            final = history.kept(trial)[history.metric] if finished(history, trial) else None
            won = final is not None and merit(history, trial) > passed.get(trial.group, math.inf)
            early = history.kept(trial, trial.audited_from)[history.metric]
            audited.append(Audited(trial.id, trial.group, trial.audited_from, early, final, won))
    if not audited:
        return None

    text = f"The audit continued {wording.count(len(audited), 'pruned trial')}, and "
    if gains := {one: merit(history, history.trials[one.trial]) - passed[one.group] for one in audited if one.won}:
        most = max(gains, key=gains.__getitem__)
        rivals = (
            "every trial"
            if most.group is None
            else f"every {wording.finalist(history, history.trials[most.trial])} trial"
        )
        text += (
            f"{len(gains)} would have won: trial {most.trial}, pruned at epoch {most.pruned_at}, "
            f"beat {rivals} that pruning let through by {wording.gap(history.metric, gains[most])}"
        )
    else:
        text += "none would have won"
    if agreement := _agreement(history, search, done):
        each = wording.listing(f"{one.correlation:.2f} at epoch {one.epoch}" for one in agreement)
        text += f"; among {len(done)} finished trials, rank agreement with the final order was {each}"
    return Audit(tuple(audited), agreement, f"{text}.")
