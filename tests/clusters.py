"""Real Ray nodes as child processes, on loopback, behind a token of their own, making no request to anyone.

with Cluster(cpus=2) as cluster:
    cluster.add(cpus=4, gpus=1, gpu_gib=16)
    cluster.toprung("run", "optimizers", "--address", "auto")
"""

import contextlib
import json
import os
import secrets
import shutil
import site
import socket
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import psutil

PATIENCE = 180
# One switch of Ray's both allows a second node and moves it off loopback; these nodes want only the first.
RAY_ON_LOOPBACK = """
from ray._private import ray_constants, services
from ray.scripts.scripts import main
ray_constants.ENABLE_RAY_CLUSTER = True
services.get_node_ip_address = lambda address=None: "127.0.0.1"
main()
"""


def wait_for(condition, what="the condition", patience=PATIENCE):
    deadline = time.monotonic() + patience
    while not (found := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.1)
    return found


def free_port():
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return listener.getsockname()[1]


def running(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def end_tree(child):
    """Kill a child and all that it started, as a power cut would."""
    family = []
    with contextlib.suppress(psutil.NoSuchProcess):
        if child.poll() is None:
            family = [psutil.Process(child.pid), *psutil.Process(child.pid).children(recursive=True)]
    for process in family:
        with contextlib.suppress(psutil.NoSuchProcess):
            process.kill()
    child.wait()


def private_environment(root):
    """An environment in which Ray finds no other cluster, and a head asks no cloud where it is."""
    home = root / "home"
    (home / ".ray").mkdir(parents=True)
    (home / "ray_bootstrap_config.yaml").write_text("{}\n")
    (home / ".ray" / "auth_token").write_text(secrets.token_hex(32))
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("RAY_")}
    return inherited | {
        "HOME": str(home),
        "PYTHONUSERBASE": site.getuserbase(),
        "XDG_CACHE_HOME": os.environ.get("XDG_CACHE_HOME", str(Path.home() / ".cache")),
        "TOPRUNG_CACHE": str(root / "cache"),
        "TOPRUNG_RUNS": str(root / "runs"),
        "RAY_TMPDIR": str(root),
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_USAGE_STATS_REPORT_URL": "http://127.0.0.1:9/",
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
        # Should the code under test get Ray's home wrong, the request still goes nowhere.
        "http_proxy": "http://127.0.0.1:9",
        "https_proxy": "http://127.0.0.1:9",
        "no_proxy": "127.0.0.1,localhost",
    }


@contextlib.contextmanager
def short_folder():
    """Ray puts sockets in its folder, and pytest's paths are too long for them."""
    with tempfile.TemporaryDirectory(prefix="tr", dir="/tmp", ignore_cleanup_errors=True) as folder:
        yield Path(folder)


def can_hide():
    """Whether this machine lets a process have its own view of the file system."""
    command = ["unshare", "--mount", "--map-root-user", "mount", "-t", "tmpfs", "none", "/tmp"]
    return bool(shutil.which("unshare")) and subprocess.run(command, capture_output=True).returncode == 0


@dataclass
class Node:
    name: str
    process: subprocess.Popen
    cache: Path
    log: Path

    def kill(self):
        end_tree(self.process)


class Cluster:
    """A head, and nodes that come and go. `env` is for the processes that use it."""

    def __init__(self, cpus=2, *, dashboard=False, options=(), env=()):
        port, dashboard_port, self.metrics_port = free_port(), free_port(), free_port()
        self.address, self.url = f"127.0.0.1:{port}", f"http://127.0.0.1:{dashboard_port}"
        self._head = cpus, dashboard, port, dashboard_port
        self._options, self._env = options, dict(env)
        self.nodes = []

    def __enter__(self):
        with contextlib.ExitStack() as stack:
            self.root = stack.enter_context(short_folder())
            stack.callback(lambda: [node.kill() for node in reversed(self.nodes)])
            self.env = private_environment(self.root) | self._env
            self.token = (self.root / "home" / ".ray" / "auth_token").read_text()
            cpus, dashboard, port, dashboard_port = self._head
            # A lost node is noticed in three seconds, not twenty.
            health = {"health_check_initial_delay_ms": 0, "health_check_period_ms": 1000}
            self._start(
                "head",
                "--head",
                f"--port={port}",
                f"--num-cpus={cpus}",
                "--num-gpus=0",
                f"--include-dashboard={dashboard}",
                f"--dashboard-port={dashboard_port}",
                f"--ray-client-server-port={free_port()}",
                f"--metrics-export-port={self.metrics_port}",
                f"--system-config={json.dumps(health | {'health_check_failure_threshold': 3})}",
                *self._options,
            )
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_):
        self._stack.close()

    def add(self, cpus, gpus=0, *, gpu_gib=None, hide=()):
        """A node with a cache of its own and pretend GPUs, to which the folders in `hide` look empty."""
        labels = [f"--labels=toprung/gpu-gib={gpu_gib}"] if gpu_gib else []
        options = [f"--address={self.address}", f"--num-cpus={cpus}", f"--num-gpus={gpus}", *labels]
        return self._start(f"node{len(self.nodes)}", *options, hide=hide)

    def _start(self, name, *options, hide=()):
        command = [sys.executable, "-c", RAY_ON_LOOPBACK, "start", "--block", f"--node-name={name}", *options]
        command += [f"--object-store-memory={200 << 20}", "--min-worker-port=0", "--max-worker-port=0"]
        command += [f"--dashboard-agent-listen-port={free_port()}"]
        if hide:
            script = 'while [ "$1" != -- ]; do mount -t tmpfs none "$1" || exit; shift; done; shift; exec "$@"'
            command = ["unshare", "--mount", "--map-root-user", "sh", "-c", script, "-", *hide, "--", *command]
        cache, log = self.root / ("cache" if name == "head" else f"cache-{name}"), self.root / f"{name}.log"
        env = self.env | {"TOPRUNG_CACHE": str(cache), "TEST_NODE": name, "PYTHONUNBUFFERED": "1"}
        # Ray lends out only those GPUs that this variable lists.
        env.pop("CUDA_VISIBLE_DEVICES", None)
        with log.open("w") as output:
            process = subprocess.Popen(command, env=env, cwd=self.root, stdout=output, stderr=subprocess.STDOUT)
        node = Node(name, process, cache, log)
        self.nodes.append(node)
        wait_for(lambda: "--block" in log.read_text() or process.poll() is not None, f"{name} to start")
        assert process.poll() is None, log.read_text()
        return node

    def python(self, *arguments, **options):
        """Run Python to its end, as a user of this cluster."""
        options = {"env": self.env, "cwd": self.root, "timeout": 2 * PATIENCE} | options
        return subprocess.run([sys.executable, *map(str, arguments)], capture_output=True, text=True, **options)

    def toprung(self, *arguments, **options):
        return self.python("-m", "toprung.sweeps.cli", *arguments, **options)
