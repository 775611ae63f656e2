import pytest
import torch
from torch import nn

from toprung.trainables.average import Average


def test_the_mean_is_of_the_last_steps_and_leaves_other_buffers_alone():
    model = nn.BatchNorm1d(1)
    model.twin = model.weight
    model.register_buffer("mask", torch.tensor(-torch.inf))
    average = Average(model, steps=40)
    for step in range(1, 41):
        model.weight.data.fill_(step)
        model.running_var.fill_(2 * step)
        average()
    state = average.state()
    assert (state["weight"].item(), state["running_var"].item()) == pytest.approx((32.5, 65))  # steps 25 to 40
    assert state["mask"] == -torch.inf
    assert (model.weight.item(), model.running_var.item()) == (40, 80)


class Odd(nn.Sequential):
    """Shared storage, a layer under two names, buffers that change or have no mean, and a weight that thaws."""

    def __init__(self):
        super().__init__(nn.Flatten(), nn.Linear(64, 64), nn.ReLU(), nn.Linear(64, 64), nn.ReLU(), nn.Linear(64, 10))
        self[3].weight.data = self[1].weight.data
        self.insert(4, self[3])
        self.register_buffer("calls", torch.zeros(()))
        self.register_buffer("running_mean", torch.zeros((), dtype=torch.long))
        self.register_buffer("running_var", torch.ones(1).expand(3))

    def train(self, mode=True):
        self[1].bias.requires_grad_(mode)
        return super().train(mode)

    def forward(self, x):
        self.calls += 1
        return super().forward(x + self.calls.item() / 1000)


def scripted():
    return torch.jit.script(nn.Sequential(nn.Flatten(), nn.Linear(64, 10)))


@pytest.mark.filterwarnings("ignore:.*torch.jit")
def test_a_scripted_model_trains_without_the_estimate(engine):
    assert "annealed" not in engine(function=scripted, schedule="cosine").run_epoch(ranked=True)


@pytest.mark.parametrize("precision", ["fp32", "bf16"])
@pytest.mark.parametrize("values", [{"dropout": 0.3}, {"model": "small_cnn", "keep": "best"}, {"function": Odd}])
def test_scoring_the_mean_does_not_change_training(engine, precision, values):
    plain, watched = (engine(3, precision, schedule="cosine", **values) for _ in range(2))
    for _ in range(2):
        row = watched.run_epoch(ranked=True)
        assert 0.1 < row.pop("annealed") <= 1
        assert row | {"seconds": 0} == plain.run_epoch() | {"seconds": 0}
    torch.testing.assert_close(watched.state(), plain.state(), rtol=0, atol=0)


def test_a_trial_gains_from_its_mean_as_far_as_its_rate_will_fall(engine):
    def gain(**values):
        rows = [engine(9, seed=seed, lr=0.02, batch_size=8, **values).run_epoch(ranked=True) for seed in range(4)]
        return sum(row["annealed"] - row["val_accuracy"] for row in rows) / len(rows)

    # Both start alike; then one falls to a quarter, and the other half as far.
    assert gain(schedule="step") == pytest.approx(2 * gain(schedule="step", lr_floor=0.5))
    assert gain(schedule="step") > 0.015


@pytest.mark.parametrize("warmup", [0.0, 0.5])
def test_a_rate_that_will_not_fall_promises_nothing(engine, warmup):
    assert "annealed" not in engine(9, schedule="constant", warmup=warmup).run_epoch(ranked=True)


def test_an_epoch_of_one_step_is_its_own_mean(engine):
    row = engine(batch_size=5000, schedule="cosine").run_epoch(ranked=True)
    assert row["annealed"] == row["val_accuracy"]
