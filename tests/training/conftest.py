import pytest
import torch

from toprung.trainables.config import Config
from toprung.trainables.data.prepare import prepare
from toprung.trainables.data.types import DataSpec
from toprung.trainables.engine import Engine
from toprung.trainables.models.build import Sources
from toprung.trainables.work import Settings


@pytest.fixture(scope="session")
def digits():
    return prepare(DataSpec("digits"))


@pytest.fixture
def engine(digits):
    def make(epochs=2, precision="fp32", keep="last", seed=0, data=digits, function=None, **values):
        sources = Sources(functions={"python:net": function} if function else {})
        config = Config.of({"model": "python:net"} | values if function else values)
        return Engine(config, seed, Settings(epochs, precision, keep=keep), data, sources, torch.device("cpu"))

    return make
