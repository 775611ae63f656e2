"""Before any trial starts: fetch the weights, try each model, choose the precision and foresee the cost."""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any

from toprung.analysis.history import History
from toprung.analysis.space import Choice, Domain, Per
from toprung.sweeps.planner import Planner
from toprung.trainables.config import PARAMETERS, Value
from toprung.trainables.errors import BadInput, unknown
from toprung.trainables.models.weights import fetch_weights, timm_name
from toprung.trainables.work import Measure

Values = dict[str, Value]
Probe = Callable[[Values], Measure | None]  # None: the probe's worker was lost, which proves nothing

SAMPLES = 28
TRIES = 4  # configurations of a model that must all fail before it counts as broken
BF16_GAIN = 1.25  # rounding is worth no less


def _values(domain: Domain | None) -> Iterator[Value]:
    """A domain's choices, or the ends of its range."""
    if isinstance(domain, Per):
        for case in domain.cases.values():
            yield from _values(case)
    elif domain is not None:
        yield from domain.values if isinstance(domain, Choice) else (domain.low, domain.high)


def pretrained_weights(history: History) -> dict[str, Path]:
    models = [str(model) for model in _values(history.space["model"])]
    for model in models:
        timm_name(model)
    baseline = history.spec["baseline"] or {}
    wanted = {*(models if any(_values(history.space.get("pretrained"))) else ())}
    wanted |= {baseline["model"]} if baseline.get("pretrained") else set()
    return {model: path for model in sorted(wanted) if (path := fetch_weights(model))}


def rehearsal(history: History, **changes: Any) -> tuple[History, Planner]:
    """The sweep from its beginning, with nothing written down."""
    scratch = History([{**history.header, "spec": {**history.spec, "timeout": None, **changes}}])
    return scratch, Planner(scratch, scratch.apply)


def sample(history: History) -> list[Values]:
    """Configurations like those that the sweep will train."""
    scratch, planner = rehearsal(
        history, baseline=None, search="grid" if history.spec["search"] == "grid" else "random"
    )
    while len(scratch.trials) < SAMPLES and planner.next():
        pass
    return [trial.config for trial in scratch.trials]


@dataclass(frozen=True)
class Findings:
    measures: list[Measure]

    def seconds(self, precision: str) -> list[float]:
        return [m.epoch_seconds[precision] for m in self.measures if precision in m.epoch_seconds]

    def precision(self, so_far: str) -> str:
        """A sweep keeps its precision, unless it chose bf16 by measuring and has moved to where there is none."""
        plain, rounded = self.seconds("fp32"), self.seconds("bf16")
        if so_far != "auto":
            return "fp32" if plain and not rounded else so_far
        return "bf16" if rounded and len(plain) == len(rounded) and sum(plain) > BF16_GAIN * sum(rounded) else "fp32"

    @property
    def gpu_bytes(self) -> int | None:
        sizes = [measure.gpu_bytes or 0 for measure in self.measures]
        return max(sizes) if sizes and all(sizes) else None

    def epoch_seconds(self, precision: str) -> float:
        return fmean(self.seconds(precision) or [0.0])


def _check_knobs(history: History, measures: Mapping[str, Measure]) -> None:
    """The spec has checked every model whose arguments can be read without running its file."""
    known = [measure.knobs for measure in measures.values() if measure.knobs is not None]
    if len(known) == len(set(_values(history.space["model"]))):
        taken = frozenset[str]().union(*known)
        for name in history.space:
            if name not in taken and (name not in PARAMETERS or PARAMETERS[name].of_model):
                cause = unknown("parameter", name, sorted(taken)) if taken else f'nothing takes "{name}"'
                raise BadInput(f"{', '.join(measures)}: {cause}; declare it as an argument, or remove it from space")


def check_models(history: History, probe: Probe, largest: bool) -> Findings:
    """Measure each model once, at a middling batch size or, where memory is the question, at the `largest`."""
    sizes = sorted(size for size in _values(history.space.get("batch_size")) if isinstance(size, int))
    middle = round(math.sqrt(sizes[0] * sizes[-1])) if sizes else 0
    batch = {"batch_size": sizes[-1] if largest else min(sizes, key=lambda size: abs(size - middle))} if sizes else {}
    samples, measures = sample(history), dict[str, Measure]()
    for model in dict.fromkeys(str(values["model"]) for values in samples):
        own = [values for values in samples if values["model"] == model]
        errors = []
        for values in [own[0] | batch, *own[:: max(1, len(own) // TRIES)][:TRIES]]:
            measure = probe(values) or Measure()
            if measure.error is None:
                measures[model] = measure
                break
            errors.append(measure.error)
        else:
            raise BadInput(
                f"the model {model} fails with all the settings that were tried, such as a batch_size of "
                f"{values.get('batch_size')} and {history.data.height}×{history.data.width} images (image_size); "
                f"change those, or the model:\n{errors[-1]}"
            )
    _check_knobs(history, measures)
    return Findings(list(measures.values()))
