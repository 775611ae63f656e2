import runpy
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

SCRIPT = Path(__file__).parents[2] / "benchmarks" / "replay.py"
replay = SimpleNamespace(**runpy.run_path(str(SCRIPT)))


def made_up(rows, epochs):
    random = np.random.default_rng(0)
    rising = random.uniform(0.5, 0.9, (rows, 1)) * (1 - 0.5 / np.arange(1, epochs + 1))
    return (rising + random.normal(0, 0.01, (rows, epochs))).round(2)


@pytest.mark.parametrize(("epochs", "grace"), [(9, 1), (20, 1), (100, 4)])
def test_the_copy_of_rays_rule_stops_where_ray_does(epochs, grace):
    from ray.tune.schedulers import ASHAScheduler

    scheduler = ASHAScheduler(metric="score", mode="max", max_t=epochs, grace_period=grace, reduction_factor=3)
    curves, stops = made_up(54, epochs), []
    for number, curve in enumerate(curves):
        trial = SimpleNamespace(trial_id=str(number))
        scheduler.on_trial_add(None, trial)
        for epoch, score in enumerate(curve, 1):
            if scheduler.on_trial_result(None, trial, {"training_iteration": epoch, "score": score}) == "STOP":
                stops.append(epoch)
                break
    assert replay.ray_epochs(curves, grace) == stops


def test_epochs_are_interpolated_and_never_extrapolated():
    ours = [replay.Outcome(100, 0.04), replay.Outcome(200, 0.02)]
    assert [replay.epochs_to_reach(regret, ours) for regret in (0.05, 0.03, 0.01)] == pytest.approx([100, 150, np.inf])


def test_the_planner_beats_rays_rule_on_well_behaved_curves(tmp_path):
    pd.DataFrame(made_up(300, 27), columns=[f"acc_{epoch}" for epoch in range(1, 28)]).to_csv(tmp_path / "table.csv")
    output = subprocess.check_output([sys.executable, SCRIPT, tmp_path / "table.csv", "--seeds", "30"], text=True)
    word, ratio = output.splitlines()[-1].split()
    assert word == "ratio" and float(ratio) > 1.2
