"""The engine alone, in images a second, beside plain PyTorch loops. It needs torch, torchvision and timm, but no Ray.

On a GPU it first holds the CUDA graph against eager execution, for every optimizer that can be captured.
"""

import argparse
import tempfile
import time
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch.utils.data import DataLoader, Dataset
from torch.utils.flop_counter import FlopCounterMode
from torchvision import transforms

from toprung.trainables.config import Config
from toprung.trainables.data.types import SPLITS, DataInfo, Prepared
from toprung.trainables.devices import DTYPES, choose_device, describe_device, has_bf16
from toprung.trainables.engine import Engine
from toprung.trainables.models.build import Sources, build_model
from toprung.trainables.optimizers import OPTIMIZERS
from toprung.trainables.updates import RULES
from toprung.trainables.work import Settings

DEVICE = choose_device()
# A model, its images' side and channels, and how many of them make a timed pass on a CPU; a GPU takes 50,000.
CASES = [("logreg", 28, 1, 51_200), ("mlp", 28, 1, 25_600), ("small_cnn", 28, 1, 2560), ("resnet18", 32, 3, 256)]


def noise(folder: Path, count: int, side: int, channels: int) -> Prepared:
    """Speed does not depend on what the pixels show."""
    folder.mkdir()
    random = np.random.default_rng(0)
    for split, size in zip(SPLITS, (count, 64, 64), strict=True):
        np.save(folder / f"{split}_images.npy", random.integers(0, 256, (size, side, side, channels), np.uint8))
        np.save(folder / f"{split}_labels.npy", random.integers(0, 10, size))
    sizes, mean, std = {"train": count, "val": 64, "test": 64}, [0.5] * channels, [0.3] * channels
    return Prepared(
        folder, DataInfo("noise", [*"0123456789"], channels, side, side, "uint8", mean, std, sizes, [1] * 10, "", [])
    )


class PerImage(Dataset[tuple[torch.Tensor, int]]):
    def __init__(self, data: Prepared) -> None:
        self.images, self.labels = data.open("train")
        self.transform = transforms.Compose(
            [transforms.ToTensor(), transforms.Normalize(data.info.mean, data.info.std)]
        )

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, index: int) -> tuple[torch.Tensor, int]:
        return self.transform(Image.fromarray(self.images[index].squeeze())), int(self.labels[index])


def best_seconds(work: Callable[[], object]) -> float:
    times = []
    for _ in range(3):
        began = time.perf_counter()
        work()
        if DEVICE.type == "cuda":
            torch.cuda.synchronize()
        times.append(time.perf_counter() - began)
    return min(times)


def plain(config: Config, data: Prepared) -> tuple[float, float, float]:
    """Seconds a pass through a DataLoader and over resident tensors, and the operations in a pass."""
    info = data.info
    model = build_model(config, (info.channels, info.height, info.width), 10, Sources())[0].train()
    model.to(DEVICE, memory_format=torch.contiguous_format)
    optimizer = torch.optim.Adam(model.parameters())

    def loop(batches: Iterable[Any]) -> None:
        for x, y in batches:
            optimizer.zero_grad()
            torch.nn.functional.cross_entropy(model(x.to(DEVICE)), y.to(DEVICE)).backward()
            optimizer.step()

    images, labels = (torch.from_numpy(array).to(DEVICE) for array in data.open("train"))
    images = images.permute(0, 3, 1, 2).float().div(255).clone(memory_format=torch.contiguous_format)
    with FlopCounterMode(display=False) as counter:
        loop([(images[:8], labels[:8])])
    order = torch.randperm(len(labels), device=DEVICE).split(config.batch_size)
    stock = best_seconds(lambda: loop(DataLoader(PerImage(data), config.batch_size, shuffle=True)))
    resident = best_seconds(lambda: loop((images[rows], labels[rows]) for rows in order))
    return stock, resident, counter.get_total_flops() / 8 * len(labels)


def peak_flops(precision: str) -> float:
    """The better of a large matrix product and a convolution, which go through different libraries."""
    side = 8192 if DEVICE.type == "cuda" else 1024
    square = torch.randn(side, side, device=DEVICE, dtype=DTYPES[precision])
    maps = square[:, :1024].reshape(-1, 16, 16, 256).permute(0, 3, 1, 2)
    kernels = torch.randn(256, 256, 3, 3).to(square, memory_format=torch.channels_last)
    convolution = 2 * maps.numel() * 256 * 9 / best_seconds(lambda: torch.conv2d(maps, kernels, padding=1))
    return max(2 * side**3 / best_seconds(lambda: square @ square), convolution)


def check_graph(data: Prepared) -> None:
    for name in (name for name, kind in OPTIMIZERS.items() if kind.rule in RULES):
        config = Config(model="small_cnn", optimizer=name, schedule="cosine", augment="flip+crop", dropout=0.0)
        graphed, eager = (Engine(config, 0, Settings(2), data, Sources(), DEVICE) for _ in range(2))
        eager.graph = None
        losses = [[engine.run_epoch()["train_loss"] for _ in range(2)] for engine in (graphed, eager)]
        assert graphed.graph and not graphed.graph.refusal, f"{name}: {graphed.graph and graphed.graph.refusal}"
        np.testing.assert_allclose(*losses, rtol=0.02, err_msg=name)
    print("The CUDA graph trains as eager execution does.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--batch-size", type=int, default=128)
    batch_size = parser.parse_args().batch_size
    torch.set_num_threads(1)
    precisions = ["fp32", "bf16"] if has_bf16(DEVICE) else ["fp32"]
    limits = {precision: peak_flops(precision) for precision in precisions}
    print(describe_device(DEVICE), {precision: f"{limit / 1e9:,.0f} GFLOP/s" for precision, limit in limits.items()})
    with tempfile.TemporaryDirectory() as scratch:
        cases = {
            model: noise(Path(scratch, model), count if DEVICE.type == "cpu" else 50_000, side, channels)
            for model, side, channels, count in CASES
        }
        configs = {model: Config(model, batch_size=batch_size, dropout=0.2 * (model != "resnet18")) for model in cases}
        # The plain loops go first, since the engine changes how its whole process allocates memory.
        plains = {model: plain(configs[model], data) for model, data in cases.items()}
        if DEVICE.type == "cuda":
            check_graph(noise(Path(scratch, "check"), 2000, 28, 1))
        for model, data in cases.items():
            count, (stock, resident, operations) = data.info.sizes["train"], plains[model]
            print(f"{model:10} stock {count / stock:9,.0f}  resident {count / resident:9,.0f}")
            for precision in precisions:
                engine = Engine(configs[model], 0, replace(Settings(1), precision=precision), data, Sources(), DEVICE)
                seconds = best_seconds(lambda engine=engine: engine.fit(engine.plan()))
                print(
                    f"  {precision} {count / seconds:9,.0f}  {stock / seconds:5.1f}× stock  "
                    f"{resident / seconds:4.1f}× resident  "
                    f"{operations / seconds / limits[precision]:4.0%} of the limit"
                    + (f"  (no graph: {engine.graph.refusal})" if engine.graph and engine.graph.refusal else "")
                )


if __name__ == "__main__":
    main()
