"""What a sweep shows beyond its verdict. `docs/verdict.md` describes each finding."""

import importlib
from dataclasses import replace
from pathlib import Path

from toprung.analysis.findings import actions, audit, diagnosis, effort, importance, ranges, rates
from toprung.analysis.findings.types import Findings
from toprung.analysis.history import History
from toprung.analysis.verdict import Verdict


def preload() -> None:
    """Do the slow imports now, while there is something to wait for. Optuna's evaluators bring in scikit-learn."""
    importlib.import_module("optuna.importance")
    importlib.import_module("scipy.special")


def find(folder: Path, history: History, verdict: Verdict) -> Findings:
    search = [trial for trial in history.trials if trial.stage == "search" and trial.epochs]
    # A trial that failed says nothing about its configuration.
    scored = [trial for trial in search if trial.state != "failed"]
    pick = verdict.recommended
    findings = Findings(
        cost=effort.cost(history),
        budgets=effort.budgets(history, search),
        paces=effort.paces(history, scored),
        bindings=ranges.bindings(folder, history, scored),
        rate_spans=rates.spans(history, scored),
        audit=audit.audit(history, search),
        diagnoses=diagnosis.diagnoses(history),
        importance=importance.importance(history, scored),
        shrinkage=rates.shrinkage(history, history.trials[pick.run]) if pick else None,
    )
    return replace(findings, actions=actions.actions(folder, history, verdict, findings))
