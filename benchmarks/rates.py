"""Whether each optimizer's default range holds its best rate: the MLP on Fashion-MNIST, from edge to edge."""

import numpy as np

from toprung.trainables.config import Config
from toprung.trainables.data.prepare import prepare
from toprung.trainables.data.types import DataSpec
from toprung.trainables.devices import choose_device, has_bf16
from toprung.trainables.engine import Engine
from toprung.trainables.models.build import Sources
from toprung.trainables.optimizers import OPTIMIZERS
from toprung.trainables.work import Settings

EPOCHS = 3


def main() -> None:
    data, device = prepare(DataSpec("fashion_mnist")), choose_device()
    settings = Settings(EPOCHS, "bf16" if has_bf16(device) else "fp32")
    for name, kind in OPTIMIZERS.items():
        scores = {}
        for lr in np.geomspace(*kind.lr_range, 5).tolist():
            config = Config(optimizer=name, lr=lr, schedule="cosine", batch_size=256)
            engine = Engine(config, 0, settings, data, Sources(), device)
            scores[lr] = [engine.run_epoch() for _ in range(EPOCHS)][-1]["val_accuracy"]
        inside = max(scores, key=scores.__getitem__) not in (min(scores), max(scores))
        curve = "  ".join(f"{lr:.1e}: {score:.1%}" for lr, score in scores.items())
        print(f"{name:9} {curve}  {'inside' if inside else 'AT AN EDGE'}", flush=True)


if __name__ == "__main__":
    main()
