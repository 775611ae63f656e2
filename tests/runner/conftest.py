import subprocess
import sys

import pytest
from clusters import end_tree, private_environment, short_folder


class Shell:
    """A user at a terminal, in an empty folder."""

    def __init__(self, folder, env):
        self.folder, self.env, self.children = folder, env, []

    def start(self, *arguments, before=(), **options):
        command = [*before, sys.executable, *map(str, arguments)]
        log = self.folder.parent / f"{self.folder.name}-{len(self.children)}.log"
        with log.open("w") as stderr:
            options = {"cwd": self.folder, "env": self.env, "start_new_session": True} | options
            child = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=stderr, text=True, **options)
        child.log = log
        self.children.append(child)
        return child

    def spawn(self, *arguments, **options):
        return self.start("-m", "toprung.sweeps.cli", *arguments, **options)

    def finish(self, child, status=0):
        stdout, _ = child.communicate(timeout=400)
        done = subprocess.CompletedProcess(child.args, child.returncode, stdout, child.log.read_text())
        assert done.returncode == status, done.stderr[-4000:]
        return done

    def toprung(self, *arguments, status=0, **options):
        return self.finish(self.spawn(*arguments, **options), status)


@pytest.fixture
def shell(tmp_path):
    with short_folder() as root:
        user = Shell(tmp_path, private_environment(root))
        yield user
        for child in user.children:
            end_tree(child)
