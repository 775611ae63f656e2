"""A Ray of this process's own: on loopback, behind a token, making no request to anyone."""

import logging
import os
import secrets
import site
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext
from pathlib import Path
from unittest import mock

import ray
from filelock import FileLock
from ray._private import ray_constants
from ray._private.node import Node

from toprung.cluster import orphans
from toprung.cluster.address import token_file
from toprung.trainables.files import cache_dir, replacing, write

# Trials read their data from files; the store carries only messages and users' callables.
OBJECT_STORE_BYTES = 256 << 20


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


@contextmanager
def _without_idle_services() -> Iterator[None]:
    """What only a dashboard needs takes half of Ray's start, and ray.init cannot be told to leave it out."""
    # The autoscaler, the usage reporter (a dashboard with no pages) and the forwarder of workers' output.
    idle = dict.fromkeys(("start_monitor", "start_api_server", "start_log_monitor"), mock.Mock())
    # As in a minimal installation of Ray, the node's agent then runs no web server and exports no metrics.
    minimal = mock.patch("ray._private.utils.get_dashboard_dependency_error", return_value=ImportError())
    with mock.patch.multiple(Node, **idle), minimal:
        yield


@contextmanager
def start(*, dashboard: bool) -> Iterator[tuple[str | None, Path]]:
    """Start Ray, and yield the dashboard's address and the token's file. On Linux it dies with this thread."""
    changes = quiet_environment() | {
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
        "RAY_preload_python_modules": "toprung.cluster.home",
        # Tune's actors have an environment of their own, so they cannot use workers that were started in advance.
        "RAY_enable_worker_prestart": "0",
        "RAY_prestart_worker_first_driver": "0",
    }
    # Ray read these switches when it was imported, and ray.init has no argument for them. The first keeps it on
    # loopback; without the second, `uv run` makes it copy the working folder and build an environment there.
    switches = mock.patch.multiple(ray_constants, ENABLE_RAY_CLUSTER=False, RAY_ENABLE_UV_RUN_RUNTIME_ENV=False)
    with orphans.ended_with_us() as marks:
        with environment(changes | marks), switches, nullcontext() if dashboard else _without_idle_services():
            context = ray.init(
                "local",
                num_cpus=_allowed_cores(),
                include_dashboard=dashboard,
                object_store_memory=OBJECT_STORE_BYTES,
                logging_level=logging.ERROR,
                log_to_driver=False,
            )
            token = token_file()
        yield context.dashboard_url or None, token
