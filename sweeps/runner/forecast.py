"""What a sweep would cost, from a few timed steps."""

import tempfile
import time
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import fmean

from toprung.analysis.history import History
from toprung.sweeps.runner import preflight
from toprung.sweeps.runner.folder import copy_code
from toprung.sweeps.runner.launch import Inputs, workload_for
from toprung.sweeps.runner.progress import Progress
from toprung.sweeps.runner.sites import Placement, site_for

TIMED = 8  # configurations
HANDOVER_SECONDS = 0.05  # from one trial to the next in a slot
REPORT_SECONDS = 3.0


@dataclass(frozen=True)
class Forecast:
    trials: int
    epochs: int  # over all stages
    slots: int
    precision: str
    seconds: float
    disk_bytes: int


def _typical(history: History) -> list[preflight.Values]:
    spec, samples = history.spec, preflight.sample(history)
    some = samples[:: -(-len(samples) // TIMED)]
    if spec["compare"] == "batch_size" or (spec["pruning"] == "none" and spec["search"] != "tpe"):
        return some
    # Small batches lead early, so pruning and TPE spend most of the epochs on them, and they are the slow ones.
    smallest = min(int(values["batch_size"] or 0) for values in samples)
    return some + [values | {"batch_size": smallest} for values in some if values["batch_size"] != smallest]


def forecast(history: History, code: dict[str, Path], inputs: Inputs, placement: Placement) -> Forecast:
    began, spec = time.monotonic(), history.spec
    with tempfile.TemporaryDirectory() as scratch, site_for("sweep", spec, placement, Progress(history)) as site:
        copy_code(code, Path(scratch))
        workload = workload_for(history, Path(scratch), inputs, site)
        findings = preflight.check_models(history, partial(site.probe, workload), largest=site.gpu)
        precision, start_up = findings.precision(spec["precision"]), time.monotonic() - began
        workload = workload.in_precision(precision)
        measures = [site.probe(workload, values) for values in _typical(history)]
        timed = preflight.Findings([m for m in measures if m and not m.error] or findings.measures)
        slots = site.size(findings.gpu_bytes)
    epochs, epoch_seconds = preflight.rehearsal(history)[1].remaining(), timed.epoch_seconds(precision)
    training = max((epochs * epoch_seconds + spec["trials"] * HANDOVER_SECONDS) / slots, spec["epochs"] * epoch_seconds)
    size = fmean([measure.checkpoint_bytes for measure in timed.measures] or [0])
    disk = min(size * spec["trials"], spec["checkpoint_budget"]) + size * slots
    seconds = start_up + min(training, spec["timeout"] or training) + REPORT_SECONDS
    return Forecast(spec["trials"], round(epochs), slots, precision, round(seconds, 1), round(disk))
