import contextlib
import ipaddress
import json
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
import requests
from clusters import end_tree, running, wait_for

DRIVER = """
import json, os, signal, sys
import ray
from toprung.cluster.connect import connect

def on_signal(*_):
    print(ray.get(home.remote()), flush=True)

home = ray.remote(lambda: os.path.expanduser("~"))
signal.signal(signal.SIGINT, on_signal)
signal.signal(signal.SIGTERM, on_signal)
before = dict(os.environ)
with connect(None, dashboard=sys.argv[1] == "True") as connection:
    with connect(None) as inner:
        pass
    seen = {"home": ray.get(home.remote()), "restored": dict(os.environ) == before, "reused": not inner.embedded}
    print(json.dumps(seen | {"dashboard": connection.dashboard}), flush=True)
    sys.stdin.read()
"""


@contextlib.contextmanager
def driver(env, dashboard):
    # As on a user's machine: nothing but toprung keeps Ray quiet and on loopback.
    env = {name: value for name, value in env.items() if name == "RAY_TMPDIR" or not name.startswith("RAY_")}
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    command = [sys.executable, "-c", DRIVER, str(dashboard)]
    with subprocess.Popen(command, env=env, cwd=env["HOME"], text=True, start_new_session=True, **pipes) as child:
        try:
            seen = json.loads(child.stdout.readline() or pytest.fail(child.stderr.read()))
            yield child, seen, psutil.Process(child.pid).children(recursive=True)
        finally:
            end_tree(child)


def test_embedded_ray_is_private_and_calls_nobody(alone):
    root, env = alone
    (root / "home" / ".ray" / "auth_token").unlink()
    with driver(env, dashboard=True) as (child, seen, family):
        reporter = next(process for process in family if any("dashboard.py" in word for word in process.cmdline()))
        variables = reporter.environ()
        assert variables["HOME"] != env["HOME"]
        assert (Path(variables["HOME"]) / "ray_bootstrap_config.yaml").read_text().strip() == "{}"
        assert variables["RAY_USAGE_STATS_ENABLED"] == "0"
        assert variables["RAY_USAGE_STATS_REPORT_URL"].startswith("http://127.0.0.1:")

        sockets = [link for process in filter(running, family) for link in process.net_connections()]
        hosts = {link.laddr.ip.removeprefix("::ffff:") for link in sockets if link.status == psutil.CONN_LISTEN}
        assert hosts and all(ipaddress.ip_address(host).is_loopback for host in hosts)

        url, file = re.fullmatch(r"(\S+) \(sign in with the token in (.+)\)", seen["dashboard"]).groups()
        token = Path(file).read_text()
        assert Path(file).stat().st_mode & 0o077 == 0
        with requests.Session() as session:
            session.trust_env = False
            assert session.get(f"{url}/api/version").status_code == 401
            assert session.get(f"{url}/api/version", headers={"Authorization": f"Bearer {token}"}).ok

        assert seen["home"] == env["HOME"] and seen["restored"] and seen["reused"]
        assert child.communicate() == ("", "")
        assert child.returncode == 0
        wait_for(lambda: not any(map(running, family)), "Ray to end")


def test_signals_reach_only_the_driver_and_ray_dies_with_it(alone):
    _, env = alone
    with driver(env, dashboard=False) as (child, _, family):
        assert not any(re.search("(monitor|dashboard).py", word) for one in family for word in one.cmdline())
        os.killpg(child.pid, signal.SIGINT)  # as a terminal sends Ctrl-C
        assert child.stdout.readline().strip() == env["HOME"]
        child.terminate()
        assert child.stdout.readline().strip() == env["HOME"]
        child.kill()
        # Left to themselves, Ray's agents take a minute.
        wait_for(lambda: not any(map(running, family)), "Ray to end", patience=45)
