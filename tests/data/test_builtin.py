import dataclasses
import hashlib
import http.server
import os
import pickle
import socket
import subprocess
import sys
import tarfile
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from data.samples import contents, expected, idx_files, load, noise

from toprung.trainables.data import download
from toprung.trainables.data.builtin import DATASETS, Download
from toprung.trainables.data.cifar import BATCHES
from toprung.trainables.errors import BadInput


def test_digits_are_scikit_learns():
    from sklearn.datasets import load_digits

    digits = load_digits()
    assert contents(load("Digits")) == expected(np.rint(digits.images * 255 / 16).astype(np.uint8), digits.target)


def test_built_ins_import_nothing_heavy():
    script = (
        "import sys; from toprung.trainables.data.prepare import *; prepare(DataSpec('digits'));"
        "print({'torch', 'pandas', 'sklearn', 'requests'} & set(sys.modules))"
    )
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "set()\n"


def test_a_misspelt_name_gets_the_nearest():
    with pytest.raises(BadInput, match='did you mean "fashion_mnist"'):
        load("fashion_mnst")


@pytest.mark.parametrize("packed", [True, False])
@pytest.mark.parametrize("under", ["MNIST/raw", "MNIST", "mnist", ""])
def test_idx_under_the_data_root(tmp_path, under, packed):
    images, labels = idx_files(tmp_path / under, packed)
    prepared = load("mnist", data_dir=tmp_path)
    assert contents(prepared, "train", "val") == expected(images[:50], labels[:50])
    assert contents(prepared, "test") == expected(images[50:], labels[50:])
    assert load(tmp_path / under).info.fingerprint == prepared.info.fingerprint


def test_the_option_comes_before_the_variable_and_that_before_the_system(tmp_path, monkeypatch):
    made = {name: idx_files(tmp_path / name, seed=seed) for seed, name in enumerate(["option", "variable", "system"])}
    monkeypatch.setitem(DATASETS, "mnist", dataclasses.replace(DATASETS["mnist"], system=str(tmp_path / "system")))
    assert contents(load("mnist", data_dir=tmp_path / "absent")) == expected(*made["system"])
    monkeypatch.setenv("TOPRUNG_DATA", str(tmp_path / "variable"))
    assert contents(load("mnist")) == expected(*made["variable"])
    assert contents(load("mnist", data_dir=tmp_path / "option")) == expected(*made["option"])


def test_fashion_files_are_never_taken_for_mnist(tmp_path):
    idx_files(tmp_path, start=DATASETS["fashion_mnist"].first_labels)
    assert load(tmp_path).info.classes[1] == "Trouser"
    with pytest.raises(BadInput, match="mnist is not in"):
        load("mnist", data_dir=tmp_path)


@pytest.mark.parametrize("packed", [True, False])
@pytest.mark.parametrize("damage", [lambda old: old[:-20], lambda old: b"<html>Not found</html>", lambda old: b""])
def test_a_damaged_idx_file_is_named(tmp_path, packed, damage):
    idx_files(tmp_path, packed)
    [path] = tmp_path.glob("train-images*")
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(BadInput, match=f"{path.name}: .*fetch it again"):
        load("mnist", data_dir=tmp_path)


@pytest.fixture
def server(tmp_path, monkeypatch):
    """Serves a small MNIST on loopback, and lists the requests."""
    served = tmp_path / "served"
    data, requests = idx_files(served), []

    class Handler(http.server.SimpleHTTPRequestHandler):
        def log_request(self, *_):
            requests.append(self.path)

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), lambda *given: Handler(*given, directory=served)) as running:
        threading.Thread(target=running.serve_forever, args=[0.01], daemon=True).start()
        checksums = {path.name: hashlib.md5(path.read_bytes()).hexdigest() for path in sorted(served.iterdir())}
        point_at(monkeypatch, running.server_port, checksums)
        yield served, data, requests
        running.shutdown()


def point_at(monkeypatch, port, checksums):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    remote = Download(f"http://127.0.0.1:{port}/", checksums)
    monkeypatch.setitem(DATASETS, "mnist", dataclasses.replace(DATASETS["mnist"], download=remote))


def test_racing_runs_download_once(server):
    _, data, requests = server
    with ThreadPoolExecutor(4) as threads:
        results = list(threads.map(load, ["mnist"] * 4))
    assert all(contents(result) == expected(*data) for result in results)
    assert len(requests) == len(set(requests)) == 4


def test_a_corrupt_download_is_not_kept_and_the_next_run_fetches_only_it(server, tmp_path):
    served, data, requests = server
    root, path = tmp_path / "root", served / "train-labels-idx1-ubyte.gz"
    root.mkdir()
    good = path.read_bytes()
    path.write_bytes(good[:-1])
    with pytest.raises(BadInput, match="wrong checksum"):
        load("mnist", data_dir=root)
    assert {kept.name for kept in (root / "MNIST/raw").iterdir()} == {file.name for file in served.iterdir()} - {
        path.name
    }
    path.write_bytes(good)
    assert contents(load("mnist", data_dir=root)) == expected(*data)
    assert len(requests) == 5


@pytest.mark.parametrize("silent", [False, True])
def test_without_a_network_the_message_says_what_to_put_where(tmp_path, monkeypatch, silent):
    monkeypatch.setattr(download, "ANSWER_WITHIN", 0.3 if silent else 30)
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))
        if silent:
            ours.listen()
        point_at(monkeypatch, ours.getsockname()[1], DATASETS["mnist"].download.checksums)
        with pytest.raises(BadInput, match="no answer" if silent else "no connection") as raised:
            load("mnist", data_dir=tmp_path)
    assert "t10k-labels-idx1-ubyte.gz" in str(raised.value)
    assert str(tmp_path / "MNIST/raw") in str(raised.value)
    assert not list(tmp_path.iterdir())


def python2_batch(rows, labels):
    """A batch as Python 2 pickled the published ones, with byte strings for all text."""

    def text(content):
        return b"T" + len(content).to_bytes(4, "little") + content

    dtype = b"cnumpy\ndtype\n" + text(b"u1") + b"K\x00K\x01\x87R(K\x03" + text(b"|") + b"NNNK\x00K\x00K\x00tb"
    array = b"cnumpy.core.multiarray\n_reconstruct\ncnumpy\nndarray\nK\x00\x85" + text(b"b") + b"\x87R"
    state = b"(K\x01K%cM\x00\x0c\x86" % len(rows) + dtype + b"\x89" + text(rows.tobytes()) + b"tb"
    listed = b"](" + b"".join(b"K%c" % label for label in labels) + b"e"
    return b"\x80\x02}(" + text(b"data") + array + state + text(b"labels") + listed + b"u."


def cifar_files(root, form):
    images, labels = noise(60, 32, 32, 3), np.arange(60) % 10
    folder = root / ("cifar-10-batches-bin" if form == "binary" else "cifar-10-batches-py")
    folder.mkdir(parents=True)
    rows = images.transpose(0, 3, 1, 2).reshape(60, -1)
    for name, x, y in zip(BATCHES, np.split(rows, 6), np.split(labels, 6), strict=True):
        if form == "binary":
            (folder / f"{name}.bin").write_bytes(np.column_stack([y.astype(np.uint8), x]).tobytes())
        elif form == "python2":
            (folder / name).write_bytes(python2_batch(x, y.tolist()))
        else:
            (folder / name).write_bytes(pickle.dumps({"data": x, "labels": y.tolist()}, form))
    return folder, expected(images, [DATASETS["cifar10"].classes[label] for label in labels])


@pytest.mark.parametrize("form", ["binary", "python2", 2, 4, 5])
def test_cifar_in_each_form_by_name_and_by_path(tmp_path, form):
    folder, wanted = cifar_files(tmp_path / "open", form)
    with tarfile.open(tmp_path / "cifar-10-any.tar.gz", "w:gz", compresslevel=1) as archive:
        archive.add(folder, folder.name)
    for prepared in (
        load("CIFAR-10", data_dir=folder.parent),
        load("cifar10", data_dir=tmp_path),
        load(folder),
        load(tmp_path / "cifar-10-any.tar.gz"),
    ):
        assert contents(prepared) == wanted
        assert prepared.info.sizes["test"] == 10


def test_a_cifar_pickle_runs_nothing(tmp_path):
    folder, _ = cifar_files(tmp_path, 4)

    class MakesFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    (folder / "test_batch").write_bytes(pickle.dumps({"data": MakesFolder()}))
    with pytest.raises(BadInput, match=r"test_batch: .*mkdir"):
        load(folder)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("form", ["binary", "python2"])
def test_damaged_cifar_is_named(tmp_path, form):
    folder, _ = cifar_files(tmp_path, form)
    with tarfile.open(tmp_path / "cut.tar.gz", "w:gz", compresslevel=1) as archive:
        archive.add(folder, folder.name)
    [batch] = folder.glob("data_batch_3*")
    for path, source in ((batch, folder), (tmp_path / "cut.tar.gz",) * 2):
        path.write_bytes(path.read_bytes()[:20_000])
        with pytest.raises(BadInput, match=f"{path.name}: truncated"):
            load(source)
    batch.unlink()
    with pytest.raises(BadInput, match="lacks data_batch_3"):
        load(folder)


@pytest.mark.parametrize(("name", "mean"), [("mnist", 0.1307), ("fashion_mnist", 0.2860)])
def test_the_real_mnists(real_data, name, mean):
    info = load(name, data_dir=real_data).info
    assert info.sizes == {"train": 50_000, "val": 10_000, "test": 10_000}
    assert info.mean == pytest.approx([mean], abs=0.001)


def test_the_real_cifar(real_data):
    prepared = load("cifar10", data_dir=real_data)
    assert prepared.info.mean == pytest.approx([0.4914, 0.4822, 0.4465], abs=0.01)
    assert [prepared.info.classes[label] for label in prepared.open("test")[1][:3]] == ["cat", "ship", "ship"]
