"""The journal on disk: one JSON event a line, only ever appended to. `docs/folder.md` lists the events."""

import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from toprung.trainables.errors import BadInput
from toprung.trainables.files import sync

FORMAT = 1
NAME = "journal.jsonl"

Event = dict[str, Any]


def _whole(content: bytes) -> bytes:
    """Drop what a crash left unfinished: a line counts once its newline is written."""
    content = content[: content.rfind(b"\n") + 1]
    # A power cut can leave zeros where the last append should be, with the end of that append after them.
    start = content.rfind(b"\n", 0, len(content) - 1) + 1
    return content[:start] if b"\0" in content[start:] else content


def _events(path: Path, content: bytes) -> Iterator[Event]:
    for number, line in enumerate(content.splitlines(), 1):
        try:
            event = json.loads(line)
            kind = event["event"]
        except (ValueError, KeyError, TypeError):
            raise BadInput(f"{path}:{number}: this line is damaged; restore the file from a copy") from None
        if number == 1 and kind != "sweep":
            raise BadInput(f"{path}:1: this is not a toprung journal; name a sweep's folder")
        if number == 1 and event["format"] > FORMAT:
            raise BadInput(
                f"{path}:1: written in format {event['format']} by toprung {event.get('toprung')}, and this "
                f"toprung reads up to format {FORMAT}; upgrade toprung"
            )
        yield event


def read(folder: Path) -> list[Event]:
    """Every whole event. Safe while a driver is writing."""
    path = folder / NAME
    try:
        events = list(_events(path, _whole(path.read_bytes())))
    except OSError as error:
        raise BadInput(f"{path}: {error.strerror}; name a folder that `toprung run` or `train` wrote") from None
    if not events:
        raise BadInput(f"{path}: the sweep stopped before it began; run it again")
    return events


class Writer:
    """Appends events durably. The caller holds the folder's lock."""

    def __init__(self, folder: Path) -> None:
        self._file = (folder / NAME).open("a+b", buffering=0)
        self._file.seek(0)
        self._size = len(_whole(self._file.read()))
        self._file.truncate(self._size)
        sync(folder)

    def append(self, event: Event) -> None:
        line = json.dumps(event, allow_nan=False, separators=(",", ":")).encode() + b"\n"
        try:
            written = 0
            while written < len(line):
                written += self._file.write(line[written:])
            os.fsync(self._file.fileno())
        except OSError:
            # On a full disk, half a line must not run into the next event.
            self._file.truncate(self._size)
            raise
        self._size += len(line)

    def close(self) -> None:
        self._file.close()
