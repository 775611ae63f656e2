"""What `submit` uploads must read on the head as it did at home."""

import tarfile

import numpy as np
import pytest
from PIL import Image

from toprung.cluster.head import UPLOAD
from toprung.sweeps.cli import parcel
from toprung.sweeps.spec import load_sweep
from toprung.trainables.data.prepare import prepare
from toprung.trainables.errors import BadInput


@pytest.fixture
def desk(tmp_path, monkeypatch):
    desk = tmp_path / "desk"
    (desk / "nets").mkdir(parents=True)
    (desk / "nets" / "net.py").write_text("import blocks\ndef build(in_channels, num_classes, width=1): ...\n")
    (desk / "nets" / "blocks.py").touch()
    (desk / "secret.txt").touch()
    rng = np.random.default_rng(0)
    for index in range(40):
        (desk / "pictures" / "ab"[index % 2]).mkdir(parents=True, exist_ok=True)
        pixels = rng.integers(256, size=(8, 8), dtype=np.uint8)
        Image.fromarray(pixels).save(desk / "pictures" / "ab"[index % 2] / f"{index}.png")
    rows = "".join(f"{'ab'[index % 2]}/{index}.png,{'ab'[index % 2]}\n" for index in range(40))
    (desk / "labels.csv").write_text("filename,label\n" + rows)
    monkeypatch.chdir(desk)
    return desk


def pack(desk, target, options=None, sets=()):
    (desk.parent / "scratch").mkdir()
    return parcel.pack(target, options or {}, sets, desk.parent / "scratch")


def filled(sweep):
    spec = sweep.filled(info := prepare(sweep.data_spec()).info)
    return spec | {"dataset": info.fingerprint, "code": sorted(sweep.code)}


@pytest.mark.parametrize(
    ("text", "options", "sets"),
    [
        ("name: 007\ndataset: pictures\nspace:\n  model: [nets/net.py:build, mlp]\n  lr: [1e-3, 0.1]", {}, []),
        ("dataset: labels.csv\nspace:\n  model: [mlp, DESK/nets/net.py:build]\n"
         "  lr: {mlp: 0.1, DESK/nets/net.py:build: 0.2}", {"epochs": 2}, []),
        (None, {"dataset": "pictures", "model": "nets/net.py:build"}, ["width=[1, 2]", "name=my sweep"]),
        (None, {"trials": 14}, ["dataset=pictures", "model=[mlp, nets/net.py:build]"]),
    ],
)  # fmt: skip
def test_the_head_reads_the_same_sweep(desk, monkeypatch, text, options, sets):
    target = "mine.yaml" if text else "optimizers"
    (desk / "mine.yaml").write_text((text or "").replace("DESK", str(desk)))
    at_home = filled(load_sweep(target, options, sets))
    packed = pack(desk, target, options, sets)
    with tarfile.open(packed.folder / UPLOAD) as tar:
        assert not any("secret" in name for name in tar.getnames())
        tar.extractall(desk.parent / "head", filter="data")
    monkeypatch.chdir(desk.parent / "head")
    desk.rename(desk.with_name("gone"))

    target, *flags = packed.arguments
    pairs = [flag.removeprefix("--").split("=", 1) for flag in flags]
    options = {key: int(value) if value.isdigit() else value for key, value in pairs if key != "set"}
    assert filled(load_sweep(target, options, [value for key, value in pairs if key == "set"])) == at_home
    assert not packed.needs


def test_data_past_the_limit_must_be_on_the_head(desk, monkeypatch):
    monkeypatch.setattr(parcel, "LIMIT", 2000)
    packed = pack(desk, "optimizers", {"dataset": "pictures"})
    assert f"--dataset={desk / 'pictures'}" in packed.arguments
    assert "upload limit" in packed.needs[str(desk / "pictures")]
    assert (packed.folder / UPLOAD).stat().st_size < 2000


def test_a_path_that_is_not_here_is_left_to_the_head(desk):
    (desk / "mine.yaml").write_text("dataset: /elsewhere/photos\n")
    packed = pack(desk, "mine.yaml")
    assert "--dataset=/elsewhere/photos" in packed.arguments
    assert list(packed.needs) == ["/elsewhere/photos"]


def test_a_fault_in_the_spec_is_found_before_any_upload(desk):
    (desk / "mine.yaml").write_text("dataset: /elsewhere/photos\nspace:\n  optimizer: adamm\n")
    with pytest.raises(BadInput, match=r"mine\.yaml:3"):
        pack(desk, "mine.yaml")
