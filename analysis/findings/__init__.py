"""What a sweep shows beyond its verdict."""

from pathlib import Path

from toprung.analysis.findings import effort
from toprung.analysis.findings.types import Findings
from toprung.analysis.history import History
from toprung.analysis.verdict import Verdict


def find(folder: Path, history: History, verdict: Verdict) -> Findings:
    search = [trial for trial in history.trials if trial.stage == "search" and trial.epochs]
    return Findings(effort.cost(history), effort.budgets(history, search), effort.paces(history, search))
