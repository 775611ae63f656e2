"""What a report opens with, in plain text that the page and the Markdown share."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass

from toprung.analysis import wording
from toprung.analysis.plots.axes import TITLES
from toprung.analysis.plots.chart import shorten
from toprung.analysis.plots.lineup import in_order
from toprung.analysis.report.grids import settings
from toprung.analysis.result import Best, Result
from toprung.trainables.config import Config, Value
from toprung.trainables.models import MODELS

_ESSENTIAL = ("model", "optimizer", "lr", "batch_size", "schedule")
_MOST_ERRORS = 5
_STOPS = {
    None: "Still running, or killed",
    "timeout": "Stopped at its time limit",
    "interrupted": "Interrupted",
    "failed": "Failed",
}


@dataclass(frozen=True)
class Tile:
    label: str
    value: str
    note: str


@dataclass(frozen=True)
class Answer:
    name: str
    about: list[str]
    status: str | None  # unless it finished
    lead: str  # the verdict's first clause
    text: str  # the rest of it
    tiles: list[Tile]
    settings: dict[str, Value]  # of the best configuration, but for the defaults
    defaults: str  # those that were left as they are
    errors: list[tuple[str, str]]  # how many trials failed in one way, and the message


def _scores(result: Result, best: Best) -> Iterator[Tile]:
    metric, baseline = best.metric, result.verdict.baseline
    if best.confirmed:
        value = wording.score(metric, best.confirmed.mean, best.confirmed.margin)
        interval = ", 95% interval" * (best.confirmed.margin is not None)
        yield Tile(TITLES[metric], value, wording.count(best.confirmed.seeds, "fresh seed") + interval)
    else:
        note = f"after epoch {best.epoch}" if result.history.header["kind"] == "train" else "in the search: optimistic"
        yield Tile(TITLES[metric], wording.score(metric, best.score), note)
    if best.test_accuracy is not None and best.classes:
        note = f"macro-F1 {best.classes.macro.f1:.3f}"
        if seeds := best.test_confirmed:
            note = f"{wording.score('val_accuracy', seeds.mean, seeds.margin)} over {seeds.seeds} seeds"
        yield Tile("Test accuracy", f"{best.test_accuracy:.1%}", note)
    if baseline and baseline.gain and baseline.score:
        # The sign is that of the change in the metric, so a better loss reads as a fall.
        sign = "+" if baseline.gain.mean * result.history.sign >= 0 else "−"
        note = f"from {wording.score(metric, baseline.score.mean)}"
        if baseline.gain.margin is None or abs(baseline.gain.mean) <= baseline.gain.margin:
            note += "; could be seed noise"
        yield Tile("Against the baseline", sign + wording.gap(metric, baseline.gain.mean), note)


def _costs(result: Result) -> Iterator[Tile]:
    cost, best = result.findings.cost, result.best
    epochs = wording.count(sum(cost.epochs.values()), "epoch")
    if result.history.header["kind"] == "train":
        yield Tile("Training time", wording.duration(cost.training_seconds), epochs)
        if best and best.parameters:
            yield Tile("Parameters", f"{best.parameters:,}", shorten(str(best.config["model"]), 32))
        return
    yield Tile("Cost", wording.duration(cost.seconds), f"{wording.count(cost.trials, 'trial')}, {epochs} in all")
    if cost.saved_epochs:
        note = f"about {wording.duration(cost.saved_seconds)} of training"
        yield Tile("Pruning saved", wording.count(cost.saved_epochs, "epoch"), note)


def _chosen(result: Result, config: Mapping[str, Value]) -> dict[str, Value]:
    model = MODELS.get(str(config.get("model")))
    defaults = asdict(Config()) | dict(model.knobs if model else {})
    always = {*_ESSENTIAL, *result.plot.lineup.searched}
    return {name: config[name] for name in in_order(config) if name in always or config[name] != defaults.get(name)}


def _errors(result: Result) -> list[tuple[str, str]]:
    trials = result.history.trials
    failed = Counter(trial.error for trial in trials if trial.state == "failed" and trial.error)
    found = [
        (f"The message of {wording.count(n, 'failed trial')}", error) for error, n in failed.most_common(_MOST_ERRORS)
    ]
    untested = [trial for trial in trials if trial.test and trial.test.get("error")]
    return found + [
        (f"Why trial {trial.id} could not be tested", trial.test["error"]) for trial in untested if trial.test
    ]


def answer(result: Result) -> Answer:
    history, verdict = result.history, result.verdict
    lead, _, rest = verdict.headline.partition("; ")
    kind = "Training run" if history.header["kind"] == "train" else "Sweep"
    about = [kind, history.data.name, wording.count(history.spec["epochs"], "epoch"), history.header["created"][:10]]
    tiles = [*(_scores(result, result.best) if result.best else ()), *(_costs(result) if history.trials else ())]
    config = result.best.config if result.best else {}
    chosen = _chosen(result, config)
    return Answer(
        name=history.spec["name"],
        about=about,
        status=_STOPS.get(history.stopped),
        lead=lead + "." * bool(rest),
        text=" ".join([rest, *verdict.notes]).strip(),
        tiles=tiles,
        settings=chosen,
        defaults=settings(config, [name for name in in_order(config) if name not in chosen]),
        errors=_errors(result),
    )
