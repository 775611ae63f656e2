import subprocess
import sys

import psutil
from clusters import running, wait_for

PARENT = """
import os, subprocess, sys
from toprung.cluster.orphans import ended_with_us

with ended_with_us() as marks:
    for env in (os.environ | marks, None):
        print(subprocess.Popen(["sleep", "60"], env=env, start_new_session=True).pid, flush=True)
    sys.stdin.read()
"""


def test_only_marked_processes_end_with_a_killed_driver_however_new_they_are():
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", PARENT], **pipes) as parent:
        marked, other = (psutil.Process(int(parent.stdout.readline())) for _ in range(2))
        [watcher] = set(psutil.Process(parent.pid).children()) - {marked, other}
        parent.kill()
    try:
        wait_for(lambda: not running(watcher) and not running(marked), "the marked process to end", patience=30)
        assert running(other)
    finally:
        other.kill()
