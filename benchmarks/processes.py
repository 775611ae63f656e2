"""Time a command as a whole, with the peak memory of all its processes."""

import os
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

import psutil

TOPRUNG = (sys.executable, "-m", "toprung.sweeps.cli")


@dataclass(frozen=True)
class Timed:
    seconds: float
    megabytes: float  # proportional set size, so that shared pages count once
    stdout: str


def _memory(root: psutil.Process) -> int:
    total = 0
    with suppress(psutil.Error):
        for process in [root, *root.children(recursive=True)]:
            with suppress(psutil.Error):
                total += process.memory_full_info().pss
    return total


def timed(command: Sequence[object], environment: Mapping[str, str] | None = None) -> Timed:
    peak, ended = 0, threading.Event()

    def watch(root: psutil.Process) -> None:
        nonlocal peak
        while not ended.wait(2):
            peak = max(peak, _memory(root))

    with tempfile.TemporaryFile("w+") as stdout, tempfile.TemporaryFile("w+") as stderr:
        began = time.perf_counter()
        child = subprocess.Popen(
            map(str, command), stdout=stdout, stderr=stderr, env={**os.environ, **(environment or {})}
        )
        threading.Thread(target=watch, args=(psutil.Process(child.pid),), daemon=True).start()
        status = child.wait()
        seconds = time.perf_counter() - began
        ended.set()
        stdout.seek(0)
        stderr.seek(0)
        if status:
            sys.exit(f"{command} exited with {status}:\n{stderr.read()[-3000:]}")
        return Timed(seconds, peak / 1e6, stdout.read())
