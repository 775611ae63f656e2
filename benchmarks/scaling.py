"""Each command and Python entry point as a whole process, on a usual input and on ten times as much.

The inputs are MNIST, synthetic photographs and made-up journals, none of which the engine or the search was tuned on.
With `--address`, a dashboard's URL, the commands for a cluster are timed too.
"""

import argparse
import json
import os
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from commands import photographs
from processes import TOPRUNG, timed

from toprung.trainables.data.prepare import prepare
from toprung.trainables.data.types import DataSpec

sys.path.append(str(Path(__file__).parents[1] / "tests"))

Timings = Iterator[tuple[str, float]]


def command(*arguments: object) -> float:
    return timed([*TOPRUNG, *arguments]).seconds


def python(code: str, folder: Path) -> float:
    script = f"import sys, pathlib; folder = pathlib.Path(sys.argv[1])\n{code}"
    return timed([sys.executable, "-c", script, folder]).seconds


def arrays(folder: Path, scale: int, mnist: tuple[np.ndarray, np.ndarray]) -> Timings:
    images, labels = (array[: 5000 * scale] for array in mnist)
    np.savez(npz := folder / "data.npz", x=images, y=labels)
    pd.DataFrame(images.reshape(len(images), -1)).assign(label=labels).to_csv(csv := folder / "data.csv", index=False)
    once = ("train", "fashion-mlp", "--epochs", 1)
    yield "train, an epoch on an .npz of 5,000 images", command(*once, "--dataset", npz, "--out", folder / "npz")
    yield "the same from a CSV file", command(*once, "--dataset", csv, "--out", folder / "csv")
    yield "evaluate --split train", command("evaluate", folder / "npz", "--split", "train")
    sweep = ("run", "optimizers", "--dataset", npz, "--seeds", 0)
    yield "run optimizers --dry-run", command(*sweep, "--dry-run")
    yield "run optimizers --seeds 0", command(*sweep, "--out", folder / "sweep")
    yield "resume, with nothing left to do", command("resume", folder / "sweep")
    own = "Sweep(dataset=str(folder / 'data.npz'), model='logreg', trials=24, seeds=0)"
    yield "run(), 24 logreg trials", python(f"from toprung.sweeps import *\nrun({own}, folder / 'own')", folder)


def pictures(folder: Path, scale: int) -> Timings:
    photos, model = photographs(folder / "photos", 1000 * scale), folder / "model"
    options = ("--model", "small_cnn", "--set", "image_size=32", "--epochs", 1, "--dataset", photos)
    yield "train, an epoch on 1,000 photographs", command("train", "fashion-mlp", *options, "--out", model)
    yield "predict on them", command("predict", model, photos)
    yield "evaluate --dataset", command("evaluate", model, "--dataset", photos)
    saved = "from toprung.trainables.saved import SavedModel\n"
    yield "SavedModel.predict", python(saved + "SavedModel(folder / 'model').predict([*folder.rglob('*.jpg')])", folder)


def journals(folder: Path, scale: int) -> Timings:
    from synthetic import write_sweep

    one, other = (write_sweep(folder / name, trials=500 * scale) for name in ("one", "other"))
    yield "report of 500 trials", command("report", one)
    yield "report, comparing two such", command("report", one, other, "--out", folder)
    for use in (
        "history",
        "epochs",
        "verdict",
        "findings",
        "plot.convergence().savefig(folder / 'a.png')",
        "to_optuna()",
    ):
        name = use.partition("(")[0]
        yield f"load().{name}", python(f"from toprung.analysis import load\nload(folder).{use}", one)


def cluster(folder: Path, scale: int, address: str) -> Timings:
    at = ("--address", address)
    yield "doctor", command("doctor", *at)
    sweep = ("optimizers", "--dataset", folder / "data.npz", "--model", "logreg", "--seeds", 0, "--trials", 28 * scale)
    submitted = timed([*TOPRUNG, "submit", *sweep, "--out", folder / "job", "--json", *at])
    yield "submit, with the .npz", submitted.seconds
    job = json.loads(submitted.stdout)["id"]
    yield "logs --follow, until 28 logreg trials end", command("logs", job, "--follow", *at)
    yield "jobs", command("jobs", *at)
    yield "logs", command("logs", job, *at)
    yield "fetch", command("fetch", job, "--out", folder / "fetched", *at)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--address")
    address = parser.parse_args().address
    images, labels = prepare(DataSpec("mnist")).open("train")
    seconds: dict[str, list[float]] = {}
    for scale in (1, 10):
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch)
            os.environ["TOPRUNG_CACHE"] = str(folder / "cache")
            parts = [arrays(folder, scale, (images, labels)), pictures(folder, scale), journals(folder, scale)]
            for part in parts + ([cluster(folder, scale, address)] if address else []):
                for name, took in part:
                    seconds.setdefault(name, []).append(took)
    print(f"{'seconds':46}{'usual':>7}{'10×':>7}")
    for name, (usual, large) in seconds.items():
        print(f"{name:46}{usual:7.1f}{large:7.1f}")


if __name__ == "__main__":
    main()
