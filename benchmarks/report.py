"""Time and size of the report, for a usual sweep and for one of 5,000 trials.

    python benchmarks/report.py [FOLDER...]

The two sweeps are made up by the tests' generator. Any folders given are measured too, on a copy.
"""

import argparse
import shutil
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from toprung.analysis import load
from toprung.analysis.report import preload, write_report

sys.path.append(str(Path(__file__).parents[1] / "tests"))


def timed(work: Callable[[], object]) -> str:
    wall, cpu = time.perf_counter(), time.process_time()
    work()
    return f"{time.perf_counter() - wall:.2f} ({time.process_time() - cpu:.2f})"


def measure(name: str, folder: Path) -> None:
    loading, result = timed(lambda: load(folder)), load(folder)
    times = [loading, timed(lambda: result.findings), timed(lambda: write_report(result))]
    page = (folder / "report.html").stat().st_size / 1e6
    plots = sum(file.stat().st_size for file in (folder / "plots").iterdir()) / 1e6
    print(f"| {name} | {len(result.history.trials):,} | {' | '.join(times)} | {page:.1f} | {plots:.1f} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="*", type=Path)
    folders = parser.parse_args().folders
    print(f"Seconds on the wall (and of CPU). Imports, once a process: {timed(preload)}\n")
    from synthetic import write_sweep

    print("| Sweep | Trials | load | Findings | Report | Page, MB | plots/, MB |\n|---|--:|--:|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as scratch:
        measure("usual", write_sweep(Path(scratch, "usual")))
        measure("large", write_sweep(Path(scratch, "large"), trials=5000))
        for place, folder in enumerate(folders):
            heavy = shutil.ignore_patterns("checkpoints", "tensorboard", "*.safetensors")
            measure(folder.name, shutil.copytree(folder, Path(scratch, str(place)), ignore=heavy))


if __name__ == "__main__":
    main()
