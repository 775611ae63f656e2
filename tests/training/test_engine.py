import copy

import pytest
import safetensors.torch
import timm.optim
import torch
import torch.nn.functional as F
from sklearn.metrics import f1_score
from torch import nn, optim
from torch.utils._python_dispatch import TorchDispatchMode

from toprung.trainables.config import steps_per_epoch
from toprung.trainables.gradients import Autograd, Dense
from toprung.trainables.graph import Tape
from toprung.trainables.optimizers import OPTIMIZERS
from toprung.trainables.schedules import SCHEDULES, factor
from toprung.trainables.updates import RULES

PLAIN = {
    "sgd": optim.SGD,
    "momentum": lambda groups, lr: optim.SGD(groups, lr, momentum=0.9),
    "nesterov": lambda groups, lr: optim.SGD(groups, lr, momentum=0.9, nesterov=True),
    "adagrad": optim.Adagrad,
    "rmsprop": optim.RMSprop,
    "adam": optim.Adam,
    "adamw": optim.AdamW,
    "lion": timm.optim.Lion,
    "muon": timm.optim.Muon,
}


def scheduler_for(name, optimizer, steps, total):
    lr, schedulers = optimizer.defaults["lr"], optim.lr_scheduler
    if name == "one_cycle":
        # torch ends its rise one step early, and its fall at the last step rather than after it.
        shape = {"pct_start": (0.3 * total + 1) / (total + 1), "final_div_factor": 1e30, "cycle_momentum": False}
        return schedulers.OneCycleLR(optimizer, lr, total + 1, **shape)
    return {
        "constant": lambda: schedulers.ConstantLR(optimizer, 1.0),
        "step": lambda: schedulers.StepLR(optimizer, 3 * steps, 0.5),
        "cosine": lambda: schedulers.CosineAnnealingLR(optimizer, total),
        "linear": lambda: schedulers.LinearLR(optimizer, 1.0, 0.0, total),
        "exponential": lambda: schedulers.ExponentialLR(optimizer, 0.01 ** (1 / total)),
    }[name]()


def plain_loop(fast, data, make_optimizer, class_weights=None):
    """Train a copy of the engine's model on the engine's batches, with nothing of the engine's but dropout masks."""
    config, model = fast.config, copy.deepcopy(fast.model).to(memory_format=torch.contiguous_format).train()
    images, labels = map(torch.from_numpy, data.open("train"))
    images = (images.permute(0, 3, 1, 2) / 255 - data.info.mean[0]) / data.info.std[0]
    groups = [
        {"params": [p for p in model.parameters() if p.ndim > 1], "weight_decay": config.weight_decay},
        {"params": [p for p in model.parameters() if p.ndim == 1], "weight_decay": 0},
    ]
    optimizer = make_optimizer(groups, lr=config.peak_lr)
    steps, epochs = steps_per_epoch(len(labels), config.batch_size), fast.settings.epochs
    scheduler = scheduler_for(config.schedule, optimizer, steps, steps * epochs)
    for fast.epoch in range(epochs):
        for rows in fast.plan().rows.split(config.batch_size):
            optimizer.zero_grad()
            logits = model(images[rows])
            F.cross_entropy(logits, labels[rows], class_weights, label_smoothing=config.label_smoothing).backward()
            optimizer.step()
            scheduler.step()
    fast.epoch = 0
    return model


def flat(model):
    return torch.cat([weight.detach().flatten() for weight in model.parameters()])


def assert_trains_like(fast, plain, tolerance):
    start = flat(fast.model)
    for _ in range(fast.settings.epochs):
        fast.run_epoch()
    assert (flat(fast.model) - flat(plain)).norm() < tolerance * (flat(plain) - start).norm()


@pytest.mark.parametrize("schedule", SCHEDULES)
@pytest.mark.parametrize("optimizer", OPTIMIZERS)
def test_weights_match_a_plain_loop(engine, digits, optimizer, schedule):
    fast = engine(4, optimizer=optimizer, schedule=schedule, batch_size=256, dropout=0.2, weight_decay=0.01)
    # Lion takes signs, Muon rounds to bf16, and the first adaptive steps are signs too: each magnifies rounding.
    tolerance = {"lion": 0.02, "muon": 0.05, "rmsprop": 0.01, "adagrad": 0.01}.get(optimizer, 0.002)
    assert_trains_like(fast, plain_loop(fast, digits, PLAIN[optimizer]), tolerance)


@pytest.mark.parametrize(
    ("values", "path"),
    [
        ({"model": "logreg", "label_smoothing": 0.2}, Dense),
        ({"model": "mlp", "label_smoothing": 0.1, "dropout": 0.5}, Dense),
        ({"model": "mlp", "batch_norm": True, "label_smoothing": 0.1}, Autograd),
        ({"model": "small_cnn"}, Autograd),
        ({"model": "cnn3", "dropout": 0.0}, Autograd),
    ],
)
@pytest.mark.parametrize(("precision", "tolerance"), [("fp32", 0.01), ("bf16", 0.15)])
def test_each_fast_path_matches_a_plain_loop(engine, digits, values, path, precision, tolerance):
    fast = engine(1, precision, optimizer="momentum", batch_size=256, **values)
    assert isinstance(fast.gradient, path)
    assert_trains_like(fast, plain_loop(fast, digits, PLAIN["momentum"]), tolerance)


def test_rmsprop_with_momentum(engine, digits):
    fast = engine(optimizer="rmsprop", momentum=0.5, lr=1e-4, batch_size=256)
    assert_trains_like(fast, plain_loop(fast, digits, lambda groups, lr: optim.RMSprop(groups, lr, momentum=0.5)), 0.01)


def test_balanced_class_weights(engine, digits):
    from dataclasses import replace

    counts = torch.arange(1, 11) * 10
    uneven = replace(digits, info=replace(digits.info, class_counts=counts.tolist()))
    fast = engine(optimizer="sgd", batch_size=256, class_weight="balanced", data=uneven)
    assert_trains_like(fast, plain_loop(fast, digits, optim.SGD, 1 / counts), 0.002)


@pytest.mark.parametrize("optimizer", OPTIMIZERS)
@pytest.mark.parametrize(
    "values",
    [
        {"model": "mlp", "dropout": 0.3, "precision": "bf16", "batch_size": 512},
        {"model": "cnn3", "augment": "flip+crop+rotate", "keep": "best", "warmup": 0.5, "batch_size": 256},
    ],
)
def test_a_continued_trial_equals_an_uninterrupted_one(engine, optimizer, values):
    def make():
        return engine(3, optimizer=optimizer, schedule="cosine", weight_decay=0.01, **values)

    whole, first = make(), make()
    rows = [whole.run_epoch() for _ in range(3)]
    first.run_epoch()
    second = make()
    second.restore(safetensors.torch.load(safetensors.torch.save(first.state())), 1)
    assert [second.run_epoch() | {"seconds": 0} for _ in range(2)] == [row | {"seconds": 0} for row in rows[1:]]
    torch.testing.assert_close(second.state(), whole.state(), rtol=0, atol=0)


def test_keep_best_keeps_the_weights_of_the_best_epoch(engine):
    fast = engine(3, keep="best")
    scores = [fast.run_epoch()["val_accuracy"] for _ in range(2)]
    fast.model[-1].weight.data.neg_()
    scores.append(fast.run_epoch()["val_accuracy"])
    fast.classifier.load(fast.state())
    assert fast.classifier.score(fast.val.images, fast.val.labels).accuracy == max(scores) > scores[-1]


def test_seeds_differ_and_zero_is_one_of_them(engine):
    losses = [engine(seed=seed).run_epoch()["train_loss"] for seed in (0, 0, 1)]
    assert losses[0] == losses[1] != losses[2]


def test_a_loss_that_is_not_finite_is_null(engine):
    assert engine(optimizer="sgd", lr=1e9).run_epoch()["train_loss"] is None


def test_a_last_batch_of_one_joins_the_one_before(engine, digits):
    size = digits.info.sizes["train"]
    fast = engine(batch_norm=True, batch_size=size - 1)
    assert fast.plan().sizes == [size]
    assert fast.run_epoch()["train_loss"] > 0


def test_scores_match_scikit_learn_and_validation_is_never_augmented(engine, digits):
    fast = engine(augment="flip+crop+rotate", dropout=0.5)
    row = fast.run_epoch()
    images, labels = map(torch.from_numpy, digits.open("val"))
    logits = fast.model.eval()((images / 255 - digits.info.mean[0]) / digits.info.std[0])
    assert row["val_loss"] == pytest.approx(F.cross_entropy(logits, labels).item(), rel=1e-5)
    assert row["val_accuracy"] == pytest.approx((logits.argmax(1) == labels).double().mean().item())
    assert row["val_macro_f1"] == pytest.approx(f1_score(labels, logits.argmax(1), average="macro"))


def test_warm_up_climbs_to_the_peak_and_the_floor_holds():
    shares = [factor("cosine", step, 10, 10, warmup=0.1, floor=0.01) for step in range(101)]
    assert shares[:11] == pytest.approx([*(step / 10 for step in range(1, 11)), 1])
    assert shares[-1] == pytest.approx(0.01)


@pytest.mark.parametrize("optimizer", ["momentum", "adagrad", "adamw"])
def test_the_step_that_a_cuda_graph_captures_trains_as_the_loop_does(engine, optimizer):
    values = {"model": "small_cnn", "optimizer": optimizer, "schedule": "one_cycle", "augment": "flip+crop"}
    looped, taped = engine(**values), engine(**values)
    totals = looped.fit(looped.plan(), 5)
    plan = taped.plan()
    tape = Tape(taped, plan)
    tape.rewind(plan)
    taped.model.train()
    with torch.no_grad():
        for _ in range(5):
            tape()
    torch.testing.assert_close(tape.totals, totals, rtol=1e-4, atol=0)


class Operations(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.seen = []

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        self.seen.append(func)
        return func(*args, **kwargs or {})


@pytest.mark.parametrize("optimizer", [name for name, kind in OPTIMIZERS.items() if kind.rule in RULES])
@pytest.mark.parametrize("model", ["mlp", "cnn3"])
def test_the_captured_step_reads_no_value_back_and_takes_none_from_the_host(engine, optimizer, model):
    """A graph can hold neither."""
    values = {"augment": "flip+crop+rotate", "class_weight": "balanced", "label_smoothing": 0.1, "dropout": 0.0}
    taped = engine(model=model, optimizer=optimizer, weight_decay=0.01, **values)
    tape = Tape(taped, taped.plan())
    with torch.no_grad(), Operations() as operations:
        tape()
    unfit = {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape}
    assert len(operations.seen) > 50
    assert not [op for op in operations.seen if unfit & set(op.tags) or op is torch.ops.aten.lift_fresh.default]


def test_a_model_with_unused_and_shared_weights_trains(engine):
    class Net(nn.Module):
        def __init__(self, num_classes):
            super().__init__()
            self.spare, self.conv, self.out = nn.Linear(3, 3), nn.Conv2d(1, 4, 3), nn.Linear(4 * 36, num_classes)
            self.alias = self.out

        def forward(self, x):
            return self.out(self.conv(x).relu().view(len(x), -1))

    fast = engine(3, function=Net, lr=0.01)
    assert [fast.run_epoch() for _ in range(3)][-1]["val_accuracy"] > 0.85
    assert safetensors.torch.save(fast.state())


def test_a_hook_rules_out_the_hand_written_backward_pass(engine):
    def net():
        model = nn.Sequential(nn.Flatten(), nn.Linear(64, 10))
        model[1].weight.register_hook(torch.zeros_like)
        return model

    fast = engine(function=net)
    before = fast.model[1].weight.clone()
    fast.run_epoch()
    assert torch.equal(fast.model[1].weight, before)
