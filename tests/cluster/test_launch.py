"""The launch script for bare machines, run for real."""

import json
import os
import shlex
import subprocess
import sys
from pathlib import Path

import psutil
from clusters import RAY_ON_LOOPBACK, end_tree, free_port, wait_for

SCRIPT = Path(__file__).parents[2] / "cluster" / "launch" / "node.sh"
COUNT_CPUS = """
import ray
from toprung.cluster.connect import connect
with connect("auto"):
    print(ray.cluster_resources()["CPU"])
"""


def test_a_head_and_a_worker_form_a_cluster(alone):
    root, env = alone
    shim = root / "ray-shim" / "ray"
    shim.parent.mkdir()
    shim.write_text(f'#!/bin/sh\nexec {shlex.join([sys.executable, "-c", RAY_ON_LOOPBACK])} "$@"\n')
    shim.chmod(0o755)
    home = root / "bare"
    home.mkdir()
    env = {name: value for name, value in env.items() if "USAGE" not in name}
    env |= {"PATH": f"{shim.parent}{os.pathsep}{env['PATH']}", "HOME": str(home), "PYTHONUNBUFFERED": "1"}
    port, nodes = free_port(), []

    refused = subprocess.run([SCRIPT, f"127.0.0.1:{port}"], env=env, capture_output=True, text=True)
    assert refused.returncode == 2 and "copy it from the head" in refused.stderr

    def start(*arguments):
        ports = ["--min-worker-port=0", "--max-worker-port=0", f"--dashboard-agent-listen-port={free_port()}"]
        log = root / f"{len(nodes)}.log"
        with log.open("w") as output:
            command = [SCRIPT, *arguments, *ports, f"--object-store-memory={100 << 20}"]
            nodes.append(subprocess.Popen(command, env=env, stdout=output, stderr=subprocess.STDOUT))
        wait_for(lambda: "--block" in log.read_text() or nodes[-1].poll() is not None, "a node to start")
        assert nodes[-1].poll() is None, log.read_text()
        assert (home / ".ray" / "auth_token").read_text().strip() not in log.read_text()

    try:
        others = ["--include-dashboard=False", f"--ray-client-server-port={free_port()}"]
        start("head", f"--port={port}", "--num-cpus=0", *others)
        assert json.loads((home / "ray_bootstrap_config.yaml").read_text()) == {}
        services = [child.environ() for child in psutil.Process(nodes[0].pid).children()]
        assert {variables["RAY_USAGE_STATS_REPORT_URL"] for variables in services} == {"http://127.0.0.1:9/"}
        start(f"127.0.0.1:{port}", "--num-cpus=1")
        done = subprocess.run([sys.executable, "-c", COUNT_CPUS], env=env, capture_output=True, text=True)
        assert done.stdout == "1.0\n", done.stderr
    finally:
        for node in nodes:
            end_tree(node)
