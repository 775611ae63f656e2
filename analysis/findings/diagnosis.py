"""Reading a finished learning curve. The first sign that fits gives the label."""

from collections.abc import Iterator
from itertools import pairwise

from toprung.analysis import seeds, wording
from toprung.analysis.findings.types import Diagnosis, Label
from toprung.analysis.history import History, Trial
from toprung.analysis.journal import Event

ADVICE: dict[Label, str] = {
    "unstable": "Lower lr, raise batch_size, or let the rate decay with schedule: cosine.",
    "overfitting": "Raise dropout or weight_decay, add augment, or train for fewer epochs.",
    "still improving": "Train for more epochs.",
    "underfitting": "Raise lr if the loss fell slowly; else lower dropout and weight_decay, or use a larger model.",
    "converged": "More epochs would add little; a gain must come from the model or the data.",
}


def _material(row: Event, images: int) -> float:
    """A change of validation loss that counts: 5%, and more than a confident mistake or two would make."""
    return float(max(0.05 * row["val_loss"], 8 / images))


def _signs(rows: list[Event], images: int, attainable: float) -> Iterator[tuple[Label, str]]:
    last = rows[-1]
    if len(rows) == 1:
        yield "still improving", "It has had only one epoch."
    # Early epochs may swing, above all while a schedule climbs.
    noise = max(0.02, 3 * seeds.sampling_error(last["val_accuracy"], images))
    for before, after in pairwise(rows[(len(rows) - 1) // 2 :]):
        if (fall := before["val_accuracy"] - after["val_accuracy"]) > noise:
            yield (
                "unstable",
                f"Validation accuracy fell by {wording.gap('val_accuracy', fall)} in epoch {after['epoch']}.",
            )
        if after["train_loss"] > before["train_loss"] * 1.1 + 0.02:
            losses = f"{before['train_loss']:.3f} to {after['train_loss']:.3f}"
            yield "unstable", f"Training loss rose from {losses} in epoch {after['epoch']}."

    lowest = min(rows, key=lambda row: row["val_loss"])
    # Two epochs in a row, since one alone may be noise.
    lately = min(row["val_loss"] for row in rows[-2:])
    if lately > lowest["val_loss"] + _material(lowest, images) and last["train_loss"] < lowest["train_loss"]:
        rose, fell = (f"from {lowest[name]:.3f} to {last[name]:.3f}" for name in ("val_loss", "train_loss"))
        yield "overfitting", f"Since epoch {lowest['epoch']}, validation loss rose {rose} as training loss fell {fell}."

    earlier = rows[max(0, len(rows) - 1 - max(2, len(rows) // 5))]
    gain = last["val_accuracy"] - earlier["val_accuracy"]
    trend = (
        f"Since epoch {earlier['epoch']}, validation accuracy went from {earlier['val_accuracy']:.1%} to "
        f"{last['val_accuracy']:.1%} and its loss from {earlier['val_loss']:.3f} to {last['val_loss']:.3f}."
    )
    fall = earlier["val_loss"] - last["val_loss"]
    if (gain >= 0.005 and fall > 0.02 * earlier["val_loss"]) or fall > _material(earlier, images):
        yield "still improving", trend

    fit, gap = max(last["train_accuracy"], last["val_accuracy"]), last["train_accuracy"] - last["val_accuracy"]
    both = f"Training accuracy ended at {last['train_accuracy']:.1%} and validation at {last['val_accuracy']:.1%}"
    if gap > 0.1:
        yield "overfitting", f"{both}."
    if fit < attainable - noise:
        yield "underfitting", f"{both}, where another trial reached {attainable:.1%} on validation."
    if fit < 0.85 and gap < 0.02:
        yield "underfitting", f"{both}: it does little better on images that it has seen."
    yield "converged", trend


def diagnoses(history: History) -> dict[int, Diagnosis]:
    def whole(trial: Trial) -> bool:
        return all(row["train_loss"] is not None and row["val_loss"] is not None for row in trial.epochs)

    done = [trial for trial in history.trials if trial.state == "complete" and trial.epochs and whole(trial)]
    attainable = max((trial.epochs[-1]["val_accuracy"] for trial in done), default=0)
    images = history.data.sizes["val"]
    signs = {trial.id: next(_signs(trial.epochs, images, attainable)) for trial in done}
    return {trial: Diagnosis(trial, label, evidence, ADVICE[label]) for trial, (label, evidence) in signs.items()}
