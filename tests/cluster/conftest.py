from pathlib import Path

import pytest
from clusters import Cluster, can_hide, private_environment, short_folder

CHECKOUT = Path(__file__).parents[2]


@pytest.fixture
def alone():
    """A folder, and the environment of a user who has no cluster."""
    with short_folder() as root:
        yield root, private_environment(root)


@pytest.fixture(scope="package")
def cluster():
    """A head with no GPU, and a node with one pretend GPU that can see neither toprung's code nor the head's files."""
    with Cluster(cpus=1, dashboard=True) as cluster:
        cluster.home = cluster.root / "desk"
        hidden = [cluster.home, cluster.root / "cache", cluster.root / "runs"]
        for folder in hidden:
            folder.mkdir(exist_ok=True)
        hidden += [CHECKOUT / package for package in ("analysis", "cluster", "sweeps", "trainables")]
        cluster.hidden = hidden if can_hide() else []
        cluster.worker = cluster.add(cpus=2, gpus=1, gpu_gib=16, hide=cluster.hidden)
        yield cluster
