"""Train one configuration, an epoch at a time."""

import math
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from toprung.trainables import schedules
from toprung.trainables.augment import Augment
from toprung.trainables.average import Average
from toprung.trainables.classifier import Classifier
from toprung.trainables.config import METRICS, Config, steps_per_epoch
from toprung.trainables.data.types import Prepared
from toprung.trainables.devices import DTYPES, tune_process
from toprung.trainables.feed import open_split
from toprung.trainables.gradients import Autograd, Dense, Gradient
from toprung.trainables.graph import Graph
from toprung.trainables.models.build import Sources
from toprung.trainables.randomness import seed_everything, use_bit_dropout
from toprung.trainables.updates import Rate, build_update
from toprung.trainables.work import Settings

# Batches are prepared together up to this many input values: enough to spread the overhead, few enough to stay cached.
_CHUNK_VALUES = 1 << 19
_LATEST, _UPDATE, _MERIT = "toprung/latest/", "toprung/update/", "toprung/merit"
Hook = Callable[[], None]  # called after each step


def _nothing() -> None:
    pass


@dataclass(frozen=True)
class Plan:
    """An epoch's batches."""

    rows: Tensor
    draws: Tensor | None  # for augmenting each row
    sizes: list[int]
    rates: list[float]


class Engine:
    def __init__(
        self, config: Config, seed: int, settings: Settings, data: Prepared, sources: Sources, device: torch.device
    ) -> None:
        tune_process(settings.threads, device)
        self.config, self.seed, self.settings, self.device = config, seed, settings, device
        self.classifier = Classifier(config, seed, data.info, sources, device, DTYPES[settings.precision])
        self.model = self.classifier.model
        self.train, self.val = open_split(data, "train", device), open_split(data, "val", device)
        self.epoch = 0
        self.update = build_update(self.model, config)
        self._augment = Augment.named(config.augment, min(data.info.height, data.info.width))
        self.gradient = self._choose_gradient(data.info.class_counts)
        self._kept: tuple[float, dict[str, Tensor]] | None = None
        self.graph = Graph(self) if self.train.images.is_cuda else None

    def _choose_gradient(self, class_counts: list[int]) -> Gradient:
        dtype, smoothing = self.classifier.dtype, self.config.label_smoothing
        if self.device.type == "cpu":
            use_bit_dropout(self.model)
        if self.config.class_weight == "balanced":
            counts = torch.tensor(class_counts, device=self.device)
            return Autograd(self.model, dtype, smoothing, counts.sum() / (len(counts) * counts.clamp(min=1)))
        layers = Dense.layers_of(self.model) if self.device.type == "cpu" else None
        return Dense(layers, dtype, smoothing) if layers else Autograd(self.model, dtype, smoothing, None)

    def plan(self) -> Plan:
        """Seed the next epoch, and lay out its batches."""
        config, images = self.config, len(self.train)
        generator = seed_everything(self.seed, self.epoch + 1)
        rows = torch.randperm(images, generator=generator).to(self.train.images.device)
        draws = self._augment.draw(images, generator).to(self.device) if self._augment else None
        steps = steps_per_epoch(images, config.batch_size)
        sizes = [config.batch_size] * (steps - 1) + [images - config.batch_size * (steps - 1)]
        return Plan(rows, draws, sizes, [self._rate(self.epoch * steps + step, steps) for step in range(steps)])

    def _rate(self, step: int, steps: int) -> float:
        """At a step of the whole trial, whose epochs have `steps` each."""
        config = self.config
        shape = (steps, self.settings.epochs, config.warmup, config.lr_floor)
        return config.peak_lr * schedules.factor(config.schedule, step, *shape)

    def _fall(self, plan: Plan) -> float:
        """The share of the rate at the end of an epoch that will be gone by the end of the trial."""
        steps = len(plan.sizes)
        return max(0, 1 - self._rate(steps * self.settings.epochs - 1, steps) / plan.rates[-1])

    def steps(
        self, rows: Tensor, draws: Tensor | None, sizes: list[int], rates: list[Rate], after: Hook = _nothing
    ) -> Tensor:
        """Train on some consecutive batches. Returns their summed loss and right answers, left on the device."""
        images, labels = self.train.take(rows), self.train.labels.index_select(0, rows.to(self.device))
        if self._augment and draws is not None:
            images = self._augment.apply(images, draws)
        batches = zip(self.classifier.normalize(images).split(sizes), labels.split(sizes), rates, strict=True)
        outputs = []
        for batch, truth, rate in batches:
            outputs.append(self.gradient(batch, truth))
            self.update(rate)
            after()
        logits = torch.cat(outputs).float()
        return torch.stack([F.cross_entropy(logits, labels, reduction="sum"), (logits.argmax(1) == labels).sum()])

    @torch.no_grad()
    def fit(self, plan: Plan, limit: int | None = None, after: Hook = _nothing) -> Tensor:
        """Take the plan's steps, or its first `limit`, with no wait for the device."""
        self.model.train()
        if self.config.freeze == "backbone":
            for module in self.model.modules():
                if isinstance(module, nn.BatchNorm1d | nn.BatchNorm2d | nn.SyncBatchNorm):
                    module.eval()
        sizes, totals = plan.sizes[:limit], torch.zeros(2, device=self.device)
        replayed = self.graph.replay(plan, sizes, totals, after) if self.graph else 0
        starts = [0, *accumulate(sizes)]
        together = max(1, _CHUNK_VALUES // (sizes[0] * self.train.images[0].numel()))
        for first in range(replayed, len(sizes), together):
            last = min(first + together, len(sizes))
            part = slice(starts[first], starts[last])
            draws = None if plan.draws is None else plan.draws[part]
            totals += self.steps(plan.rows[part], draws, sizes[first:last], list(plan.rates[first:last]), after)
        return totals

    def _validate(self, state: dict[str, Tensor] | None = None) -> dict[str, float]:
        scores = self.classifier.score(self.val.images, self.val.labels, state)
        return {"val_loss": scores.loss, "val_accuracy": scores.accuracy, "val_macro_f1": scores.macro_f1}

    def run_epoch(self, ranked: bool = False) -> dict[str, Any]:
        """Train and validate. The result has the fields of an `epoch` event, `annealed` only if it is `ranked`."""
        began, metric = time.perf_counter(), self.settings.metric
        plan = self.plan()
        fall = self._fall(plan) if ranked and Average.suits(self.model) else 0
        average = Average(self.model, len(plan.sizes)) if fall else None
        loss, right = self.fit(plan, after=average or _nothing).tolist()
        self.epoch += 1
        measured = {"train_loss": loss / len(self.train), "train_accuracy": right / len(self.train), **self._validate()}
        if average:
            # The shaking goes with the rate, so a trial gains only as much as its rate has yet to fall.
            gain = self._validate(average.state())[metric] - measured[metric]
            measured["annealed"] = measured[metric] + fall * gain
        merit = METRICS[metric] * measured[metric]
        if self.settings.keep == "best" and (self._kept is None or merit > self._kept[0]):
            self._kept = (merit, self.classifier.weights())
        row: dict[str, Any] = {name: value if math.isfinite(value) else None for name, value in measured.items()}
        if self.epoch == 1:
            row["parameters"] = sum(weight.numel() for weight in self.model.parameters())
        return {"epoch": self.epoch, **row, "lr": plan.rates[0], "seconds": round(time.perf_counter() - began, 4)}

    def state(self) -> dict[str, Tensor]:
        """The kept weights under their own names and, until the last epoch, what continuing needs under toprung/."""
        state = dict(self._kept[1]) if self._kept else self.classifier.weights()
        if self.epoch < self.settings.epochs:
            state |= {_UPDATE + name: t.cpu().contiguous() for name, t in self.update.state().items()}
            if self._kept:
                state |= {_LATEST + name: tensor for name, tensor in self.classifier.weights().items()}
                state[_MERIT] = torch.tensor(self._kept[0], dtype=torch.float64)
        return state

    def restore(self, state: Mapping[str, Tensor], epoch: int) -> None:
        def under(prefix: str) -> dict[str, Tensor]:
            return {name.removeprefix(prefix): t for name, t in state.items() if name.startswith(prefix)}

        kept = {name: tensor for name, tensor in state.items() if not name.startswith("toprung/")}
        self.classifier.load(under(_LATEST) or kept)
        if epoch < self.settings.epochs:
            self.update.load(under(_UPDATE))
        self._kept = (float(state[_MERIT]), kept) if _MERIT in state else None
        self.epoch = epoch
