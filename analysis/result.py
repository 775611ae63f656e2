"""A sweep as one object. Each part is computed when it is first asked for."""

import shlex
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from toprung.analysis import display, tables
from toprung.analysis.classes import ClassReport, class_report
from toprung.analysis.findings import find
from toprung.analysis.findings.types import Findings
from toprung.analysis.history import History
from toprung.analysis.seeds import Estimate, estimate
from toprung.analysis.verdict import Verdict, judge
from toprung.trainables.config import Value

if TYPE_CHECKING:
    import optuna
    import pandas as pd

    from toprung.analysis.plots import Plots


@dataclass(frozen=True)
class Best:
    """The one run whose weights are saved: the recommended finalist's first fresh seed, or else its search trial."""

    trial: int
    config: dict[str, Value]
    seed: int
    epoch: int  # that its scores and weights come from
    metric: str
    score: float  # this run's, in that metric
    search_score: float  # what the search saw of this configuration: optimistic
    confirmed: Estimate | None  # over the fresh seeds: the figure to quote
    val_accuracy: float
    val_loss: float
    test_accuracy: float | None  # None until it is tested, and where the data has no test split
    classes: ClassReport | None
    classes_split: str | None  # "test", or "val" where the data has no test split
    seconds: float
    parameters: int | None
    command: str  # trains it again
    test_confirmed: Estimate | None = None  # test accuracy over the fresh seeds, where two or more were tested


class Result:
    def __init__(self, folder: Path, history: History) -> None:
        self.folder = folder
        self.history = history

    @cached_property
    def trials(self) -> "pd.DataFrame":
        """A row a trial, as in `trials.csv`."""
        return tables.trials(self.history).frame()

    @cached_property
    def epochs(self) -> "pd.DataFrame":
        """A row a trial and epoch, as in `epochs.csv`."""
        return tables.epochs(self.history).frame()

    @cached_property
    def verdict(self) -> Verdict:
        return judge(self.history)

    @cached_property
    def best(self) -> Best | None:
        """None while no trial has finished."""
        finalist, history = self.verdict.recommended, self.history
        if finalist is None:
            return None
        trial = history.trials[finalist.run]
        row = history.kept(trial)
        test = trial.test if trial.test and "confusion" in trial.test else {}
        tests = (history.trials[run].test or {} for run in finalist.runs)
        accuracies = [one["accuracy"] for one in tests if one.get("split") == "test" and "accuracy" in one]
        return Best(
            trial=trial.id,
            config=trial.config,
            seed=trial.seed,
            epoch=row["epoch"],
            metric=history.metric,
            score=row[history.metric],
            search_score=finalist.search_score,
            confirmed=finalist.confirmed,
            val_accuracy=row["val_accuracy"],
            val_loss=row["val_loss"],
            test_accuracy=test["accuracy"] if test.get("split") == "test" else None,
            classes=class_report(test["confusion"], history.data.classes) if test else None,
            classes_split=test.get("split"),
            seconds=trial.seconds,
            parameters=trial.parameters,
            command=shlex.join(["toprung", "train", str(self.folder / "best.yaml")]),
            test_confirmed=estimate(accuracies) if len(accuracies) > 1 else None,
        )

    @cached_property
    def findings(self) -> Findings:
        return find(self.folder, self.history, self.verdict)

    @cached_property
    def summary(self) -> dict[str, Any]:
        """What `summary.json` holds."""
        return tables.summary(self)

    @cached_property
    def plot(self) -> "Plots":
        from toprung.analysis.plots import Plots

        return Plots(self)

    def to_optuna(
        self, storage: "str | optuna.storages.BaseStorage | None" = None, name: str | None = None
    ) -> "optuna.Study":
        """The search as a study, in memory or in `storage`, such as `sqlite:///sweep.db` for optuna-dashboard."""
        from toprung.analysis.study import to_study

        return to_study(self.history, storage, name)

    def _repr_html_(self) -> str:
        return display.html(self)

    def __repr__(self) -> str:
        return f"<Result {self.folder}: {self.verdict.headline}>"
