from pathlib import Path

import pytest

from toprung.sweeps.spec import load_sweep
from toprung.trainables.data.types import DataInfo


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("TOPRUNG_DATA", raising=False)


@pytest.fixture
def info():
    def make(train=50_000, side=28):
        sizes = {"train": train, "val": 100, "test": 100}
        return DataInfo("data", ["a", "b"], 1, side, side, "uint8", [0.5], [0.2], sizes, [1, 1], "print", [])

    return make


@pytest.fixture
def saved():
    def save(content, name="sweep.yaml"):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
        return name

    return save


@pytest.fixture
def fill(info):
    def filled(target, *sets, load=load_sweep, **options):
        return load(target, options, sets).filled(info())

    return filled
