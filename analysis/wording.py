"""How scores, gaps and lists are written, in every sentence and report."""

import io
from collections.abc import Iterable, Mapping
from typing import Any

from toprung.analysis.history import History, Trial
from toprung.analysis.space import label
from toprung.trainables.config import Value

METRIC_NAMES = {
    "val_accuracy": "validation accuracy",
    "val_loss": "validation loss",
    "val_macro_f1": "validation macro-F1",
}


def score(metric: str, value: float, margin: float | None = None) -> str:
    """`89.6% ± 0.2`, or `0.312 ± 0.004` for a loss."""
    text = f"{value:.3f}" if metric == "val_loss" else f"{value:.1%}"
    return text if margin is None else text + _margin(metric, margin)


def gap(metric: str, value: float, margin: float | None = None) -> str:
    """The size of a difference between scores: `0.9 points`, `0.9 ± 0.3 points`, or `0.021` for a loss."""
    text = _size(metric, value) + ("" if margin is None else _margin(metric, margin))
    return text if metric == "val_loss" else f"{text} points"


def _margin(metric: str, margin: float) -> str:
    """Two seeds can give an interval wider than the whole scale."""
    return " ± over 50" if metric != "val_loss" and margin > 0.5 else f" ± {_size(metric, margin)}"


def _size(metric: str, value: float) -> str:
    size, digits = (abs(value), 3) if metric == "val_loss" else (abs(value) * 100, 1)
    # One more digit, so that a small difference does not read as none.
    return f"{size:.{digits + (0 < size < 10**-digits)}f}"


def listing(words: Iterable[str]) -> str:
    *most, last = words
    return f"{', '.join(most)} and {last}" if most else last


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def duration(seconds: float) -> str:
    if seconds < 120:
        return f"{seconds:.{1 if seconds < 10 else 0}f} s"
    return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{seconds / 3600:.1f} h"


def settings(config: Mapping[str, Value]) -> str:
    return ", ".join(
        f"{name}={value:.3g}" if isinstance(value, float) else f"{name}={label(value)}"
        for name, value in config.items()
    )


def value_name(parameter: str, value: Value) -> str:
    """`adam`, but `batch_size 64`: a value alone where it speaks for itself."""
    return label(value) if parameter in ("optimizer", "model", "schedule") else f"{parameter} {label(value)}"


def finalist(history: History, trial: Trial) -> str:
    compare = history.spec["compare"]
    return value_name(compare, trial.config[compare]) if compare else f"trial {trial.id}"


def yaml(plain: Any, *, inline: bool = False) -> str:
    from ruamel.yaml import YAML

    text, writer = io.StringIO(), YAML()
    writer.default_flow_style, writer.width = inline, 2**20
    writer.dump(plain, text)
    return text.getvalue().strip() if inline else text.getvalue()
