"""Ray's own autoscaler, with the provider that starts its nodes on this machine."""

import json

from clusters import Cluster
from ray.autoscaler._private.fake_multi_node.node_provider import FAKE_HEAD_NODE_ID

GPU_NODE = {"CPU": 1, "GPU": 1, "object_store_memory": 100 << 20}
CONFIG = {
    "cluster_name": "test",
    "max_workers": 2,
    "provider": {
        "type": "external",
        "module": "ray.autoscaler._private.fake_multi_node.node_provider.FakeMultiNodeProvider",
        "use_node_id_as_ip": True,
        "disable_node_updaters": True,
        "disable_launch_config_check": True,
        "launch_multiple": True,
        "head_node_id": FAKE_HEAD_NODE_ID,
    },
    "head_node_type": "ray.head.default",
    "available_node_types": {
        "ray.head.default": {"resources": {"CPU": 1}, "node_config": {}, "max_workers": 0},
        "gpu": {"resources": GPU_NODE, "node_config": {}, "min_workers": 0, "max_workers": 2},
    },
    "auth": {},
    "file_mounts": {},
    "cluster_synced_files": [],
    **{f"{step}_commands": [] for step in ("setup", "head_setup", "worker_setup", "worker_start_ray")},
}
HEAD = {
    "RAY_FAKE_CLUSTER": "1",
    "RAY_enable_autoscaler_v2": "1",
    "RAY_NODE_TYPE_NAME": "ray.head.default",
    "RAY_CLOUD_INSTANCE_ID": FAKE_HEAD_NODE_ID,
    "RAY_OVERRIDE_NODE_ID_FOR_TESTING": FAKE_HEAD_NODE_ID,
    "AUTOSCALER_UPDATE_INTERVAL_S": "1",
}
SWEEP = """
import json, time
import ray
from toprung.cluster import autoscaling
from toprung.cluster.connect import connect
from toprung.cluster.slots import Request, Slots
from toprung.trainables.errors import BadInput

with connect("auto"):
    while not autoscaling._last_decision().autoscaler_state_version:
        time.sleep(0.1)
    try:
        refusal = Slots(Request(gpus_per_trial=2)).resources()
    except BadInput as error:
        refusal = str(error)
    slots = Slots(Request(), wanted=50)
    trial = ray.util.placement_group([slots.resources()])
    while slots.count() < 2:
        slots.demand(50)
        time.sleep(0.2)
    print(json.dumps([refusal, slots.resources()]))
"""


def test_a_cluster_grows_from_no_gpu_to_its_limit(tmp_path):
    cluster = Cluster(cpus=1, options=[f"--autoscaling-config={tmp_path / 'cluster.json'}"], env=HEAD)
    provider = CONFIG["provider"] | {"gcs_address": cluster.address}
    (tmp_path / "cluster.json").write_text(json.dumps(CONFIG | {"provider": provider}))
    with cluster:
        done = cluster.python("-c", SWEEP, timeout=150)
    assert done.returncode == 0 and not done.stderr, done.stderr
    # Ray prints notes of its own there, about tasks that no node can run yet.
    refusal, resources = json.loads(next(line for line in done.stdout.splitlines() if line.startswith("[")))
    assert "the cluster has 1 node of 1 CPU" in refusal
    assert resources == {"CPU": 1, "GPU": 1}
