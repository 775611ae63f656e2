import math
import subprocess
import sys
from collections import Counter
from pathlib import Path
from statistics import fmean

import pytest
from optuna.trial import TrialState
from planner.world import BASELINE, BEST_RATE, SPACE, World

from toprung.sweeps.planner import search
from toprung.sweeps.planner.tpe import Tpe

SMALL = {"model": "mlp", "optimizer": ["sgd", "adam"], "lr": [1e-3, 1e-2], "batch_size": [32, 64, 128]}


def configs(world):
    return [trial.config for trial in world.trials()]


@pytest.mark.parametrize("method", ["tpe", "random", "grid"])
@pytest.mark.parametrize("slots", [1, 32])
def test_a_small_space_runs_out_without_repeats(method, slots):
    world = World(space=SMALL, search=method, trials=50).run(slots)
    assert len({tuple(config.items()) for config in configs(world)}) == len(world.trials()) == 12


def test_a_space_goes_on_when_only_one_branch_of_it_is_endless():
    space = SMALL | {"lr": 1e-3, "batch_size": list(range(1, 30)), "optimizer": "adam"}
    world = World(space=space | {"dropout": {"1": {"low": 0.0, "high": 0.5}}}, trials=40).run()
    assert len({tuple(config.items()) for config in configs(world)}) == 40


@pytest.mark.parametrize("method", ["tpe", "random"])
def test_the_seed_fixes_the_plan(method):
    first, again, other = (configs(World(search=method, trials=14, seed=seed).run(2)) for seed in (0, 0, 1))
    assert first == again
    assert not any(config in other for config in first)


def test_tpe_finds_good_rates_and_avoids_divergence():
    def later(method):
        return [t for seed in range(4) for t in World(search=method, trials=50, seed=seed).run(2).trials()[25:]]

    def miss(trials):
        return fmean(abs(math.log10(t.config["lr"] / BEST_RATE[t.config["optimizer"]])) for t in trials)

    tpe, random = later("tpe"), later("random")
    assert miss(tpe) < 0.6 * miss(random)
    assert sum(t.state == "diverged" for t in tpe) < sum(t.state == "diverged" for t in random) / 2


def test_only_finished_trials_are_told_as_complete():
    world = World(trials=30).run()
    tpe = Tpe(world.history, world.history.space)
    assert {trial.state for trial in world.trials()} == {"complete", "pruned", "diverged"}
    for trial in world.trials():
        told = tpe.tell(trial)
        assert told.state == (TrialState.COMPLETE if trial.state == "complete" else TrialState.PRUNED)
        assert told.last_step == (0 if trial.state == "diverged" else len(trial.epochs))


def test_tpe_sees_a_bounded_number_of_trials(monkeypatch):
    seen, ask = [], Tpe.ask
    monkeypatch.setattr(Tpe, "ask", lambda self, trials, seed: seen.append(len(trials)) or ask(self, trials, seed))
    World(search="tpe", trials=140).run(4)
    assert search.NEWEST < max(seen) <= search.NEWEST + search.LEADERS


def test_compared_values_share_the_trials_and_each_finishes_one():
    world = World(compare="optimizer", search="tpe", trials=20).run(2)
    assert Counter(trial.group for trial in world.trials()) == {"sgd": 7, "momentum": 7, "adam": 6}
    assert {trial.group for trial in world.trials(state="complete")} == set(SPACE["optimizer"])


def test_compared_values_open_on_the_same_well_spread_points():
    world = World(compare="optimizer", search="tpe", trials=15).run(2)
    openings = [
        [(round(math.log10(t.config["lr"] / best), 9), t.config["dropout"], t.config["batch_size"]) for t in trials[:4]]
        for name, best in BEST_RATE.items()
        for trials in [[trial for trial in world.trials() if trial.group == name]]
    ]
    assert openings[0] == openings[1] == openings[2]
    assert sorted(math.floor(rate) for rate, _, _ in openings[0]) == [-2, -1, 0, 1]


def test_the_baseline_is_extra_and_never_pruned():
    world = World(baseline=BASELINE | {"lr": 1e-6}, trials=10, seed=7).run(2)
    [baseline] = world.trials("baseline")
    assert (baseline.state, baseline.seed, len(world.trials())) == ("complete", 1007, 10)


def test_the_search_does_not_repeat_the_baselines_run():
    world = World(space=BASELINE | {"optimizer": ["sgd", "adam"]}, baseline=BASELINE, search="grid").run()
    assert len({(trial.config["optimizer"], trial.seed) for trial in world.history.trials}) == 3


def test_a_training_run_is_one_trial_and_its_test_and_imports_nothing_heavy():
    script = """
import sys
from planner.world import BASELINE, World
world = World(space=BASELINE, trials=1, search="tpe", pruning="none", seed=5).run()
print([(order.task, order.rungs) for order in world.orders], world.history.trials[0].seed)
print({"optuna", "torch", "ray", "pandas", "scipy.stats"} & set(sys.modules))
"""
    output = subprocess.check_output([sys.executable, "-c", script], cwd=Path(__file__).parents[1], text=True)
    assert output.splitlines() == ["[('train', ()), ('test', ())] 5", "set()"]
