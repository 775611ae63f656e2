import os
import shutil
import subprocess
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from data.samples import class_folders, contents, load, noise, save

from toprung.trainables.data import pool
from toprung.trainables.errors import BadInput


def test_images_are_decoded_once_even_by_racing_runs(tmp_path, capsys):
    class_folders(tmp_path)
    with ThreadPoolExecutor(3) as threads:
        results = [*threads.map(load, [tmp_path] * 3), load(tmp_path, image_size=8)]
    assert all(result == results[0] for result in results)
    out, err = capsys.readouterr()
    assert (out, err.count("Decoding 12 images")) == ("", 1)


def test_each_kind_of_change_is_noticed(tmp_path):
    class_folders(tmp_path)
    path = save(tmp_path / "cat/same size.bmp", noise(8, 8, 3, seed=1))
    seen = [load(tmp_path).info.fingerprint]

    def edit_keeping_size_and_time():
        before = path.stat()
        save(path, noise(8, 8, 3, seed=2))
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))

    for change in (
        edit_keeping_size_and_time,
        lambda: path.rename(tmp_path / "dog" / path.name),
        lambda: (tmp_path / "cat/0.png").unlink(),
        lambda: (tmp_path / "dog").rename(tmp_path / "wolf"),
    ):
        change()
        seen.append(load(tmp_path).info.fingerprint)
    assert len(set(seen)) == 5


def test_a_copy_elsewhere_has_the_same_fingerprint_and_folder(tmp_path):
    class_folders(tmp_path / "here")
    shutil.copytree(tmp_path / "here", tmp_path / "there")
    assert load(tmp_path / "here").folder == load(tmp_path / "there").folder


def test_the_fingerprint_is_the_same_on_every_machine():
    assert load("digits").info.fingerprint == "4bcaf8d633036ebaccc3c5d4a9bfc510"


@pytest.mark.parametrize("pattern", ["*/train_images.npy", "*/test_labels.npy", "*.json"])
def test_a_damaged_cache_is_made_again(tmp_path, cache, pattern):
    wanted = class_folders(tmp_path)
    load(tmp_path)
    for path in (cache / "datasets").glob(pattern):
        path.write_bytes(path.read_bytes()[:-9])
    assert contents(load(tmp_path)) == wanted


def test_a_killed_run_leaves_nothing_in_the_way(tmp_path, cache):
    script = tmp_path / "dies.py"
    script.write_text(
        "import os, signal\nfrom toprung.trainables.data import prepare, store\n"
        "store.sync = lambda _: os.kill(os.getpid(), signal.SIGKILL)\n"
        "prepare.prepare(prepare.DataSpec('digits'))"
    )
    assert subprocess.run([sys.executable, script]).returncode == -9
    assert list(cache.glob("datasets/*.partial/*"))
    assert len(contents(load("digits"))) == 1797
    assert not list(cache.glob("datasets/*.partial"))


def test_a_cache_that_cannot_be_written_is_named(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("TOPRUNG_CACHE", str(tmp_path / "file"))
    with pytest.raises(BadInput, match="TOPRUNG_CACHE"):
        load("digits")


def test_memory_does_not_follow_the_size_of_the_data(tmp_path, monkeypatch):
    monkeypatch.setattr(pool, "CHUNK_VALUES", 100_000)
    images = noise(500, 128, 128, 3)
    np.savez(tmp_path / "big.npz", x=images, y=np.arange(500) % 2)
    load("digits")  # imports are not the data's memory
    tracemalloc.start()
    load(tmp_path / "big.npz")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < images.nbytes / 6


@pytest.mark.parametrize("white", [255, 1])
def test_statistics_are_of_the_training_split_by_channel(tmp_path, white):
    images = noise(40, 5, 5, 3) // np.array([1, 2, 4], np.uint8)
    np.savez(tmp_path / "data.npz", x=images if white == 255 else images / 256, y=np.arange(40) % 3)
    prepared = load(tmp_path / "data.npz")
    images, labels = prepared.open("train")
    assert prepared.info.mean == pytest.approx(images.mean(axis=(0, 1, 2), dtype=float) / white)
    assert prepared.info.std == pytest.approx(images.std(axis=(0, 1, 2), dtype=float) / white)
    assert prepared.info.class_counts == np.bincount(labels).tolist()
