"""Kill a sweep's driver or one of its workers at random moments, then count what was lost."""

import argparse
import json
import random
import subprocess
import tempfile
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import psutil
from driver import spec
from processes import TOPRUNG, timed

from toprung import analysis
from toprung.analysis import journal


def workers(driver: psutil.Process) -> list[psutil.Process]:
    found = []
    for process in driver.children(recursive=True):
        with suppress(psutil.Error):
            if " ".join(process.cmdline()).startswith("ray::Slot"):
                found.append(process)
    return found


def epochs_in(out: Path) -> int:
    """-1 until there is a journal."""
    return (out / journal.NAME).read_bytes().count(b'"event":"epoch"') if (out / journal.NAME).exists() else -1


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=50)
    parser.add_argument("--trials", type=int, default=400)
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()
    chance, tally = random.Random(given.seed), Counter[str]()
    with tempfile.TemporaryDirectory() as scratch:
        out = Path(scratch, "out")
        command = [*TOPRUNG, "run", str(spec(Path(scratch), given.trials, 0.2)), "--out", str(out)]
        written: list[journal.Event] = []
        while tally["drivers killed"] + tally["workers killed"] < given.kills:
            driver = psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
            command = [*TOPRUNG, "resume", str(out)]
            # One kill in five lands while the driver is still starting.
            awaited = 0 if chance.random() < 0.2 else epochs_in(out) + 1
            while driver.poll() is None and epochs_in(out) < awaited:
                time.sleep(0.1)
            time.sleep(chance.uniform(0, 4))
            while chance.random() < 0.5 and (victims := workers(driver)):
                with suppress(psutil.NoSuchProcess):
                    chance.choice(victims).kill()
                    tally["workers killed"] += 1
                time.sleep(chance.uniform(0, 4))
            assert driver.poll() is None, "the sweep ended first; raise --trials"
            family = driver.children(recursive=True)
            driver.kill()
            driver.wait()
            tally["drivers killed"] += 1
            tally["processes left behind"] += sum(map(_lives, psutil.wait_procs(family, 15)[1]))
            events = journal.read(out)
            tally["events lost or changed"] += len(written) - sum(a == b for a, b in zip(written, events, strict=False))
            written = events
        timed(command)
        result, events = analysis.load(out), journal.read(out)
        epochs = [event for event in events if event["event"] == "epoch"]
        losses = {(event["trial"], event["epoch"], event["val_loss"]) for event in epochs}
        again = json.loads(timed([*TOPRUNG, "train", out / "best.yaml", "--out", out / "again", "--json"]).stdout)
        assert result.best
        tally["trials"] = len(result.trials)
        tally["trials failed"] = int((result.trials.state == "failed").sum())
        tally["epochs"] = len(result.epochs)
        tally["rows twice"] = int(result.epochs.duplicated(["trial", "epoch"]).sum())
        tally["epochs repeated"] = len(epochs) - len(result.epochs)
        tally["repeats that differ"] = len(losses) - len(result.epochs)
        tally["best trains again exactly"] = again["best"]["val_accuracy"] == result.best.val_accuracy
    for name, count in tally.items():
        print(f"{name:28}{count}")


def _lives(process: psutil.Process) -> bool:
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


if __name__ == "__main__":
    main()
