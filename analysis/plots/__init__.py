"""A result's charts: as data in `Plots.charts`, and as matplotlib figures from its methods."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from toprung.analysis.plots import convergence, parameters, search, winner
from toprung.analysis.plots.chart import Chart
from toprung.analysis.plots.lineup import Lineup
from toprung.trainables.errors import BadInput, lookup

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from toprung.analysis.result import Result


class Plots:
    """`result.plot`. Each method returns a new figure, which shows itself in Jupyter and has `savefig`."""

    def __init__(self, result: "Result") -> None:
        self.lineup = lineup = Lineup(result.history, result.verdict)
        best = result.best
        self._folder = result.folder
        self._made: dict[str, Chart | None] = {}
        self._makers: dict[str, Callable[[], Chart | None]] = {
            "finalists": lambda: convergence.finalists(lineup, result.verdict),
            "convergence_epochs": lambda: convergence.curves(lineup.entries, "epochs"),
            "convergence_seconds": lambda: convergence.curves(lineup.entries, "seconds"),
            "learning_rate": lambda: convergence.learning_rate(lineup.entries),
            "progress": lambda: search.progress(lineup),
            "rungs": lambda: search.rungs(lineup),
            "parameters": lambda: parameters.effects(lineup),
            "rate_and_batch": lambda: parameters.rate_and_batch(lineup),
            "rate_spans": lambda: parameters.rate_spans(lineup, result.findings.rate_spans),
            "importance": lambda: parameters.importance(result.findings.importance),
            "parallel": lambda: parameters.parallel(lineup),
            "budgets": lambda: search.budgets(lineup, result.findings.budgets),
            "tradeoff": lambda: search.tradeoff(lineup),
            "audit": lambda: search.audit(lineup, result.findings.audit),
            "confusion": lambda: winner.confusion([("", best.classes)] if best and best.classes else []),
        }

    def _chart(self, name: str) -> Chart | None:
        if name not in self._made:
            self._made[name] = self._makers[name]()
        return self._made[name]

    @property
    def charts(self) -> dict[str, Chart]:
        """The data of every chart that applies, by name."""
        return {name: chart for name in self._makers if (chart := self._chart(name))}

    def figure(self, name: str) -> "Figure":
        from toprung.analysis.plots.static import draw

        chart = self._chart(lookup("chart", name, self._makers))
        if chart is None:
            others = f"its charts are {', '.join(self.charts)}" if self.charts else "it has no scores to draw"
            raise BadInput(f"{self._folder}: the {name} chart does not apply to this folder; {others}")
        return draw(chart)

    def finalists(self) -> "Figure":
        """Each finalist's scores on fresh seeds, with their mean and its interval."""
        return self.figure("finalists")

    def convergence(self, by: convergence.By = "epochs") -> "Figure":
        """Training and validation loss and accuracy, by `epochs` or `seconds`."""
        return self.figure(f"convergence_{lookup('axis', by, ('epochs', 'seconds'))}")

    def learning_rate(self) -> "Figure":
        """The finalists' learning rates by step."""
        return self.figure("learning_rate")

    def progress(self) -> "Figure":
        """The best score over the sweep's time."""
        return self.figure("progress")

    def rungs(self) -> "Figure":
        """Where each trial stopped."""
        return self.figure("rungs")

    def parameters(self) -> "Figure":
        """The score against each hyperparameter."""
        return self.figure("parameters")

    def rate_and_batch(self) -> "Figure":
        """Learning rate against batch size."""
        return self.figure("rate_and_batch")

    def rate_spans(self) -> "Figure":
        """The learning rates that worked for each optimizer."""
        return self.figure("rate_spans")

    def importance(self) -> "Figure":
        """How much of the variation in score each hyperparameter explains."""
        return self.figure("importance")

    def parallel(self) -> "Figure":
        """Parallel coordinates."""
        return self.figure("parallel")

    def budgets(self) -> "Figure":
        """Each compared value's best score against the epochs spent on it."""
        return self.figure("budgets")

    def tradeoff(self) -> "Figure":
        """The score against training time and parameter count."""
        return self.figure("tradeoff")

    def audit(self) -> "Figure":
        """What became of the pruned trials that were trained to the end."""
        return self.figure("audit")

    def confusion(self) -> "Figure":
        """The saved model's confusion matrix, normalised by true class."""
        return self.figure("confusion")

    def __repr__(self) -> str:
        return f"<Plots: {', '.join(self.charts) or 'none'}>"
