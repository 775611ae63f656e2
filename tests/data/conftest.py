import dataclasses

import pytest

from toprung.trainables.data.builtin import DATASETS


@pytest.fixture(autouse=True)
def cache(tmp_path_factory, monkeypatch):
    """An empty cache for each test, and no data but the test's own."""
    folder = tmp_path_factory.mktemp("cache")
    monkeypatch.setenv("TOPRUNG_CACHE", str(folder))
    monkeypatch.delenv("TOPRUNG_DATA", raising=False)
    for name, entry in DATASETS.items():
        if entry.download:  # a mistake must fail here, without reaching any host
            download = entry.download._replace(url="no-network:")
            monkeypatch.setitem(DATASETS, name, dataclasses.replace(entry, download=download, system=None))
    return folder
