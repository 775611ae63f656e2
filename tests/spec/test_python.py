import json
from datetime import timedelta
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from ray import tune

from toprung.sweeps.spec import Sweep, data_spec_of, dump, load_sweep
from toprung.trainables.errors import BadInput


def make(num_classes, width=8): ...


def images(): ...


@pytest.mark.parametrize(
    ("domain", "plain"),
    [
        (tune.loguniform(1e-4, 1), {"low": 1e-4, "high": 1.0, "log": True}),
        (tune.uniform(0, 1), {"low": 0.0, "high": 1.0}),
        (tune.quniform(0, 1, 0.25), {"low": 0.0, "high": 1.0, "step": 0.25}),
        (tune.randint(1, 5), {"low": 1, "high": 4}),
        (tune.lograndint(1, 65), {"low": 1, "high": 64, "log": True}),
        (tune.qrandint(8, 32, 8), {"low": 8, "high": 32, "step": 8}),
        (tune.choice([1, 2]), [1, 2]),
        (tune.grid_search([1, 2]), [1, 2]),
        (np.array([1, 2]), [1, 2]),
        (range(1, 3), [1, 2]),
        (np.float32(0.5), 0.5),
    ],
)
def test_domains_from_python(info, domain, plain):
    found = Sweep(dataset="digits", model=make, space={"width": domain}).filled(info())["space"]["width"]
    assert json.dumps(found) == json.dumps(plain)


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"space": {"lr": tune.randn()}}, "no bounds"),
        ({"space": {"lr": tune.sample_from(lambda _: 1)}}, "no bounds"),
        ({"space": {"width": [1, 2]}}, 'unknown parameter "width"'),
        ({"epoch": 3}, 'did you mean "epochs"'),
        ({"dataset": (np.zeros((20_000, 2, 2)), np.zeros(20_000))}, "a function that returns the data"),
        ({"dataset": np.zeros((2, 2, 2))}, "a function that returns the data"),
        ({"space": {"batch_size": range(1, 10**12)}}, "10,000 values"),
    ],
)
def test_faults_are_found_on_construction(keys, words):
    with pytest.raises(BadInput, match=words):
        Sweep(**{"dataset": "digits"} | keys)


def test_python_and_a_file_agree(saved, info):
    sweep = Sweep(dataset="digits", timeout=timedelta(minutes=30), pruning=None, space={"optimizer": ("SGD", "adam")})
    file = saved("dataset: digits\ntimeout: 30m\npruning: none\nspace: {optimizer: [sgd, adam]}")
    assert sweep.filled(info()) == load_sweep(file).filled(info())


def test_functions_get_labels_and_must_be_passed_again(saved, info):
    wide = partial(make, width=64)
    sweep = Sweep(dataset=images, space={"model": [make, wide], "lr": {make: 0.1, wide: 0.2}})
    spec = sweep.filled(info())
    assert sweep.functions == {"python:images": images, "python:make": make, "python:make_2": wide}
    assert spec["space"]["lr"] == {"python:make": 0.1, "python:make_2": 0.2}
    assert sweep.data_spec().source is images
    with pytest.raises(BadInput, match="pass it again from Python"):
        data_spec_of(spec)
    with pytest.raises(BadInput, match="pass it again from Python"):
        load_sweep(saved(dump(spec)))


def test_a_path_is_a_folder_even_with_a_built_in_name():
    Path("mnist").mkdir()
    assert Sweep(dataset=Path("mnist")).data_spec().source == str(Path.cwd() / "mnist")
    assert Sweep(dataset="mnist").data_spec().source == "mnist"
