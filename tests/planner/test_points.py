import math
from collections import Counter

import pytest
from planner.world import SPACE

from toprung.analysis.space import Range, read_space
from toprung.sweeps.planner.points import every, share_of, size, value_at


def test_a_conditional_space_is_counted_as_it_is_listed():
    space = read_space({
        "optimizer": ["sgd", "momentum", "adam"],
        "momentum": {"momentum": [0.5, 0.9]},
        "lr": {"sgd": [0.1, 0.1], "momentum": 0.01, "adam": {"low": 0.1, "high": 0.3, "step": 0.1}},
        "batch_size": {"low": 8, "high": 9},
    })  # fmt: skip
    configs = list(every(space))
    assert size(space) == len(configs) == (1 + 2 + 3) * 2
    assert {config["lr"] for config in configs if config["optimizer"] == "adam"} == {0.1, 0.2, 0.3}
    assert all(("momentum" in config) == (config["optimizer"] == "momentum") for config in configs)
    assert size(read_space(SPACE)) == math.inf


@pytest.mark.parametrize(
    "domain",
    [
        Range(1e-4, 1, log=True),
        Range(0, 0.5),
        Range(0.3, 0.3),
        Range(0, 0.5, step=0.2),
        Range(1, 512, log=True, integer=True),
        Range(16, 100, step=16, integer=True),
    ],
)
def test_values_stay_in_range_and_map_back(domain):
    for share in (index / 50 for index in range(51)):
        value = value_at(domain, share)
        assert domain.low <= value <= domain.high
        assert isinstance(value, int) == domain.integer
        assert value_at(domain, share_of(domain, value)) == pytest.approx(value)


def test_the_ends_of_a_stepped_range_are_as_likely_as_its_middle():
    counts = Counter(value_at(Range(1, 4, integer=True), (index + 0.5) / 400) for index in range(400))
    assert counts == {1: 100, 2: 100, 3: 100, 4: 100}
