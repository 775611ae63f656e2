"""Code and files for nodes that share no file system with the driver."""

import hashlib
import importlib.resources
import shutil
from collections import deque
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import ray
from filelock import FileLock
from ray.exceptions import RayActorError, RayTaskError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from toprung.trainables.files import Files, cache_dir, sync

PACKAGES = ("analysis", "cluster", "sweeps", "trainables")
CHUNK = 16 << 20
CHUNKS_IN_FLIGHT = 3
ATTEMPTS = 4


def stage_code(folder: Path) -> Path:
    """Copy toprung into `folder` as one ordinary package, fit for a runtime environment's `py_modules`."""
    package = folder / "toprung"
    for name in PACKAGES:
        source = str(importlib.resources.files(f"toprung.{name}"))
        shutil.copytree(source, package / name, ignore=shutil.ignore_patterns("__pycache__", ".*"))
    # With this file it is found before any toprung that a node has installed.
    (package / "__init__.py").touch()
    return package


class FileServer(Files):
    """The driver's disk, as an actor on the driver's node."""

    def listing(self, path: Path) -> list[tuple[Path, int, int]]:
        """The files that make up `path`, from its parent, with their sizes and times."""
        files = sorted(file for file in path.rglob("*") if file.is_file()) if path.is_dir() else [path]
        found = [(file, file.stat()) for file in files if "__pycache__" not in file.parts]
        return [(file.relative_to(path.parent), stat.st_size, stat.st_mtime_ns) for file, stat in found]

    def chunk(self, path: Path, offset: int) -> bytes:
        with path.open("rb") as file:
            file.seek(offset)
            return file.read(CHUNK)


@dataclass
class ClusterFiles(Files):
    """The driver's files from any node: directly on the driver's own, through the object store elsewhere."""

    node: str
    _fetched: dict[Path, Path] = field(default_factory=dict, repr=False, compare=False)

    def fetch(self, path: Path) -> Path:
        if self._at_home():
            return path
        if path not in self._fetched or not self._fetched[path].exists():
            self._fetched[path] = self._copy_once(path)
        return self._fetched[path]

    def read(self, path: Path) -> bytes:
        return super().read(path) if self._at_home() else bytes(self._ask("read", path))

    def write(self, path: Path, content: bytes) -> None:
        if self._at_home():
            super().write(path, content)
        else:
            self._ask("write", path, content)

    def _at_home(self) -> bool:
        return ray.get_runtime_context().get_node_id() == self.node

    def _server(self) -> Any:
        # Made by the first worker that needs it, so a sweep on one node has none.
        options: Any = ray.remote(FileServer).options(
            name=f"toprung-files-{ray.get_runtime_context().get_job_id()}",
            get_if_exists=True,
            num_cpus=0,
            max_concurrency=8,
            scheduling_strategy=NodeAffinitySchedulingStrategy(self.node, soft=False),
        )
        return _servers.get(self._key()) or _servers.setdefault(self._key(), options.remote())

    def _key(self) -> tuple[str, str]:
        return self.node, ray.get_runtime_context().get_job_id()

    def _ask(self, method: str, *arguments: object, sent: Any = None) -> Any:
        """The server's answer. It dies with the worker that made it, so a request may be sent again to a new one."""
        for attempt in range(1, ATTEMPTS + 1):
            try:
                return ray.get(sent or getattr(self._server(), method).remote(*arguments))
            except RayTaskError as error:
                raise error.cause from None
            except RayActorError:
                _servers.pop(self._key(), None)
                sent = None
                if attempt == ATTEMPTS:
                    raise

    def _copy_once(self, path: Path) -> Path:
        listing = self._ask("listing", path)
        shipped = cache_dir() / "shipped"
        shipped.mkdir(parents=True, exist_ok=True)
        folder = shipped / hashlib.sha256(repr((path, listing)).encode()).hexdigest()[:20]
        with FileLock(folder.with_suffix(".lock")):
            if not folder.exists():
                scratch = folder.with_suffix(".partial")
                scratch.mkdir(exist_ok=True)
                try:
                    for name, size, _ in listing:
                        self._copy(path.parent / name, size, scratch / name)
                    if not listing:
                        (scratch / path.name).mkdir(exist_ok=True)
                    scratch.rename(folder)
                finally:
                    shutil.rmtree(scratch, ignore_errors=True)
        return folder / path.name

    def _copy(self, source: Path, size: int, target: Path) -> None:
        target.parent.mkdir(parents=True, exist_ok=True)
        offsets = deque(range(0, size, CHUNK))
        asked: deque[tuple[int, Any]] = deque()
        with target.open("wb") as file:
            while offsets or asked:
                while offsets and len(asked) < CHUNKS_IN_FLIGHT:
                    asked.append((offsets[0], self._server().chunk.remote(source, offsets.popleft())))
                offset, sent = asked.popleft()
                file.write(self._ask("chunk", source, offset, sent=sent))
            if file.tell() != size:
                raise OSError(f"{source} changed while it was being copied to another node")
        sync(target)


# Held for the life of the worker: an actor ends when the last handle to it goes.
_servers: dict[tuple[str, str], Any] = {}
