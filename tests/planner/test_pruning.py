from random import Random

import pytest
from planner.world import SPACE, World, bowl

from toprung.sweeps.planner import policy
from toprung.sweeps.planner.ranking import Rung

LINE = {"model": "mlp", "optimizer": "adam", "dropout": {"low": 0.0, "high": 0.5}}


def steady(trial, epoch):
    return 0.9 - trial.config["dropout"] - 0.1 / epoch


@pytest.mark.parametrize("epochs", [1, 2, 3, 9, 20, 100, 500])
@pytest.mark.parametrize("trials", [1, 2, 8, 54, 5000])
def test_quotas_narrow_to_at_least_one(epochs, trials):
    quotas = {rule.epoch: rule.quota for rule in policy.rules(epochs, trials, finishers=1)}
    assert list(quotas) == sorted(quotas) and all(0 < rung < epochs for rung in quotas)
    assert [trials, *quotas.values(), 1] == sorted([trials, *quotas.values(), 1], reverse=True)


@pytest.mark.parametrize("method", ["tpe", "random"])
@pytest.mark.parametrize(("trials", "epochs"), [(48, 9), (96, 9), (12, 3)])
def test_short_sweeps_are_cheap_keep_two_slots_busy_and_finish_the_best(method, trials, epochs):
    world = World(space=LINE, curve=steady, search=method, trials=trials, epochs=epochs).run(2)
    assert world.trained / trials < 2.1
    assert 2 * world.now - world.trained <= 4
    assert min(world.trials(), key=lambda trial: trial.config["dropout"]).state == "complete"


@pytest.mark.parametrize("method", ["tpe", "random"])
def test_many_slots_stay_fed_without_overspending(method):
    def watch(world):
        if len(world.trials()) < 150:
            assert len(world.trials(state="running")) == 32

    one = World(trials=150, epochs=27).run(1)
    many = World(trials=150, epochs=27, search=method).run(32, watch=watch)
    assert many.trained < 1.3 * one.trained
    assert many.now <= 150 / 32 + 27 + 4


def test_without_pruning_every_trial_finishes():
    world = World(space=LINE, curve=steady, pruning="none", seeds=2, trials=6).run(2)
    assert len(world.trials(state="complete")) == 6
    assert not any(order.stops or order.rungs for order in world.orders)


def test_a_slow_compared_value_is_not_pruned_by_a_fast_one():
    def curve(trial, epoch):
        return steady(trial, epoch) + (trial.group == "sgd") * (0.05 if epoch == 9 else -0.3)

    world = World(space=SPACE, curve=curve, compare="optimizer").run(2)
    assert [trial.group for trial in world.tested()] == ["sgd"]


@pytest.mark.parametrize("slow", [{"schedule": ["cosine", "one_cycle"]}, {"warmup": [0.0, 0.3]}])
def test_a_schedule_that_starts_slowly_can_win(slow):
    [(name, (_, value))] = slow.items()

    def curve(trial, epoch):
        return steady(trial, epoch) + (trial.config[name] == value) * (0.09 if epoch == 9 else -0.3)

    world = World(space=LINE | slow, curve=curve, trials=48).run(2)
    assert [trial.config[name] for trial in world.tested()] == [value]


@pytest.mark.parametrize("metric", ["val_accuracy", "val_loss"])
@pytest.mark.parametrize("annealed", ["true", "worse", "not finite"])
def test_rungs_see_through_noise_by_the_annealed_score_unless_it_is_worse(metric, annealed):
    def shaken(trial, epoch):
        return steady(trial, epoch) - (epoch < 9) * Random(repr((trial.id, epoch))).random() / 4

    def score(trial, epoch):
        accuracy = steady(trial, epoch) if annealed == "true" else trial.config["dropout"] / 10
        return None if annealed == "not finite" else 1 - accuracy if metric == "val_loss" else accuracy

    def finishers(**options):
        """Their true ranks."""
        world = World(space=LINE, curve=shaken, trials=96, metric=metric, **options).run(2)
        ranked = sorted(world.trials(), key=lambda trial: trial.config["dropout"])
        return [rank for rank, trial in enumerate(ranked) if trial.state == "complete"]

    best, unaided = list(range(6)), finishers()
    assert unaided != best
    assert finishers(annealed=score) == (best if annealed == "true" else unaided)


@pytest.mark.parametrize(("spread", "stopped"), [(0.01, False), (1.0, True)])
def test_the_earliest_rungs_stop_only_those_far_behind(spread, stopped):
    world = World(space=LINE, curve=lambda trial, epoch: 0.9 - spread * trial.config["dropout"], epochs=100).run()
    assert any(len(trial.epochs) < 4 for trial in world.trials()) == stopped


def test_a_dip_at_a_rung_does_not_cost_a_trial_its_place():
    assert policy.level([0.5, 0.7, 0.8, 0.4]) > policy.level([0.5, 0.6, 0.7, 0.75])


def test_a_loss_is_minimised():
    world = World(space=LINE, curve=steady, metric="val_loss").run()
    assert world.tested() == [min(world.trials(), key=lambda trial: trial.config["dropout"])]


def test_lanes_merge_by_percentile():
    random = Random(0)
    for _ in range(200):
        rung, lanes = Rung(policy.Rule(1, 1, 3, 1.0), 10), ([], [])
        for trial in range(random.randint(1, 14)):
            slow, score = random.random() < 0.4, random.random()
            rung.arrive(trial, score, slow)
            lanes[slow].append((score, trial))
        places = sorted(
            ((place + 0.5) / len(lane), slow, trial)
            for slow, lane in enumerate(lanes)
            for place, (_, trial) in enumerate(sorted(lane))
        )
        assert [rung.rank(trial) for *_, trial in places] == list(range(len(places)))


@pytest.mark.parametrize("slots", [1, 4])
@pytest.mark.parametrize("fault", ["diverge", "fail"])
def test_a_trial_finishes_although_the_leaders_break_late(slots, fault):
    def curve(trial, epoch):
        if epoch == 8 and trial.config["dropout"] < 0.4:
            if fault == "fail":
                raise RuntimeError("out of memory")
            return None
        return steady(trial, epoch)

    world = World(space=LINE, curve=curve).run(slots)
    survivors = [trial for trial in world.trials() if trial.config["dropout"] >= 0.4]
    assert world.tested() == [min(survivors, key=lambda trial: trial.config["dropout"])]


def test_a_sweep_in_which_everything_diverges_ends():
    world = World(curve=lambda trial, epoch: None, seeds=3, search="tpe").run(2)
    assert world.trained == len(world.trials(state="diverged")) == 24


def test_lost_checkpoints_cost_epochs_and_change_nothing():
    kept, lost = (World(curve=bowl, seeds=2, search="tpe").run(checkpoints=keep) for keep in (True, False))
    assert lost.trained > kept.trained
    assert [(t.config, t.state, len(t.epochs)) for t in lost.history.trials] == [
        (t.config, t.state, len(t.epochs)) for t in kept.history.trials
    ]
