"""A sweep's folder while a driver holds it: the lock, the journal and the copy of the user's code."""

import json
import os
import shlex
import shutil
import time
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from itertools import count, takewhile
from pathlib import Path

from filelock import FileLock, Timeout

from toprung.analysis import journal
from toprung.analysis.history import History
from toprung.analysis.journal import Event
from toprung.trainables import files
from toprung.trainables.errors import BadInput

LOCK = ".lock"
OURS = (
    *(journal.NAME, "spec.yaml", "trials.csv", "epochs.csv", "summary.json", "best.yaml", "best.safetensors"),
    *("examples.npz", "report.html", "report.md", "plots", "code", "checkpoints", "tensorboard"),
)


def resume_command(path: Path, address: str | None = None) -> str:
    return shlex.join(["toprung", "resume", str(path), *(["--address", address] if address else [])])


def check_free(path: Path) -> None:
    """Refuse, before any work is done, a folder that a new sweep could not or must not write to."""
    if os.path.lexists(path / journal.NAME):
        raise BadInput(f"{path} already holds a sweep; go on with `{resume_command(path)}`, or choose another --out")
    if taken := [name for name in OURS if os.path.lexists(path / name)]:
        raise BadInput(f"{path / taken[0]} would be overwritten; choose another --out")
    nearest = next(parent for parent in (path, *path.parents) if os.path.lexists(parent))
    if not nearest.is_dir():
        raise BadInput(f"{path}: cannot be a folder, since {nearest} is a file; choose another --out")
    if not os.access(nearest, os.W_OK | os.X_OK):
        raise BadInput(f"{path}: no permission to write in {nearest}; choose another --out")


def default_path(name: str) -> Path:
    safe = "".join(letter if letter.isalnum() or letter in "-_" else "_" for letter in name)[:80]
    stem = f"{safe}-{datetime.now():%Y%m%d-%H%M%S}"
    paths = (Path("runs", stem if n == 1 else f"{stem}-{n}").absolute() for n in count(1))
    return next(path for path in paths if not path.exists())


def copy_code(code: Mapping[str, Path], path: Path) -> None:
    for name, source in code.items():
        (path / "code" / name).parent.mkdir(parents=True, exist_ok=True)
        files.write(path / "code" / name, source.read_bytes(), durable=True)


def _lock(path: Path) -> FileLock:
    lock = FileLock(path / LOCK, timeout=0, thread_local=False)
    try:
        lock.acquire()
    except Timeout:
        raise BadInput(f"{path} is in use by another toprung; wait for it to end, or stop it") from None
    return lock


class Folder:
    def __init__(self, path: Path, lock: FileLock, made: list[Path] | None = None) -> None:
        self.path, self._lock, self._made = path, lock, made
        self.history = History(journal.read(path))
        self._writer = journal.Writer(path)
        self._zero = time.monotonic() - self.history.clock

    def reload(self) -> None:
        """Go by what is on disk, which an interrupt can leave an event ahead of what is in memory."""
        self._writer.close()
        self.history, self._writer = History(journal.read(self.path)), journal.Writer(self.path)

    @classmethod
    def create(cls, path: Path, header: Event, code: Mapping[str, Path]) -> "Folder":
        made = list(takewhile(lambda folder: not folder.exists(), (path, *path.parents)))
        try:
            path.mkdir(parents=True, exist_ok=True)
            lock = _lock(path)
        except OSError as error:
            raise BadInput(f"{path}: {error.strerror}; choose another --out") from None
        try:
            check_free(path)
        except BadInput:
            lock.release()
            raise
        try:
            copy_code(code, path)
            first = {"event": "sweep", "format": journal.FORMAT, "created": now(), "clock": 0.0, **header}
            first["code"] = {name: files.sha256(path / "code" / name) for name in code}
            files.write(path / journal.NAME, json.dumps(first, allow_nan=False) + "\n", durable=True)
            return cls(path, lock, made)
        except OSError as error:
            _remove(path, lock, made)
            raise BadInput(f"{path}: {error.strerror}; choose another --out") from None

    @classmethod
    def open(cls, path: Path) -> "Folder":
        if not (path / journal.NAME).is_file():
            raise BadInput(f"{path} holds no sweep; name a folder that `toprung run` or `train` wrote")
        try:
            lock = _lock(path)
            try:
                return cls(path, lock)
            except BaseException:
                lock.release()
                raise
        except OSError as error:
            raise BadInput(f"{path}: {error.strerror}; copy the folder to where it can be written") from None

    def clock(self) -> float:
        return round(time.monotonic() - self._zero, 3)

    def record(self, event: Event) -> None:
        event = {**event, "clock": self.clock()}
        self._writer.append(event)
        self.history.apply(event)

    def check_code(self) -> None:
        for name, digest in self.history.header["code"].items():
            copy = self.path / "code" / name
            if not copy.is_file() or files.sha256(copy) != digest:
                fault = "has changed since the sweep began" if copy.exists() else "is missing"
                raise BadInput(f"{copy} {fault}; restore it, or start a new sweep for the new model")

    def abandon(self) -> None:
        """Leave no trace of a new sweep that turned out to be bad input."""
        if self._made is not None and not self.history.trials:
            _remove(self.path, self._lock, self._made)

    def close(self) -> None:
        self._writer.close()
        self._lock.release()


def _remove(path: Path, lock: FileLock, made: list[Path]) -> None:
    for name in (*OURS, LOCK):
        if (path / name).is_dir():
            shutil.rmtree(path / name)
        else:
            (path / name).unlink(missing_ok=True)
    lock.release()
    for folder in made:
        # Another sweep may have moved in beside this one.
        with suppress(OSError):
            folder.rmdir()


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")
