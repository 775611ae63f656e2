"""The driver at scale: its cost a trial and an event, memory, time to resume, and how busy it keeps 32 slots."""

import argparse
import json
import subprocess
import tempfile
import time
from contextlib import suppress
from itertools import pairwise
from pathlib import Path

import psutil
from processes import TOPRUNG, timed

from toprung.analysis import journal

SLEEPER = f"{Path(__file__).absolute().with_name('sleeper.py')}:build"


def spec(folder: Path, trials: int, seconds: float) -> Path:
    space = {"optimizer": ["sgd", "adam"], "batch_size": 2048, "sleep": seconds}
    file = folder / "spec.json"
    file.write_text(json.dumps({"dataset": "digits", "model": SLEEPER, "trials": trials, "seeds": 0, "space": space}))
    return file


def cost(trials: int) -> float:
    """The driver's own CPU time from its first trial to its last, and a resume that extends the sweep."""
    with tempfile.TemporaryDirectory() as scratch:
        out = Path(scratch, "out")
        command = [*TOPRUNG, "run", str(spec(Path(scratch), trials, 0)), "--out", str(out)]
        with Path(scratch, "log").open("w") as log:
            child = psutil.Popen(command, stdout=log, stderr=log)
        samples, peak = [], 0
        with suppress(psutil.Error):
            while child.poll() is None:
                size = (out / journal.NAME).stat().st_size if (out / journal.NAME).exists() else 0
                samples.append((size, sum(child.cpu_times()[:2])))
                peak = max(peak, child.memory_info().rss)
                time.sleep(0.1)
        assert child.wait() == 0, Path(scratch, "log").read_text()[-2000:]
        growing = [cpu for (before, _), (size, cpu) in pairwise(samples) if size > before > 0]
        events = journal.read(out)
        seconds = growing[-2] - growing[0]
        print(
            f"{trials} trials: {seconds / trials * 1e3:.1f} ms a trial, {seconds / len(events) * 1e3:.1f} ms an event, "
            f"{peak / 1e6:.0f} MB, {events[-1]['clock']:.0f} s"
        )
        command = [*TOPRUNG, "resume", str(out), "--trials", str(trials + 1)]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as resumed:
            assert resumed.stderr
            heard = [(line, time.perf_counter()) for line in resumed.stderr]
        up, going = (next(at for line, at in heard if line.startswith(start)) for start in ("Ray dash", "trial "))
        print(f"  resumes {going - up:.1f} s after Ray is up")
        return seconds / trials


def busy(slots: int, trials: int, seconds: float) -> None:
    """From when the last slot has started until the last trial is handed out."""
    with tempfile.TemporaryDirectory() as scratch:
        out, share = Path(scratch, "out"), psutil.cpu_count() / slots
        file = spec(Path(scratch), trials, seconds)
        timed([*TOPRUNG, "run", file, "--out", out, "--cpus-per-trial", share, "--max-concurrent", slots])
        events = journal.read(out)
    epochs = [event for event in events if event["event"] == "epoch"]
    began = max(min(e["clock"] for e in epochs if e["trial"] == trial) for trial in range(slots))
    ended = max(event["clock"] for event in events if event["event"] == "trial")
    worked = sum(max(0, min(e["clock"], ended) - max(e["clock"] - e["seconds"], began)) for e in epochs)
    print(
        f"{slots} slots, epochs of {seconds:g} s: {worked / slots / (ended - began):.1%} busy "
        f"over {ended - began:.0f} s, after {began:.0f} s to start them all"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["scale", "slots"])
    parser.add_argument("--epoch-seconds", type=float, default=3)
    given = parser.parse_args()
    if given.part == "slots":
        return busy(32, 400, given.epoch_seconds)
    small, large = cost(500), cost(5000)
    print(f"ratio {large / small:.2f}")


if __name__ == "__main__":
    main()
