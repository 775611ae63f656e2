"""Try a configuration for a few steps: does it work, how long will an epoch take, and is bf16 quicker?"""

import time
from collections.abc import Mapping

import torch

from toprung.trainables.config import Config, Value
from toprung.trainables.devices import has_bf16, release
from toprung.trainables.engine import Engine
from toprung.trainables.failures import describe
from toprung.trainables.models import knobs
from toprung.trainables.stint import localize, out_of_memory
from toprung.trainables.work import Measure, Workload

_SAMPLE_SECONDS = 0.03
_NOT_WORTH_ROUNDING = 0.02  # an epoch this short stays in fp32


def _epoch_seconds(engine: Engine) -> float:
    # A lone thread's own clock ignores whatever else the machine is doing.
    clock = time.thread_time if engine.device.type == "cpu" and engine.settings.threads == 1 else time.perf_counter
    plan = engine.plan()

    def timed(steps: int) -> float:
        began = clock()
        engine.fit(plan, steps).tolist()
        return (clock() - began) / sum(plan.sizes[:steps])

    least = 3 if engine.graph else 1
    timed(least)
    once = timed(least)
    steps = min(int(_SAMPLE_SECONDS / max(once * plan.sizes[0], 1e-6)), len(plan.sizes))
    training = min(once, timed(steps), timed(steps)) if steps > least else once
    some = slice(sum(plan.sizes[: max(steps, 1)]))
    images, labels = engine.val.images[some], engine.val.labels[some]
    engine.classifier.score(images[:16], labels[:16])
    began = clock()
    engine.classifier.score(images, labels)
    return training * len(engine.train) + (clock() - began) / len(labels) * len(engine.val)


def measure(workload: Workload, values: Mapping[str, Value], device: torch.device) -> Measure:
    """Under a precision of "auto", both are timed where the hardware has both."""
    data, sources = localize(workload)
    config, asked = Config.of(values), workload.settings.precision
    seconds: dict[str, float] = {}
    size = 0
    for precision in [asked] if asked != "auto" else ["fp32", "bf16"] if has_bf16(device) else ["fp32"]:
        if seconds and seconds["fp32"] < _NOT_WORTH_ROUNDING:
            break
        try:
            engine = Engine(config, 0, workload.in_precision(precision).settings, data, sources, device)
            seconds[precision] = _epoch_seconds(engine)
            size = sum(tensor.nbytes for tensor in engine.state().values())
            del engine
        except Exception as error:
            if out_of_memory(error):
                return Measure()  # Unmeasured, it gets a GPU to itself.
            # A model that fails only in bf16 simply stays in fp32.
            if not seconds:
                return Measure(error=describe(error, sources.code))
    gpu_bytes = torch.cuda.max_memory_reserved() if device.type == "cuda" else None
    release(device)
    function = sources.function(config.model)
    return Measure(seconds, size, gpu_bytes, knobs(function) if function else None)
