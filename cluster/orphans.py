"""After `kill -9` of a driver, its Ray's agents and any worker that is starting would wait a minute for the raylet."""

import secrets
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import psutil

MARK = "TOPRUNG_RAY"


@contextmanager
def ended_with_us() -> Iterator[dict[str, str]]:
    """Yield variables that mark a process, and its descendants, to be ended if this one dies within the block."""
    mark = secrets.token_hex(16)
    # A shell waits for the pipe to close, since it takes no time to start and no memory to speak of.
    command = ["sh", "-c", 'read line; exec "$@"', "sh", sys.executable, "-P", __file__, mark]
    with subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True) as watcher:
        try:
            # Without the second, a process that Ray gives a title overwrites its environment with it.
            yield {MARK: mark, "SPT_NOENV": "1"}
        finally:
            watcher.kill()


def _end(mark: str) -> None:
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if process.environ().get(MARK) == mark:
                process.kill()


if __name__ == "__main__":
    _end(sys.argv[1])
