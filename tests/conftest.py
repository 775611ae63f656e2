import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TOPRUNG_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def real_data():
    """A torchvision-style root with MNIST, FashionMNIST, cifar-10-batches-bin and flowers."""
    root = os.environ.get("TOPRUNG_TEST_DATA")
    if not root:
        pytest.skip("set TOPRUNG_TEST_DATA to run the tests on large datasets")
    return Path(root)


@pytest.fixture(scope="session")
def pretrained():
    from huggingface_hub import try_to_load_from_cache

    if not try_to_load_from_cache("timm/resnet18.tv_in1k", "model.safetensors"):
        pytest.skip("run `hf download timm/resnet18.tv_in1k model.safetensors` for the tests with pretrained weights")
