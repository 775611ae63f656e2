"""The one list of things to act on, the most pressing first."""

import shlex
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from toprung.analysis import wording
from toprung.analysis.findings.types import Action, Findings
from toprung.analysis.history import History
from toprung.analysis.verdict import Verdict


def _troubles(folder: Path, history: History, findings: Findings) -> Iterator[Action]:
    if history.stopped in ("interrupted", "timeout"):
        why = "Time ran out" if history.stopped == "timeout" else "It was interrupted"
        yield Action(f"{why} before all that was planned was done.", shlex.join(["toprung", "resume", str(folder)]))
    if failed := [trial for trial in history.trials if trial.state == "failed"]:
        lines = Counter((trial.error or "").strip().rpartition("\n")[2] for trial in failed)
        how = "" if len(lines) == 1 else ", most often with"
        yield Action(f"{wording.count(len(failed), 'trial')} failed{how}: {lines.most_common(1)[0][0]}")
    if bindings := findings.bindings:
        text = " ".join(one.text for one in bindings)
        if len(bindings) > 2:
            each = (f"{one.parameter}{f' for {one.case}' if one.case else ''} ({one.edge} end)" for one in bindings)
            text = f"The range binds at {wording.listing(each)}. Widen each."
        yield Action(text, bindings[0].command)
    elif history.trials and all(trial.state == "diverged" for trial in history.trials):
        yield Action("The loss stopped being finite. Lower lr, or add warmup.")


def _advice(folder: Path, history: History, verdict: Verdict, findings: Findings) -> Iterator[Action]:
    pick, sweep = verdict.recommended, history.header["kind"] == "sweep"
    if pick is None or verdict.provisional:
        return

    def again(*options: str) -> str:
        verb, file = ("run", "spec.yaml") if sweep else ("train", "best.yaml")
        return shlex.join(["toprung", verb, str(folder / file), *options])

    gain = verdict.baseline.gain if verdict.baseline else None
    if gain and gain.mean < -(gain.margin or 0):
        yield Action(
            "The baseline did better than anything that the search found. Keep it, or search around its values."
        )
    if sweep and history.spec["seeds"] < 2 and verdict.kind == "unconfirmed":
        yield Action("Confirm the finalists on fresh seeds before you rely on their order.", again("--seeds", "3"))
    if verdict.small_validation:
        yield Action("The validation set is too small to rank the leaders. Add images, or raise validation.")
    for one in findings.audit.trials if findings.audit else ():
        if one.trial == pick.trial and one.won:
            text = "Pruning nearly lost the winner, which only the audit found. It may have lost others."
            yield Action(text, again("--set", "pruning=none"))
    # What most of its seeds show, since one curve can mislead.
    curves = [findings.diagnoses[run] for run in pick.runs or (pick.trial,) if run in findings.diagnoses]
    for curve in curves:
        if curve.label != "converged" and 2 * sum(other.label == curve.label for other in curves) > len(curves):
            longer = again("--epochs", str(2 * history.spec["epochs"])) if curve.label == "still improving" else None
            subject = "The winner" if sweep else "The run"
            yield Action(f"{subject} is {curve.label}. {curve.evidence} {curve.advice}", longer)
            break
    if findings.shrinkage and findings.shrinkage.negligible:
        yield Action(f"{findings.shrinkage.text} Raise it, or leave it out.")


def actions(folder: Path, history: History, verdict: Verdict, findings: Findings) -> tuple[Action, ...]:
    found = (*_troubles(folder, history, findings), *_advice(folder, history, verdict, findings))
    # A function from a notebook is not in the folder, so no command could run it.
    named = [history.spec["dataset"], *(trial.config["model"] for trial in history.trials)]
    if any(str(name).startswith("python:") for name in named):
        return tuple(Action(action.text) for action in found)
    return found
