"""What a user waits for besides training: help, a spec's error, the first epoch, a dry run's forecast, and predict."""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

import numpy as np
from PIL import Image
from processes import TOPRUNG, timed

from toprung.analysis import journal

# What `predict` cannot avoid: importing torch and the model, decoding, and the forward pass.
PLAIN_PREDICT = """
import sys, pathlib, numpy, timm, torch
from concurrent.futures import ThreadPoolExecutor
from PIL import Image, ImageOps
model = timm.create_model("resnet18", num_classes=2).eval()
def decode(path):
    return numpy.asarray(ImageOps.fit(Image.open(path).convert("RGB"), (128, 128)))
with ThreadPoolExecutor() as pool, torch.inference_mode():
    images = torch.from_numpy(numpy.stack(list(pool.map(decode, pathlib.Path(sys.argv[1]).rglob("*.jpg")))))
    for batch in images.split(32):
        model(batch.permute(0, 3, 1, 2) / 255).softmax(1).max(1)
"""


def seconds(*arguments: object) -> float:
    began = time.perf_counter()
    subprocess.run([*TOPRUNG, *map(str, arguments)], capture_output=True)
    return time.perf_counter() - began


def first_epoch(out: Path) -> tuple[float, float]:
    began = time.perf_counter()
    command = [*TOPRUNG, "run", "optimizers", "--dataset", "digits", "--out", str(out)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as child:
        while not (out / journal.NAME).exists() or b'"event":"epoch"' not in (out / journal.NAME).read_bytes():
            assert child.poll() is None
            time.sleep(0.05)
        first = time.perf_counter() - began
    return first, time.perf_counter() - began


def photographs(folder: Path, count: int) -> Path:
    random = np.random.default_rng(0)
    for number in range(count):
        (folder / str(number % 2)).mkdir(parents=True, exist_ok=True)
        coarse = Image.fromarray(random.integers(0, 256, (30, 40, 3), np.uint8))
        coarse.resize((500, 375)).save(folder / str(number % 2) / f"{number}.jpg")
    return folder


def main() -> None:
    for arguments in (["--help"], ["list"], ["run", "optimizers", "--set", "optimizer=adamm"]):
        print(f"{' '.join(arguments):42}{median(seconds(*arguments) for _ in range(5)):.2f} s")
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        print("digits: first epoch after {:.1f} s, all done after {:.1f} s".format(*first_epoch(scratch / "digits")))
        few, many, model = photographs(scratch / "few", 40), photographs(scratch / "many", 1000), scratch / "model"
        options = ["--dataset", few, "--model", "resnet18", "--set", "image_size=128", "--epochs", 1, "--out", model]
        timed([*TOPRUNG, "train", "fashion-mlp", *options])
        ours, plain = timed([*TOPRUNG, "predict", model, many]), timed([sys.executable, "-c", PLAIN_PREDICT, many])
        print(f"predict on 1,000 files: {ours.seconds:.1f} s, {ours.seconds / plain.seconds:.2f}× a plain script")
        for number, sweep in enumerate((["optimizers", "--dataset", "digits"], ["regularization"], ["optimizers"])):
            foreseen = json.loads(timed([*TOPRUNG, "run", *sweep, "--dry-run", "--json"]).stdout)["seconds"]
            real = timed([*TOPRUNG, "run", *sweep, "--out", scratch / str(number)]).seconds
            print(f"{' '.join(sweep)}: foreseen {foreseen:.0f} s, took {real:.0f} s, ratio {foreseen / real:.2f}")


if __name__ == "__main__":
    main()
