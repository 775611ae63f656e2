"""Decoding photographs: toprung against plain Pillow on all cores; as a whole dataset; and from the cache.

    python benchmarks/decode.py [--photos FOLDER] [--count 3000] [--size 128] [--width 500]
    python benchmarks/decode.py --memory 100000

FOLDER has a folder of photographs for each class; they are repeated up to the count. Without it, the photographs are
synthetic 4:3 JPEG files. Each contender is a fresh process, timed from after its start to its result.
"""

import argparse
import json
import multiprocessing
import os
import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image

from toprung.trainables.data.images import decode, find_images
from toprung.trainables.data.threads import cores


def plain(path: Path, size: int, draft: bool) -> bytes:
    with Image.open(path) as image:
        if draft:
            image.draft("RGB", (size, size))
        return image.convert("RGB").resize((size, size), Image.Resampling.BILINEAR).tobytes()


def contend(who: str, folder: Path, size: int) -> None:
    start, before = time.perf_counter(), sum(os.times()[:4])
    if who == "toprung":
        count = sum(map(len, decode(find_images([folder]), size, size, deep=False)))
    elif who.startswith("toprung"):
        from toprung.trainables.data.prepare import prepare
        from toprung.trainables.data.types import DataSpec

        count = sum(prepare(DataSpec(str(folder), image_size=size)).info.sizes.values())
    else:
        with multiprocessing.get_context("fork").Pool(cores()) as workers:
            work = partial(plain, size=size, draft="draft" in who)
            count = len(workers.map(work, sorted(folder.glob("*/*")), chunksize=16))
            workers.close()
            workers.join()
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    print(json.dumps([time.perf_counter() - start, sum(os.times()[:4]) - before, peak, count]))


def measure(who: str, folder: Path, size: int, count: int) -> list[float]:
    command = [sys.executable, __file__, "--contend", who, "--photos", str(folder), "--size", str(size)]
    environment = os.environ | {"TOPRUNG_CACHE": str(folder.parent / "cache")}
    *figures, decoded = json.loads(subprocess.check_output(command, env=environment))
    assert decoded == count, f"{who} read {decoded} of {count} images"
    return figures


def lay_out(folder: Path, photos: Path | None, count: int, size: tuple[int, int]) -> None:
    sources, random = find_images([photos]) if photos else [], np.random.default_rng(0)
    for number in range(count):
        source = sources[number % len(sources)] if sources else Path(str(number % 5), "photo.jpg")
        target = folder / source.parent.name / f"{number}{source.suffix}"
        target.parent.mkdir(parents=True, exist_ok=True)
        if sources:
            shutil.copyfile(source, target)
        else:
            patches = random.integers(0, 256, (size[1] // 8, size[0] // 8, 3), np.uint8)
            Image.fromarray(patches).resize(size, Image.Resampling.BILINEAR).save(target, quality=90)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--photos", type=Path)
    parser.add_argument("--count", type=int, default=3000)
    parser.add_argument("--size", type=int, default=128)
    parser.add_argument("--width", type=int, default=500, help="of the synthetic photographs")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--memory", type=int, metavar="COUNT", help="print the peak memory for this many images")
    parser.add_argument("--contend", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.contend:
        return contend(options.contend, options.photos, options.size)

    count = options.memory or options.count
    names = ["Pillow", "Pillow with draft", "toprung", "toprung, dataset", "toprung, cached"]
    names = names[3 if options.memory else 0 :]
    runs: dict[str, list[list[float]]] = {who: [] for who in names}
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "photos")
        lay_out(folder, options.photos, count, (32, 32) if options.memory else (options.width, options.width * 3 // 4))
        for _ in range(1 if options.memory else options.repeats):
            shutil.rmtree(folder.parent / "cache", ignore_errors=True)
            for who in names:
                runs[who].append(measure(who, folder, options.size, count))
    medians = {who: [statistics.median(column) for column in zip(*rows, strict=True)] for who, rows in runs.items()}
    print(f"{count:,} photographs to {options.size}×{options.size} on {cores()} cores; speed is against {names[0]}")
    print(f"{'':20}{'seconds':>9}{'speed':>9}{'CPU s':>9}{'peak MB':>9}")
    for who, (seconds, cpu, peak) in medians.items():
        print(f"{who:20}{seconds:9.2f}{medians[names[0]][0] / seconds:8.2f}×{cpu:9.2f}{peak:9.0f}")


if __name__ == "__main__":
    main()
