import itertools
from pathlib import Path

import pytest

from toprung.sweeps.spec import PRESETS, RECIPES, Preset, load_sweep, load_training
from toprung.trainables.data.builtin import DATASETS
from toprung.trainables.errors import BadInput
from toprung.trainables.models import MODELS
from toprung.trainables.optimizers import OPTIMIZERS


def test_optimizers_compares_seven_each_in_its_own_range(fill):
    spec = fill("optimizers")
    assert (spec["dataset"], spec["compare"], spec["trials"], spec["epochs"]) == ("fashion_mnist", "optimizer", 56, 9)
    ranges = {name: (case["low"], case["high"]) for name, case in spec["space"]["lr"].items()}
    assert ranges == {name: entry.lr_range for name, entry in OPTIMIZERS.items() if name not in ("lion", "muon")}
    assert spec["baseline"] == fill("fashion-mlp", load=load_training)["space"]


@pytest.mark.parametrize(
    ("preset", "factor"), [("learning_rates", "lr"), ("batch_sizes", "batch_size"), ("schedules", "schedule")]
)
@pytest.mark.parametrize("recipe", ["fashion-mlp", "fashion-cnn3", "fashion-resnet18"])
def test_a_controlled_experiment_is_the_recipe_but_for_one_factor(fill, preset, factor, recipe):
    spec, trained = fill(preset, model=RECIPES[recipe].model), fill(recipe, load=load_training)
    assert (spec["compare"], spec["pruning"], spec["trials"]) == (factor, "none", len(spec["space"][factor]))
    assert spec["space"] | {factor: None} == trained["space"] | {factor: None}
    assert (spec["baseline"], spec["epochs"]) == (trained["space"], trained["epochs"])


def test_every_preset_and_recipe_takes_every_model_and_dataset(fill):
    models = [*MODELS, "timm/convnext_atto"]
    for name, model, dataset in itertools.product([*PRESETS, *RECIPES], models, DATASETS):
        spec = fill(name, load=load_training if name in RECIPES else load_sweep, model=model, dataset=dataset)
        assert (spec["space"]["model"], spec["dataset"]) == (model, dataset)
        knobs = set(MODELS[model].knobs) if model in MODELS else {"dropout", "pretrained"}
        for config in filter(None, [spec["space"], spec["baseline"]]):
            assert set(config) & {"dropout", "batch_norm", "pretrained", "stem"} == knobs


def test_a_recipe_leaves_behind_what_suits_only_its_own_dataset(fill, info):
    own = fill("fashion-small-cnn", load=load_training, dataset="FashionMNIST")
    assert (own["validation"], own["split"], own["space"]["augment"]) == (5000, "last", "flip+crop")
    other = load_training("fashion-small-cnn", {"dataset": "digits"}).filled(info(1200))
    assert (other["validation"], other["split"], other["space"]["augment"]) == (None, "random", "none")
    assert other["space"]["batch_size"] == 32
    assert load_training("cifar10-resnet50").filled(info(1200))["space"]["batch_size"] == 256


def test_fixing_the_compared_factor_drops_the_comparison(fill):
    spec = fill("optimizers", "optimizer=Adam", "lr=1e-3")
    assert (spec["compare"], spec["space"]["optimizer"], spec["space"]["lr"]) == (None, "adam", 1e-3)
    assert "momentum" not in spec["space"]
    one = fill("learning_rates", "lr=1e-3")
    assert (one["compare"], one["trials"]) == (None, 1)
    ranged = fill("learning_rates", "lr={low: 1e-4, high: 1, log: true}")
    assert (ranged["compare"], ranged["search"], ranged["trials"]) == (None, "tpe", 24)


def test_a_preset_says_when_its_subject_does_not_apply():
    assert "batch_norm is not compared" in load_sweep("regularization", {"model": "logreg"}).notes[0]
    assert not load_sweep("optimizers", {"model": "logreg"}).notes
    only = Preset("dropouts", "dropout alone", space={"dropout": [0, 0.5]})
    with pytest.raises(BadInput, match="--model: dropouts sweeps only dropout, which logreg does not take"):
        load_sweep(only, {"model": "logreg"})


def test_fine_tuning_photographs_needs_no_other_option(info):
    Path("flowers").mkdir()
    options = {"dataset": "flowers", "model": "resnet18", "trials": 14, "epochs": 3}
    tuned, scratch = (load_sweep("optimizers", options, sets) for sets in (["pretrained=true"], []))
    assert (tuned.data_spec().size_limit, scratch.data_spec().size_limit) == (128, 64)
    tuned, scratch = tuned.filled(info(140, 128)), scratch.filled(info(140, 64))
    assert (tuned["space"]["batch_size"], tuned["baseline"]["batch_size"]) == ([8, 16, 32], 16)
    assert tuned["space"]["lr"]["adam"]["high"] == pytest.approx(scratch["space"]["lr"]["adam"]["high"] / 10)
    assert (tuned["baseline"]["pretrained"], tuned["baseline"]["lr"]) == (True, 3e-4)
    assert (scratch["baseline"]["pretrained"], scratch["baseline"]["lr"]) == (False, 1e-3)


@pytest.mark.parametrize(
    ("train", "side", "sizes"),
    [(1200, 8, [16, 32, 64]), (50_000, 28, [64, 128, 256, 512]), (100_000, 128, [16, 32, 64])],
)
def test_batch_sizes_follow_the_data(info, train, side, sizes):
    assert load_sweep("optimizers").filled(info(train, side))["space"]["batch_size"] == sizes


def test_architectures_fine_tunes_only_the_model_that_can(fill):
    space = fill("architectures", "pretrained=true")["space"]
    assert space["pretrained"] == {"resnet18": True}
    assert space["lr"]["resnet18"]["high"] < space["lr"]["small_cnn"]["high"]


def test_the_baseline_follows_what_the_user_fixed(fill):
    baseline = fill("schedules", "optimizer=sgd", "class_weight=balanced")["baseline"]
    assert (baseline["optimizer"], baseline["class_weight"]) == ("sgd", "balanced")
    assert baseline["lr"] == OPTIMIZERS["sgd"].lr
    assert fill("schedules", "baseline={optimizer: lion, lr: 2e-4}")["baseline"]["lr"] == 2e-4
    assert fill("schedules", "baseline=none")["baseline"] is None
