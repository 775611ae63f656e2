"""A Ray of this process's own: on loopback, behind a token, making no request to anyone."""

import logging
import os
import secrets
import site
import subprocess
import sys
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from unittest import mock

import psutil
import ray
from filelock import FileLock
from ray._private import ray_constants

from toprung.cluster.address import token_file
from toprung.trainables.files import cache_dir, replacing, write

# Trials read their data from files; the store carries only messages and users' callables.
OBJECT_STORE_BYTES = 256 << 20
# The autoscaler, the usage reporter (a dashboard with no pages) and the forwarder of workers' output.
IDLE_SERVICES = {"monitor.py", "dashboard.py", "log_monitor.py"}


@contextmanager
def environment(changes: Mapping[str, str]) -> Iterator[None]:
    """Change the environment for the block, and undo whatever else the block changes in it."""
    before = dict(os.environ)
    os.environ.update(changes)
    try:
        yield
    finally:
        for name in os.environ.keys() - before.keys():
            del os.environ[name]
        os.environ.update(before)


def quiet_environment() -> dict[str, str]:
    """What a Ray head needs in order not to call out.

    Even with usage statistics off, it asks three cloud metadata services where it is, unless its home holds
    `ray_bootstrap_config.yaml`. So Ray's services get a home of toprung's, and its workers return to the user's.
    """
    home = cache_dir().absolute() / "ray-home"
    home.mkdir(parents=True, exist_ok=True, mode=0o700)
    write(home / "ray_bootstrap_config.yaml", "{}\n")
    changes = {
        "HOME": str(home),
        "TOPRUNG_USER_HOME": str(Path.home()),
        "PYTHONUSERBASE": site.getuserbase(),
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_USAGE_STATS_REPORT_URL": "http://127.0.0.1:9/",
    }
    if not os.environ.get("RAY_AUTH_TOKEN"):
        changes["RAY_AUTH_TOKEN_PATH"] = str(token_file() if token_file().is_file() else _own_token(home))
    return changes


def _own_token(home: Path) -> Path:
    """A token for a user who has none. Ray would make one too, but announces it."""
    path = home / "auth_token"
    with FileLock(home / "lock"):
        if not path.exists():
            with replacing(path) as scratch:
                scratch.touch(mode=0o600)
                scratch.write_text(secrets.token_hex(32))
    return path


def _allowed_cores() -> int | None:
    """Ray heeds a container's limit, but not that of `taskset` or SLURM."""
    if sys.platform == "linux" and len(allowed := os.sched_getaffinity(0)) < (os.cpu_count() or 0):
        return len(allowed)
    return None


def _end_idle_services(children: set[psutil.Process]) -> None:
    """ray.init cannot be told to leave these out. They hold 180 MB, and make shutting down take a second."""
    for child in children:
        with suppress(psutil.NoSuchProcess):
            if IDLE_SERVICES.intersection(Path(word).name for word in child.cmdline()[:3]):
                child.kill()
                child.wait()


def _raylets_children(earlier: set[psutil.Process]) -> list[int]:
    with suppress(psutil.NoSuchProcess):
        for service in set(psutil.Process().children()) - earlier:
            if service.name() == "raylet":
                return [child.pid for child in service.children()]
    return []


@contextmanager
def _killed_with_us(earlier: set[psutil.Process]) -> Iterator[None]:
    """After `kill -9`, Ray's agents and any worker that is starting would look for the raylet for a minute.

    So a shell is sent their ids as they change, and ends those of the last line when the pipe closes.
    """
    command, ended = ["sh", "-c", "kill -9 $(tail -n 1) 2>/dev/null"], threading.Event()
    with subprocess.Popen(command, stdin=subprocess.PIPE, bufsize=0, start_new_session=True) as watcher:

        def name_them() -> None:
            assert watcher.stdin
            while not ended.wait(0.2):
                watcher.stdin.write(" ".join(map(str, _raylets_children(earlier))).encode() + b"\n")

        naming = threading.Thread(target=name_them, daemon=True)
        naming.start()
        try:
            yield
        finally:
            ended.set()
            naming.join()
            # Ray's own shutdown ends them.
            watcher.kill()


@contextmanager
def start(*, dashboard: bool) -> Iterator[tuple[str | None, Path]]:
    """Start Ray, and yield the dashboard's address and the token's file. On Linux it dies with this thread."""
    changes = quiet_environment() | {
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
        "RAY_preload_python_modules": "toprung.cluster.home",
    }
    earlier = set(psutil.Process().children())
    # Ray read these switches when it was imported, and ray.init has no argument for them. The first keeps it on
    # loopback; without the second, `uv run` makes it copy the working folder and build an environment there.
    switches = mock.patch.multiple(ray_constants, ENABLE_RAY_CLUSTER=False, RAY_ENABLE_UV_RUN_RUNTIME_ENV=False)
    with _killed_with_us(earlier):
        with environment(changes), switches:
            context = ray.init(
                "local",
                num_cpus=_allowed_cores(),
                include_dashboard=dashboard,
                object_store_memory=OBJECT_STORE_BYTES,
                logging_level=logging.ERROR,
                log_to_driver=False,
            )
            token = token_file()
        if not dashboard:
            _end_idle_services(set(psutil.Process().children()) - earlier)
        yield context.dashboard_url or None, token
