import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from sklearn.datasets import load_digits

from toprung import analysis

FOLDER = ["spec.yaml", "journal.jsonl", "trials.csv", "epochs.csv", "summary.json", "best.yaml", "best.safetensors"]
NET = """
import torch
from layers import head

def build(image_size, num_classes, width=32):
    print("chatter")
    model = head(image_size**2, width, num_classes)
    order = torch.randperm(image_size)  # random, and not in the state_dict
    model.register_forward_pre_hook(lambda _, inputs: inputs[0][..., order])
    return model
"""
LAYERS = """
from torch import nn

def head(inputs, width, outputs):
    return nn.Sequential(nn.Flatten(), nn.Linear(inputs, width), nn.ReLU(), nn.Linear(width, outputs))
"""


def imported(done):
    return {line.rpartition("|")[2].strip() for line in done.stderr.splitlines() if line.startswith("import time")}


def write_photos(root, rows):
    digits = load_digits()
    for row in rows:
        (root / f"digit {digits.target[row]}").mkdir(parents=True, exist_ok=True)
        Image.fromarray((digits.images[row] * 15).astype(np.uint8)).save(root / f"digit {digits.target[row]}/{row}.png")


def test_the_preset_script_leaves_the_whole_folder_and_its_best_trains_again_exactly(shell, tmp_path):
    script = Path(__file__).parents[2] / "sweeps" / "optimizers.py"
    done = shell.finish(
        shell.start("-X", "importtime", script, "--dataset", "digits", "--trials", 14, "--seeds", 2, "--json")
    )
    answer, (folder,) = json.loads(done.stdout), (tmp_path / "runs").glob("optimizers-*")
    assert all((folder / name).stat().st_size for name in [*FOLDER, "report.html", "report.md"])
    assert list((folder / "plots").glob("*.png"))
    assert answer["best"]["val_accuracy"] > 0.9 and answer["verdict"]["winners"]
    said = "".join(line for line in done.stderr.splitlines() if not line.startswith("import time"))
    assert not any(noise in said for noise in ("WARNING", "INFO", "Warning", "\x1b"))
    assert "ray.tune" in imported(done) and "torch" not in imported(done)
    assert set(analysis.load(folder).trials.stage) == {"search", "confirm", "baseline"}

    shell.toprung("train", folder / "best.yaml", "--out", "again")
    assert analysis.load(tmp_path / "again").best.val_loss == analysis.load(folder).best.val_loss
    scored = json.loads(shell.toprung("evaluate", folder, "--split", "val", "--json").stdout)
    assert scored["accuracy"] == answer["best"]["val_accuracy"]
    compared = json.loads(shell.toprung("report", folder, "again", "--json").stdout)
    assert Path(compared["report"]).stat().st_size


def test_a_saved_folder_serves_alone_and_runs_its_code_only_when_trusted(shell, tmp_path):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/net.py").write_text(NET)
    (tmp_path / "mine/layers.py").write_text(LAYERS)
    write_photos(tmp_path / "mine/photos", range(1000))
    write_photos(tmp_path / "new", range(1000, 1100))
    options = ["--dataset", "mine/photos", "--model", "mine/net.py:build", "--set", "width=64", "--set", "lr=1e-2"]
    best = json.loads(shell.toprung("train", "fashion-mlp", *options, "--out", "sent", "--json").stdout)["best"]

    next((tmp_path / "mine/photos/digit 3").iterdir()).unlink()
    assert "mine/photos has changed" in shell.toprung("resume", "sent", status=2).stderr
    shutil.rmtree(tmp_path / "mine")
    assert json.loads(shell.toprung("evaluate", "sent", "--json").stdout)["accuracy"] == best["test_accuracy"]
    refused = shell.toprung("predict", "sent", "new", status=2)
    assert "--trust-code" in refused.stderr and "chatter" not in refused.stderr

    answers = json.loads(shell.toprung("predict", "sent", "new", "--trust-code", "--json").stdout)
    right = np.mean([Path(answer["file"]).parent.name == answer["label"] for answer in answers])
    assert len(answers) == 100 and right > 0.85 and all(0.1 <= answer["probability"] <= 1 for answer in answers)
    # Classes are matched by name, so missing ones shift nothing.
    for digit in range(9):
        shutil.rmtree(tmp_path / f"new/digit {digit}")
    scored = json.loads(shell.toprung("evaluate", "sent", "--dataset", "new", "--trust-code", "--json").stdout)
    rest = [Path(a["file"]).parent.name == a["label"] for a in answers if "digit 9" in a["file"]]
    assert scored["accuracy"] == pytest.approx(np.mean(rest))

    (tmp_path / "sent/code/layers.py").write_text(LAYERS + "# edited")
    assert "layers.py has changed" in shell.toprung("resume", "sent", status=2).stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run", "optimizers", "--set", "optimizer=adamm"], 'did you mean "adam"'),
        (["run", "optimizers", "--trials", "0"], "trials"),
        (["run", "optimizers", "--dataset", "digits", "--out", "file/below"], "is a file"),
        (["run", "optimizers", "--dataset", "digits", "--out", "/proc/out"], "/proc/out"),
        (["run", "optimizers", "--dataset", "digits", "--out", "."], "report.md would be overwritten"),
        (["resume", "nowhere"], "holds no sweep"),
        (["evaluate", "nowhere"], "journal.jsonl"),
    ],
)
def test_bad_input_exits_2_without_torch_and_writes_nothing(shell, tmp_path, arguments, message):
    for name in ("file", "report.md"):
        (tmp_path / name).write_text("mine")
    done = shell.finish(shell.start("-X", "importtime", "-m", "toprung.sweeps.cli", *arguments), status=2)
    assert message in done.stderr and "Traceback" not in done.stderr
    assert "typer" in imported(done) and not {"torch", "ray"} & imported(done)
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"file": "mine", "report.md": "mine"}


@pytest.mark.parametrize(
    ("command", "source", "message"),
    [
        (["run", "optimizers"], "def build(num_classes):\n    return 1 / 0\n", 'File "code/net.py", line 2'),
        (["train", "fashion-mlp"], "import no_such_module\ndef build(): ...\n", "no_such_module"),
        (
            ["train", "fashion-mlp", "--set", "widht=3"],
            LAYERS + "build = lambda num_classes, width=8: head(64, width, num_classes)\n",
            'did you mean "width"',
        ),
    ],
)
def test_a_broken_model_is_refused_before_any_trial(shell, tmp_path, command, source, message):
    (tmp_path / "net.py").write_text(source)
    assert message in shell.toprung(*command, "--dataset", "digits", "--model", "net.py:build", status=2).stderr
    assert [path.name for path in tmp_path.iterdir()] == ["net.py"]


def test_help_and_list_load_nothing_heavy(shell):
    for argument, shown in (("--help", "resume"), ("list", "fashion-cnn3")):
        done = shell.finish(shell.start("-X", "importtime", "-m", "toprung.sweeps.cli", argument))
        assert shown in done.stdout and "typer" in imported(done)
        assert not {"torch", "ray", "pandas"} & imported(done)


def test_the_engine_imports_without_ray_optuna_or_pydantic(shell):
    done = shell.finish(shell.start("-X", "importtime", "-c", "import toprung.trainables.probe"))
    assert "torch" in imported(done) and not {"ray", "optuna", "pydantic"} & imported(done)


def test_a_dry_run_gives_the_plan_and_writes_nothing(shell, tmp_path):
    arguments = ["optimizers", "--dataset", "digits", "--max-concurrent", 1, "--dry-run", "--json"]
    plan = json.loads(shell.toprung("run", *arguments).stdout)
    assert (plan["trials"], plan["slots"]) == (56, 1)
    assert 56 + 7 * 8 < plan["epochs"] < (56 + 8 * 3) * 9
    assert 56 * 200_000 < plan["disk_bytes"] < 57 * 650_000
    assert not list(tmp_path.iterdir())


def test_the_logistic_regression_recipe_reaches_its_published_score(shell, real_data):
    done = shell.toprung("train", "mnist-logreg", "--data-dir", real_data, "--set", "threads=1", "--json")
    assert json.loads(done.stdout)["best"]["val_accuracy"] == pytest.approx(0.84, abs=0.015)


def test_fine_tuning_on_photographs(shell, real_data, pretrained):
    options = ["--dataset", real_data / "flowers", "--epochs", 3, "--set", "freeze=backbone", "--set", "lr=3e-3"]
    done = shell.toprung(
        "train", "fashion-resnet18", *options, "--set", "stem=auto", "--set", "batch_size=16", "--json"
    )
    assert json.loads(done.stdout)["best"]["val_accuracy"] > 0.5
