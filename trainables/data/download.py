"""Fetching a built-in dataset: once, under a lock, checked, and renamed into place."""

import hashlib
import threading
from concurrent.futures import Future
from pathlib import Path

import requests
from filelock import FileLock

from toprung.trainables.data.builtin import Download
from toprung.trainables.data.progress import progress
from toprung.trainables.files import cache_dir, replacing

ANSWER_WITHIN = 6.0  # seconds
STALL_LIMIT = 60.0


def fetch(download: Download, folder: Path) -> None:
    """Bring the files that `folder` lacks. Raises OSError, with the cause in a few words."""
    cache_dir().mkdir(parents=True, exist_ok=True)
    with FileLock(cache_dir() / "download.lock"):
        for name, checksum in download.checksums.items():
            if not (folder / name).exists():
                try:
                    _fetch_file(download.url + name, checksum, folder / name)
                except requests.HTTPError as error:
                    raise OSError(str(error)) from None
                except requests.RequestException:
                    raise OSError("no connection, or it broke") from None


def _fetch_file(url: str, checksum: str, path: Path) -> None:
    with _open(url) as response:
        response.raise_for_status()
        path.parent.mkdir(parents=True, exist_ok=True)
        digest = hashlib.md5(usedforsecurity=False)
        size = int(response.headers.get("Content-Length", 0)) or None
        with replacing(path, durable=True) as scratch, scratch.open("wb") as file:
            with progress(f"Downloading {url}", size) as advance:
                for block in response.iter_content(1 << 16):
                    file.write(block)
                    digest.update(block)
                    advance(len(block))
            if digest.hexdigest() != checksum:
                raise OSError(f"{path.name} arrived with the wrong checksum")


def _open(url: str) -> requests.Response:
    # A socket's timeout covers neither the name lookup nor the sum over a host's many addresses.
    answer: Future[requests.Response] = Future()

    def ask() -> None:
        try:
            answer.set_result(requests.get(url, stream=True, timeout=STALL_LIMIT))
        except OSError as error:
            answer.set_exception(error)

    threading.Thread(target=ask, daemon=True).start()
    try:
        return answer.result(ANSWER_WITHIN)
    except TimeoutError:
        raise OSError(f"no answer in {ANSWER_WITHIN:g} s") from None
