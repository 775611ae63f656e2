import json
import random
import shutil
from pathlib import Path

import pytest

from toprung.analysis.space import narrow, read_space
from toprung.sweeps.spec import PRESETS, data_spec_of, dump, load_sweep, load_training
from toprung.trainables.errors import BadInput

CLEAN = """\
dataset: fashion_mnist
compare: optimizer
space:
  optimizer: [adam, adamw]
  lr: {low: 0.0001, high: 1.0, log: true}
  batch_norm: true
"""
AS_JSON = {
    "dataset": "fashion_mnist",
    "compare": "optimizer",
    "space": {"optimizer": ["adam", "adamw"], "lr": {"low": 1e-4, "high": 1, "log": True}, "batch_norm": True},
}


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.replace("0.0001", "1e-4"),
        CLEAN.replace("0.0001", '"1E-4"'),
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.encode("utf-16"),
        CLEAN.replace("adam, adamw", "Adam, AdamW"),
        CLEAN.replace("fashion_mnist", "FashionMNIST"),
        CLEAN.replace("fashion_mnist", "fashion-mnist"),
        CLEAN.replace("batch_norm: true", "Batch-Norm: yes"),
        CLEAN.replace("{low: 0.0001, high: 1.0, log: true}", "{adam: &r {low: 1e-4, high: 1, log: on}, AdamW: *r}"),
        CLEAN.replace("log: true", "<<: {log: true, high: 5}"),
        f"---\n{CLEAN}---\n",
        json.dumps(AS_JSON),
        json.dumps(AS_JSON, indent="\t"),
    ],
    ids=range(13),
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(saved, fill, content):
    assert fill(saved(content)) == fill(saved(CLEAN))


def test_defaults(saved, fill):
    spec = fill(saved("dataset: digits"))
    expected = {"name": "sweep", "epochs": 9, "search": "tpe", "pruning": "asha", "seeds": 3, "baseline": None}
    assert spec.items() >= (expected | {"checkpoint_budget": 2_000_000_000, "compare": None}).items()
    assert spec["space"] == fill("optimizers")["space"]
    space = fill(saved("dataset: digits\nspace: {dropout: 0.1}"))["space"]
    assert (space["model"], space["optimizer"], space["batch_size"]) == ("mlp", "adam", 128)
    assert space["lr"]["log"]
    assert "momentum" not in space


@pytest.mark.parametrize(
    ("assignment", "value"),
    [
        ("timeout=30m", 1800),
        ("timeout=1h 30min", 5400),
        ("timeout=2 hours", 7200),
        ("trial_timeout=90", 90),
        ("checkpoint_budget=500MB", 500_000_000),
        ("checkpoint_budget=1GiB", 2**30),
        ("validation=0.2", 0.2),
        ("pruning=off", "none"),
        ("seed=0", 0),
        ("compare=none", None),
        ("name=</b> #1: $x$", "</b> #1: $x$"),
    ],
)
def test_settings_in_everyday_words(fill, assignment, value):
    assert fill("optimizers", assignment)[assignment.partition("=")[0]] == value


def test_text_survives_json_and_the_written_spec(saved, fill):
    for name in ["🌸 café", "1e3", "null", "a: b # c", "2024-01-01"]:
        spec = fill(saved(json.dumps({"dataset": "digits", "name": name})))
        assert fill(saved(dump(spec)))["name"] == name


def test_paths_follow_the_file_and_options_the_working_directory(saved, fill, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    for folder in ("project/007", "007", "home/photos", "root/flowers"):
        Path(folder).mkdir(parents=True)
    file = saved("dataset: 007\ndata_dir: ../cache", "project/sweep.yaml")
    assert (fill(file)["dataset"], fill(file)["data_dir"]) == (str(tmp_path / "project/007"), str(tmp_path / "cache"))
    assert fill(file, dataset="007")["dataset"] == str(tmp_path / "007")
    assert fill(file, dataset="~/photos")["dataset"] == str(tmp_path / "home/photos")
    assert fill(file, dataset="flowers", data_dir=Path("root"))["dataset"] == str(tmp_path / "root/flowers")


def test_a_mapping_changes_its_own_values_and_keeps_the_rest(saved, fill):
    before = fill("optimizers")
    wider = {"low": 1e-3, "high": 3, "log": True}
    for target in ("optimizers", saved(dump(before))):
        after = fill(target, "lr={sgd: {low: 1e-3, high: 3, log: true}}")
        assert after == before | {"space": before["space"] | {"lr": before["space"]["lr"] | {"sgd": wider}}}
    assert fill(saved(CLEAN), "lr={adam: 0.1}")["space"]["lr"] == {"adam": 0.1, "adamw": AS_JSON["space"]["lr"]}


def test_a_parameter_is_absent_where_nothing_takes_it(fill):
    space = read_space(fill("optimizers", "model=[logreg, mlp]", "momentum=[0.5, 0.9]")["space"])
    assert narrow(space["momentum"], {"optimizer": "adam"}) is None
    assert narrow(space["momentum"], {"optimizer": "nesterov"}).values == (0.5, 0.9)
    assert narrow(space["dropout"], {"model": "logreg"}) is None
    assert narrow(space["dropout"], {"model": "mlp"}).high == 0.3


def test_a_written_spec_can_be_narrowed(saved, fill):
    file = saved(dump(fill("optimizers")))
    assert fill(file, "optimizer=sgd")["space"] == fill("optimizers", "optimizer=sgd")["space"]
    assert fill(file, "optimizer=sgd")["baseline"] == fill("optimizers", "optimizer=sgd")["baseline"]
    with pytest.raises(BadInput, match="--set dropout=null"):
        fill(file, model="logreg")
    assert fill(file, "dropout=null", model="logreg")["baseline"]["model"] == "logreg"


def test_a_grid_is_covered_whole(saved, fill):
    grid = "dataset: digits\nsearch: grid\nspace:\n  lr: [0.1, 0.2]\n  dropout: {low: 0, high: 0.3, step: 0.1}\n"
    assert fill(saved(grid))["trials"] == 8
    assert fill(saved(grid), trials=5)["trials"] == 5
    assert fill(saved(grid), trials=50)["trials"] == 8
    uneven = ("optimizer=[sgd, momentum]", "momentum=[0.5, 0.9]")
    assert fill(saved(grid), *uneven)["trials"] == 8 + 16
    assert fill(saved(grid), *uneven, "compare=optimizer")["trials"] == 16 + 16
    assert fill(saved(dump(fill(saved(grid)))), "lr=[0.1, 0.2, 0.3]")["trials"] == 12


def test_a_users_model_travels_with_the_spec(saved, fill, info, tmp_path):
    saved("import blocks\ndef make(num_classes, width, act=None): ...", "src/net.py")
    saved("", "src/blocks.py")
    sweep = load_sweep("optimizers", {"model": "src/net.py:make"}, ["width={low: 8, high: 64}", "act=[null, gelu]"])
    spec = sweep.filled(info())
    assert sweep.code == {"net.py": tmp_path / "src/net.py", "blocks.py": tmp_path / "src/blocks.py"}
    assert spec["space"]["model"] == spec["baseline"]["model"] == "code/net.py:make"
    assert read_space(spec["space"])["width"].integer
    assert spec["baseline"]["width"] == 8
    assert "dropout" not in spec["space"]
    shutil.copytree("src", "run/code")
    assert fill(saved(dump(spec), "run/spec.yaml")) == spec
    with pytest.raises(BadInput, match='did you mean "width"'):
        fill("optimizers", "widht=[1, 2]", model="src/net.py:make")
    with pytest.raises(BadInput, match="write true or false"):
        fill("optimizers", "act=[yes, no]", model="src/net.py:make")


def test_a_model_that_must_be_run_to_be_known_gets_only_what_the_user_wrote(saved, fill):
    saved("from elsewhere import make", "net.py")
    space = fill("optimizers", "width=[1, 2]", model="net.py:make")["space"]
    assert space["width"] == [1, 2]
    assert "dropout" not in space


def test_one_configuration_flat_or_under_space(saved, fill):
    flat = fill(saved("dataset: digits\nseed: 7\nthreads: 2\noptimizer: momentum\nmomentum: 0.9"), load=load_training)
    nested = "dataset: digits\nseed: 7\nthreads: 2\nspace: {optimizer: momentum}"
    assert flat == fill(saved(nested), load=load_training) == fill(saved(dump(flat)), load=load_training)
    assert flat.items() >= {"trials": 1, "seeds": 0, "pruning": "none", "baseline": None, "seed": 7}.items()
    assert flat["space"]["lr"] == 0.01
    assert "momentum" not in fill("sweep.yaml", "optimizer=adam", load=load_training)["space"]


def test_the_image_size_that_was_chosen_is_recorded(info):
    Path("photos").mkdir()
    sweep = load_sweep("optimizers", {"dataset": "photos"}, ["validation=0.2", "split_seed=4"])
    data = data_spec_of(sweep.filled(info(side=64)))
    assert (data.source, data.image_size, data.validation, data.split_seed) == (str(Path.cwd() / "photos"), 64, 0.2, 4)
    assert sweep.data_spec().image_size is None


def test_running_a_written_spec_repeats_the_plan(saved, info):
    sets = [
        "model=[logreg, mlp, resnet18]", "model=resnet18", "model=timm/vit_tiny_patch16_224", "optimizer=muon",
        "optimizer=[nesterov, lion]", "pretrained=[true, false]", "pretrained=true", "batch_norm=[true, false]",
        "lr=3e-4", "lr={mlp: {adam: 0.1}}", "momentum={low: 0.5, high: 0.99}", "freeze=[none, backbone]",
        "augment=[none, crop+flip]", "schedule=[constant, cosine]", "lr_floor=[0.01, 0.1]", "warmup={cosine: 0.1}",
        "batch_size={low: 8, high: 64, log: true}", "weight_decay=auto", "baseline={optimizer: sgd}", "timeout=1m",
    ]  # fmt: skip
    rng, repeated = random.Random(0), 0
    for _ in range(150):
        data = info(rng.choice([140, 50_000]))
        try:
            spec = load_sweep(rng.choice(list(PRESETS)), {}, rng.sample(sets, 3)).filled(data)
        except BadInput:
            continue
        assert json.loads(json.dumps(spec)) == spec
        assert dump(load_sweep(saved(dump(spec))).filled(data)) == dump(spec)
        repeated += 1
    assert repeated > 50
