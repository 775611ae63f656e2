import math
import random

import pytest

from toprung.cluster.nodes import Node
from toprung.cluster.sharing import divide
from toprung.cluster.slots import CUDA_CONTEXT, Request, capacity, size
from toprung.trainables.errors import BadInput

GIB = 2**30


def node(cpus, gpus=0, gib=None):
    return Node("id", "name", cpus, gpus, gpu_memory=gib and gib * GIB)


def slots(cluster, request=None, memory=None, wanted=math.inf, obtainable=()):
    bundle = size(request or Request(), cluster, lambda bundle: capacity(obtainable, bundle) > 0, memory, wanted)
    return bundle, capacity(cluster, bundle)


def test_a_cpu_cluster_runs_a_trial_on_each_core():
    assert slots([node(2), node(6)], wanted=50) == ({"CPU": 1}, 8)


def test_few_trials_get_the_spare_cores_but_never_span_nodes():
    assert slots([node(8)], wanted=2) == ({"CPU": 4}, 2)
    assert slots([node(3), node(3)], wanted=1) == ({"CPU": 3}, 2)
    assert slots([node(3), node(3)], wanted=3) == ({"CPU": 1}, 6)


def test_a_head_without_a_gpu_has_no_slot_while_gpus_exist():
    assert slots([node(16), node(8, 2, 16)]) == ({"CPU": 1, "GPU": 1}, 2)
    assert slots([node(16), node(8, 2, 16)], Request(gpus_per_trial=0)) == ({"CPU": 1}, 24)


@pytest.mark.parametrize(
    ("cluster", "memory", "wanted", "count"),
    [
        ([node(32, 2, 16)], GIB // 10, 100, 8),
        ([node(32, 2, 16)], 3.5 * GIB, 100, 6),
        ([node(32, 2, 16)], 10 * GIB, 100, 2),
        ([node(32, 1, 80), node(32, 1, 8)], 2 * GIB, 100, 4),
        ([node(4, 2, 16)], GIB // 10, 100, 4),
        ([node(32, 4, 16)], GIB // 10, 4, 4),
        ([node(32, 2)], GIB // 10, 100, 2),
        ([node(2, 4, 16)], GIB // 10, 100, 4),
        ([node(0, 2, 16)], 10 * GIB, 100, 2),
    ],
    ids=["small", "thirds", "large", "mixed", "few cpus", "few trials", "unknown size", "more gpus", "no cpus"],
)
def test_gpus_are_shared_by_memory(cluster, memory, wanted, count):
    assert slots(cluster, memory=memory, wanted=wanted)[1] == count


def test_every_gpu_is_filled_and_none_overfilled():
    rng = random.Random(0)
    for _ in range(500):
        cluster = [node(rng.randint(1, 40), rng.randint(1, 8), rng.choice([8, 24, 80])) for _ in range(3)]
        memory = rng.randint(1, 6 * GIB)
        bundle, count = slots(cluster, memory=memory)
        sharers = round(1 / bundle["GPU"])
        assert count == sharers * sum(each.gpus for each in cluster)
        assert sharers * (memory + CUDA_CONTEXT) <= min(each.gpu_memory for each in cluster)


def test_a_part_of_a_gpu_does_not_span_two():
    assert slots([node(8, 2)], Request(gpus_per_trial=0.6)) == ({"CPU": 1, "GPU": 0.6}, 2)


@pytest.mark.parametrize("asked", [Request(cpus_per_trial=5), Request(gpus_per_trial=1)])
def test_what_no_node_has_is_refused_with_what_there_is(asked):
    with pytest.raises(BadInput, match="the cluster has 2 nodes of 4 CPU"):
        slots([node(4), node(4)], asked)


def test_what_an_autoscaler_can_add_is_waited_for():
    assert slots([node(2)], obtainable=[node(4, 1)]) == ({"CPU": 1, "GPU": 1}, 0)
    with pytest.raises(BadInput, match="asks for 1 CPU and 2 GPU"):
        slots([node(2)], Request(gpus_per_trial=2), obtainable=[node(4, 1)])


@pytest.mark.parametrize(
    ("option", "value"),
    [("cpus_per_trial", 0), ("cpus_per_trial", math.nan), ("gpus_per_trial", 1.5), ("gpus_per_trial", -1)],
)
def test_a_senseless_request_names_its_option(option, value):
    with pytest.raises(BadInput, match=option.replace("_", "-")):
        Request(**{option: value})


def test_what_one_sweep_cannot_use_goes_to_the_others():
    assert divide([1, 1]) == [0.5, 0.5]
    assert divide([1, 0.1, 1]) == pytest.approx([0.45, 0.1, 0.45])
