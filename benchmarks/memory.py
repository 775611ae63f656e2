"""A slot's own memory, beyond the page cache, while it trains on 100,000 images of 128×128 (4.9 GB)."""

import tempfile
import threading
from pathlib import Path

import psutil
from engine import DEVICE, noise

from toprung.sweeps.spec.defaults import largest_batch
from toprung.trainables.config import Config
from toprung.trainables.engine import Engine
from toprung.trainables.models.build import Sources
from toprung.trainables.work import Settings


def main() -> None:
    peak, ended = 0, threading.Event()

    def watch() -> None:
        nonlocal peak
        while not ended.wait(0.02):
            memory = psutil.Process().memory_info()
            peak = max(peak, memory.rss - memory.shared)

    with tempfile.TemporaryDirectory() as scratch:
        data = noise(Path(scratch, "data"), 100_000, 128, 3)
        threading.Thread(target=watch, daemon=True).start()
        for model, steps in (("logreg", None), ("resnet18", 3), ("small_cnn", 3)):
            engine = Engine(Config(model, batch_size=largest_batch(data.info)), 0, Settings(1), data, Sources(), DEVICE)
            engine.fit(engine.plan(), steps)
            print(f"{model}, {f'{steps} steps' if steps else 'a whole epoch'}: peak so far {peak / 1e6:,.0f} MB")
        ended.set()


if __name__ == "__main__":
    main()
