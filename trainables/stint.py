"""One assignment on one slot: continue a trial from its checkpoint, or score it on the test set."""

import io
import time
from typing import Any

import numpy as np
import torch

from toprung.trainables import checkpoints
from toprung.trainables.classifier import Scores
from toprung.trainables.config import Config
from toprung.trainables.data.types import Prepared
from toprung.trainables.devices import release
from toprung.trainables.engine import Engine
from toprung.trainables.failures import describe
from toprung.trainables.feed import Split, open_split
from toprung.trainables.models.build import Sources
from toprung.trainables.work import Assignment, Report, Workload, examples_name

REPORT_SECONDS = 1.0  # short epochs are reported together
UNSAVED_SECONDS = 20.0  # with the next epoch, the most work that a crash may cost
EXAMPLES = 16


def localize(workload: Workload) -> tuple[Prepared, Sources]:
    """Bring the data, code and weights to this machine."""
    fetch = workload.files.fetch
    weights = {model: fetch(path) for model, path in workload.weights.items()}
    sources = Sources(workload.code and fetch(workload.code), workload.functions, weights)
    return Prepared(fetch(workload.data.folder), workload.data.info), sources


def out_of_memory(error: BaseException) -> bool:
    """The CPU's allocator, the CUDA runtime, cuBLAS and cuDNN each say it in their own words."""
    signs = ("can't allocate memory", "out of memory", "_ALLOC_FAILED")
    return isinstance(error, MemoryError | torch.OutOfMemoryError) or any(sign in str(error) for sign in signs)


def _examples(trial: int, split: Split, scores: Scores) -> bytes:
    drawn = torch.randperm(len(split), generator=torch.Generator().manual_seed(0))[:EXAMPLES]
    wrong = (scores.predictions != scores.labels).nonzero()[:, 0]
    rows = torch.cat([drawn, wrong[scores.probabilities[wrong].argsort(descending=True)[:EXAMPLES]]])
    images = split.take(rows.to(split.images.device)).cpu()
    if images.is_floating_point():
        images = ((images - images.min()) / (images.max() - images.min()).clamp(min=1e-12) * 255).byte()
    content = io.BytesIO()
    np.savez_compressed(
        content,
        trial=trial,
        images=images.numpy(),
        labels=scores.labels[rows].numpy(),
        predictions=scores.predictions[rows].numpy(),
        probabilities=scores.probabilities[rows].numpy(),
        mistake=np.arange(len(rows)) >= len(drawn),
    )
    return content.getvalue()


class Stint:
    def __init__(self, workload: Workload, assignment: Assignment, device: torch.device) -> None:
        self._workload, self._assignment, self._device = workload.in_precision(assignment.precision), assignment, device
        self._data, self._sources = localize(workload)
        self._engine: Engine | None = None
        self._unsaved = 0.0

    def step(self) -> Report:
        """Work until there is something to report. An error, in the trial or in saving it, is reported too."""
        report, assignment, epochs = Report(), self._assignment, self._workload.settings.epochs
        state = None
        if self._engine is None and assignment.start:
            state = checkpoints.load(self._workload, assignment.trial, assignment.start)
        examples = None
        try:
            if self._engine is None:
                config, settings = Config.of(assignment.config), self._workload.settings
                self._engine = Engine(config, assignment.seed, settings, self._data, self._sources, self._device)
                if state is not None:
                    self._engine.restore(state, assignment.start)
            if self._engine.epoch < epochs:
                due = self._train(self._engine, report)
            else:
                report.test, examples = self._test(self._engine)
                due = False
        except Exception as error:
            report.error = describe(error, self._sources.code)
            report.fault = "memory" if out_of_memory(error) else None
            return report
        try:
            if due:
                checkpoints.save(self._engine.state(), self._workload, assignment, self._engine.epoch)
                report.saved, self._unsaved = self._engine.epoch, 0.0
            if examples:
                self._workload.files.write(self._workload.checkpoints / examples_name(assignment.trial), examples)
        except OSError as error:
            return Report(error=str(error.strerror or error), fault="disk")
        return report

    def _train(self, engine: Engine, report: Report) -> bool:
        """Returns whether a checkpoint is due."""
        began = time.monotonic()
        while True:
            row = engine.run_epoch(ranked=engine.epoch + 1 in self._assignment.rungs)
            report.rows.append(row)
            self._unsaved += row["seconds"]
            if engine.graph and engine.graph.refusal:
                report.notice = f"{engine.config.model} trains without a CUDA graph: {engine.graph.refusal}"
            if row["train_loss"] is None or row["val_loss"] is None:
                return False
            if engine.epoch in (*self._assignment.stops, engine.settings.epochs):
                return True
            if self._unsaved + row["seconds"] > UNSAVED_SECONDS:
                return True
            if time.monotonic() - began + row["seconds"] > REPORT_SECONDS:
                return False

    def _test(self, engine: Engine) -> tuple[dict[str, Any], bytes]:
        engine.classifier.load(engine.state())
        name = "test" if self._data.info.sizes["test"] else "val"
        split = open_split(self._data, name, self._device)
        scores = engine.classifier.score(split.images, split.labels)
        return {"split": name, **scores.fields()}, _examples(self._assignment.trial, split, scores)

    def close(self) -> None:
        self._engine = None
        release(self._device)
