import csv
import json
import subprocess
import sys

import numpy as np
import optuna
import pandas as pd
import pytest
from sklearn import metrics
from synthetic import SPACE, make_sweep, write_sweep, write_training

from toprung.analysis import load
from toprung.analysis.classes import class_report
from toprung.analysis.history import History
from toprung.analysis.result import Result
from toprung.analysis.tables import write_tables
from toprung.sweeps.spec import load_training
from toprung.trainables.errors import BadInput


def written(folder):
    result = load(folder)
    write_tables(result)
    return result, json.loads((folder / "summary.json").read_text())


def test_loading_needs_neither_torch_nor_ray_and_writes_nothing(tmp_path):
    files = {path: path.read_bytes() for path in write_sweep(tmp_path).iterdir()}
    script = """if True:
        import sys, toprung.analysis
        assert not {"numpy", "pandas", "scipy", "optuna"} & set(sys.modules)
        result = toprung.analysis.load(sys.argv[1])
        result.trials, result.epochs, result.best, result.findings, result.summary
        assert not {"torch", "ray"} & set(sys.modules)
    """
    subprocess.run([sys.executable, "-c", script, tmp_path], check=True)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == files


def test_a_folder_without_a_journal_is_bad_input(tmp_path):
    with pytest.raises(BadInput, match=r"journal\.jsonl"):
        load(tmp_path)


def test_a_half_written_line_is_left_for_later(tmp_path):
    before = load(write_sweep(tmp_path, progress=0.5)).epochs
    with (tmp_path / "journal.jsonl").open("a") as journal:
        journal.write('{"event": "epoch", "tri')
    assert load(tmp_path).epochs.equals(before)


@pytest.mark.parametrize("keys", [{}, {"metric": "val_loss", "keep": "best", "compare": None}, {"diverge": True}])
def test_every_moment_of_a_sweep_has_an_answer(tmp_path, keys):
    events = make_sweep(trials=21, failures=1, **keys).events
    for end in (*range(1, 12), *range(12, len(events), 3), len(events)):
        result = Result(tmp_path, History(events[:end]))
        json.dumps(result.summary, allow_nan=False)
        assert result.verdict.headline in result._repr_html_()
        assert (result.best is None) == (result.verdict.kind == "none")
        assert result.verdict.provisional or end > len(events) - 20
    assert not result.verdict.provisional


def test_the_tables_have_their_columns_and_match_the_frames(tmp_path):
    result, _ = written(write_sweep(tmp_path, failures=1))
    trials, epochs = (pd.read_csv(tmp_path / name) for name in ("trials.csv", "epochs.csv"))
    assert list(trials)[:8] == ["trial", "stage", "state", "seed", "epochs", "seconds", "val_accuracy", "val_loss"]
    assert set(list(trials)[8:]) == set(SPACE)
    assert ",".join(epochs) == "trial,epoch,train_loss,train_accuracy,val_loss,val_accuracy,lr,seconds"
    pd.testing.assert_frame_equal(trials, result.trials)
    pd.testing.assert_frame_equal(epochs, result.epochs)
    assert set(trials.state) == {"complete", "pruned", "diverged", "failed"}
    last = epochs.groupby("trial").val_accuracy.last()
    assert trials.set_index("trial").val_accuracy.dropna().equals(last)


def test_the_summary_describes_the_recommended_finalists_first_seed(tmp_path):
    result, summary = written(write_sweep(tmp_path))
    best = summary["best"]
    runs = result.trials.query("stage == 'confirm' and optimizer == @best['config']['optimizer']")
    assert best["config"]["optimizer"] == summary["verdict"]["winners"][0]
    assert (best["trial"], best["val_accuracy"]) == (runs.trial.iloc[0], runs.val_accuracy.iloc[0])
    assert best["confirmed"]["low"] < best["confirmed"]["mean"] == pytest.approx(runs.val_accuracy.mean())
    assert best["test_accuracy"] == result.history.trials[best["trial"]].test["accuracy"]
    assert summary["fingerprint"] == result.history.data.fingerprint
    assert summary["versions"]["torch"] and summary["hardware"]["cpu"]


def test_a_score_on_validation_images_is_not_passed_off_as_a_test_score(tmp_path):
    best = load(write_training(tmp_path, test=0)).best
    assert (best.test_accuracy, best.classes_split, best.confirmed) == (None, "val", None)


def test_keep_best_reports_the_best_epoch(tmp_path):
    result = load(write_training(tmp_path, keep="best", epochs=40))
    assert result.best.val_accuracy == result.trials.val_accuracy[0] == result.epochs.val_accuracy.max()
    assert result.best.epoch < 40


def test_with_nothing_finished_there_is_no_best(tmp_path):
    _, summary = written(write_sweep(tmp_path, diverge=True))
    assert (summary["best"], summary["verdict"]["winners"]) == (None, [])
    assert summary["verdict"]["text"] == "No trial has finished: 56 diverged."
    assert not (tmp_path / "best.yaml").exists()


def test_best_yaml_is_a_training_run_of_the_same_configuration(tmp_path):
    result, _ = written(write_sweep(tmp_path, split_seed=4, keep="best", precision="bf16", threads=3))
    again = load_training(tmp_path / "best.yaml", {}, []).filled(result.history.data)
    assert again["space"].items() >= result.best.config.items()
    assert again["seed"] == result.best.seed
    for key in ("dataset", "split_seed", "epochs", "keep", "precision", "threads"):
        assert again[key] == result.history.spec[key]


def test_users_text_stays_text(tmp_path):
    space = SPACE | {"stage": ["=1+1", "<b>x</b>", "a,\rb"], "@knob": -1}
    result, _ = written(write_sweep(tmp_path, space=space, compare="stage", baseline=None, trials=9))
    with (tmp_path / "trials.csv").open(newline="") as file:
        rows = list(csv.DictReader(file))
    assert {row["model_stage"] for row in rows} == {"'=1+1", "<b>x</b>", "a,\rb"}
    assert {row["'@knob"] for row in rows} == {"-1"}
    assert "=1+1" in set(result.trials.model_stage)
    assert "&lt;b&gt;x" in result._repr_html_()
    assert "<b>" not in result._repr_html_()


def test_class_scores_equal_scikit_learns():
    rng = np.random.default_rng(0)
    true = rng.choice([0, 1, 2, 5], 300)
    predicted = np.where((rng.random(300) < 0.7) & (true != 5), true, rng.choice([0, 1, 2, 3], 300))
    matrix = metrics.confusion_matrix(true, predicted, labels=range(6))
    report = class_report([[*cell, matrix[tuple(cell)]] for cell in np.argwhere(matrix)], list("abcdef"))
    expected = metrics.precision_recall_fscore_support(true, predicted, labels=range(6), zero_division=0)
    assert np.allclose(
        [(one.precision, one.recall, one.f1, one.support) for one in report.classes], np.array(expected).T
    )
    specificity = [metrics.recall_score(true != label, predicted != label) for label in range(6)]
    assert [one.specificity for one in report.classes] == pytest.approx(specificity)
    macro = metrics.precision_recall_fscore_support(true, predicted, average="macro", zero_division=0)
    assert (report.macro.precision, report.macro.recall, report.macro.f1) == pytest.approx(macro[:3])
    assert report.accuracy == pytest.approx(metrics.accuracy_score(true, predicted))
    assert np.allclose(
        report.matrix(normalized=True), metrics.confusion_matrix(true, predicted, labels=range(6), normalize="true")
    )


def test_optunas_storage_and_plots_take_the_study(tmp_path):
    space = SPACE | {"weight_decay": {"adamw": {"low": 1e-4, "high": 0.1, "log": True}, "sgd": 0.0}}
    result = load(write_sweep(tmp_path, space=space, trials=28, metric="val_loss"))
    storage = f"sqlite:///{tmp_path / 'study.db'}"
    result.to_optuna(storage)
    study = optuna.load_study(study_name="optimizers", storage=storage)
    done = result.trials.query("stage == 'search' and state == 'complete'")
    assert len(study.trials) == 28
    assert study.best_trial.user_attrs["trial"] == done.val_loss.idxmin()
    assert study.best_params["lr"] == done.lr[done.val_loss.idxmin()]
    for name in ("optimization_history", "intermediate_values", "slice", "param_importances", "timeline", "edf"):
        assert getattr(optuna.visualization, f"plot_{name}")(study).data
    assert optuna.visualization.plot_parallel_coordinate(study, ["lr", "optimizer"]).data
    with pytest.raises(BadInput, match="already holds"):
        result.to_optuna(storage)
