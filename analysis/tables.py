"""The files that scripts read: `trials.csv`, `epochs.csv`, `summary.json` and `best.yaml`."""

import csv
import io
import json
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from toprung.analysis import wording
from toprung.analysis.history import History
from toprung.analysis.seeds import Estimate
from toprung.trainables import files

if TYPE_CHECKING:
    import pandas as pd

    from toprung.analysis.result import Result

SCORES = ("val_accuracy", "val_loss", "val_macro_f1")
EPOCH_COLUMNS = ("trial", "epoch", "train_loss", "train_accuracy", "val_loss", "val_accuracy", "lr", "seconds")
# What `toprung train` needs of a spec, beside a configuration and its seed, to give the same score again.
REPEATED_KEYS = (
    "dataset", "data_dir", "split_seed", "validation", "split", "image_size",
    "epochs", "keep", "metric", "precision", "threads",
)  # fmt: skip
_MEASURES = {*SCORES, "train_loss", "train_accuracy", "lr", "seconds"}


def _inert(cell: Any) -> Any:
    """A spreadsheet runs text that starts like a formula, unless an apostrophe comes first."""
    return f"'{cell}" if isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@")) else cell


@dataclass(frozen=True)
class Table:
    columns: list[str]
    rows: list[list[Any]]

    def frame(self) -> "pd.DataFrame":
        import pandas as pd

        # A column with no number in it yet is still one of numbers.
        measures = {name: float for name in self.columns if name in _MEASURES}
        return pd.DataFrame(self.rows, columns=self.columns).astype(measures)

    def csv(self) -> str:
        text = io.StringIO()
        csv.writer(text).writerows(map(_inert, row) for row in (self.columns, *self.rows))
        return text.getvalue()


def _scores(history: History, usual: tuple[str, ...]) -> list[str]:
    return list(dict.fromkeys((*usual, history.metric)))


def varied(history: History) -> list[str]:
    """The hyperparameters that are not the same in every trial."""
    return [name for name in history.space if len({trial.config.get(name) for trial in history.trials}) > 1]


def trials(history: History) -> Table:
    scores = _scores(history, SCORES[:2])
    own = ["trial", "stage", "state", "seed", "epochs", "seconds", *scores]
    names = dict.fromkeys(
        [*varied(history), *history.space, *(name for trial in history.trials for name in trial.config)]
    )
    rows = []
    for trial in history.trials:
        row = history.kept(trial) if trial.epochs else {}
        facts = [trial.id, trial.stage, trial.state, trial.seed, len(trial.epochs), trial.seconds]
        rows.append([*facts, *map(row.get, scores), *map(trial.config.get, names)])
    # A knob of a user's model may be called `stage` or `state` too.
    return Table([*own, *(f"model_{name}" if name in own else name for name in names)], rows)


def epochs(history: History) -> Table:
    columns = _scores(history, EPOCH_COLUMNS)
    return Table(columns, [list(map(row.get, columns)) for trial in history.trials for row in trial.epochs])


def _plain(estimate: Estimate | None) -> dict[str, float | None] | None:
    if estimate is None:
        return None
    return {"mean": estimate.mean, "low": estimate.low, "high": estimate.high, "seeds": estimate.seeds}


def summary(result: "Result") -> dict[str, Any]:
    history, best, verdict = result.history, result.best, result.verdict
    start = history.starts[-1] if history.starts else {}
    return {
        "name": history.spec["name"],
        "stopped": history.stopped,
        "metric": history.metric,
        "best": best
        and {
            "trial": best.trial,
            "config": best.config,
            "seed": best.seed,
            "val_accuracy": best.val_accuracy,
            "val_loss": best.val_loss,
            history.metric: best.score,
            "test_accuracy": best.test_accuracy,
            "confirmed": _plain(best.confirmed),
            "test_confirmed": _plain(best.test_confirmed),
            "search_score": best.search_score,
        },
        "verdict": {
            "winners": verdict.winners,
            "text": verdict.text,
            "kind": verdict.kind,
            "provisional": verdict.provisional,
            "finalists": [
                {"name": one.name, "trial": one.trial, "status": one.status, "confirmed": _plain(one.confirmed)}
                for one in verdict.standings
            ],
            "gain_over_baseline": _plain(verdict.baseline.gain) if verdict.baseline else None,
        },
        "seconds": history.clock,
        "versions": start.get("versions", {}),
        "hardware": start.get("hardware", {}),
        "fingerprint": history.data.fingerprint,
    }


def write_tables(result: "Result") -> None:
    folder, history, best = result.folder, result.history, result.best
    files.write(folder / "trials.csv", trials(history).csv())
    files.write(folder / "epochs.csv", epochs(history).csv())
    if best:
        kept = {key: history.spec[key] for key in REPEATED_KEYS if history.spec.get(key) is not None}
        files.write(folder / "best.yaml", wording.yaml({**kept, "seed": best.seed, **best.config}))
    files.write(folder / "summary.json", json.dumps(result.summary, indent=2, allow_nan=False) + "\n")
