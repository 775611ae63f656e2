"""The data behind the charts."""

import math
import random

import numpy as np
import pytest
from synthetic import BASELINE, CEILINGS, Journal, make_sweep

from toprung.analysis.plots import axes
from toprung.analysis.plots.chart import Panel, shorten, shorten_all
from toprung.analysis.plots.colours import colours
from toprung.analysis.result import Result
from toprung.trainables.errors import BadInput


def result_of(journal, tmp_path):
    return Result(tmp_path, journal.history)


def series(panel, name, *marks):
    return [one for one in panel.series if one.name == name and one.mark in marks]


def plotted(panel, *marks):
    """Trial -> (x, y)."""
    found = [one for one in panel.series if one.mark in marks]
    return {trial: (x, y) for one in found for trial, x, y in zip(one.trials, one.x, one.y, strict=True)}


def test_curves_are_the_mean_and_range_of_the_fresh_seeds(usual):
    winner = usual.verdict.recommended
    epochs = usual.epochs[usual.epochs.trial.isin(winner.runs)].groupby("epoch")
    fields = ["train_loss", "val_loss", "train_accuracy", "val_accuracy"]
    for field, panel in zip(fields, usual.plot.charts["convergence_epochs"].panels, strict=True):
        (line,) = series(panel, winner.name, "line")
        assert line.x == list(range(1, 10))
        assert line.y == pytest.approx(epochs[field].mean().tolist())
        assert line.band == (epochs[field].min().tolist(), epochs[field].max().tolist())
        assert [one.name for one in panel.series if one.mark == "dashed"] == ["baseline"]
    (line,) = series(usual.plot.charts["convergence_seconds"].panels[0], winner.name, "line")
    assert line.x == pytest.approx(epochs.seconds.mean().cumsum().tolist())


def test_a_value_has_one_colour_in_every_chart_and_at_every_moment(usual, tmp_path):
    early = Journal()
    early.run(BASELINE, [0.8], state="pruned")
    seen = {}
    for result in (usual, result_of(early, tmp_path), result_of(make_sweep(seed=5), tmp_path)):
        for chart in result.plot.charts.values():
            drawn = [one for panel in chart.panels if isinstance(panel, Panel) for one in panel.series]
            for one in (*drawn, *chart.legend):
                seen.setdefault(one.name, set()).add(one.colour)
    assert all(len(seen[name]) == 1 for name in CEILINGS)
    assert len({colour for name in (*CEILINGS, "baseline") for colour in seen[name]}) == len(CEILINGS) + 1


@pytest.mark.parametrize("count", [1, 10, 11, 40])
def test_colours_never_repeat(count):
    assert len(set(colours(count))) == count


def test_each_budget_line_belongs_to_its_value(usual):
    (panel,) = usual.plot.charts["budgets"].panels
    search = usual.trials.query("stage == 'search' and state == 'complete'")
    assert {one.name: one.y[-1] for one in panel.series if one.mark == "step"} == dict(
        search.groupby("optimizer").val_accuracy.max()
    )


@pytest.mark.parametrize("metric", ["val_accuracy", "val_loss"])
def test_best_over_time_only_improves_and_ends_at_the_best_finished_trial(metric, tmp_path):
    result = result_of(make_sweep(metric=metric, compare=None), tmp_path)
    (line,) = series(result.plot.charts["progress"].panels[0], "best so far", "step")
    scores = result.trials.query("stage == 'search' and state == 'complete'")[metric]
    assert line.x == sorted(line.x)
    assert line.y == sorted(line.y, reverse=metric == "val_loss")
    assert line.y[-1] == (scores.min() if metric == "val_loss" else scores.max())


def test_rungs_show_each_trial_where_it_stopped(usual):
    chart = usual.plot.charts["rungs"]
    search = usual.trials.query("stage == 'search' and state != 'failed'").set_index("trial")
    stops = plotted(chart.panels[0], "point", "faint", "cross")
    assert {trial: round(x) for trial, (x, _) in stops.items()} == dict(search.epochs)
    assert set(plotted(chart.panels[0], "cross")) == set(search.query("state == 'diverged'").index) != set()
    assert f"{((search.state == 'pruned') & (search.epochs == 3)).sum()} stopped after epoch 3" in chart.caption


def test_each_parameter_that_varied_has_a_panel_with_the_trials_that_had_it(usual):
    panels = {panel.x.title: panel for panel in usual.plot.charts["parameters"].panels}
    assert set(panels) == {"optimizer", "lr", "batch_size", "dropout", "schedule", "weight_decay"}
    assert [name for name, panel in panels.items() if panel.x.log] == ["lr", "weight_decay"]
    search = usual.trials.query("stage == 'search' and state in ('pruned', 'complete')").set_index("trial")
    expected = {trial: (row.weight_decay, row.val_accuracy) for trial, row in search.dropna().iterrows()}
    assert plotted(panels["weight_decay"], "point", "faint") == expected
    for trial, (x, _) in plotted(panels["batch_size"], "point", "faint").items():
        assert panels["batch_size"].x.ticks[round(x)] == str(search.batch_size[trial])


def test_a_default_that_follows_the_optimizer_is_not_plotted_as_searched(tmp_path):
    space = {"model": "mlp", "optimizer": ["momentum", "rmsprop"], "momentum": {"momentum": 0.9, "rmsprop": 0.0}}
    chart = result_of(make_sweep(space=space, trials=4), tmp_path).plot.charts["parameters"]
    assert [panel.x.title for panel in chart.panels] == ["optimizer"]


def test_a_zero_beside_a_logarithmic_range_is_left_off_its_axis(tmp_path):
    decay = {"adam": {"low": 1e-6, "high": 1e-2, "log": True}, "sgd": 0}
    space = {"model": "mlp", "optimizer": ["adam", "sgd"], "batch_size": [64, 128], "weight_decay": decay}
    charts = result_of(make_sweep(space=space, trials=18), tmp_path).plot.charts
    panel = charts["parameters"].panels[-1]
    assert panel.x.log
    assert {one.name for one in panel.series} == {"adam"}
    assert "none" in [label.text for label in charts["parallel"].panels[0].labels]


@pytest.mark.parametrize("metric", ["val_accuracy", "val_loss"])
def test_a_runaway_trial_flattens_no_axis_and_is_still_marked(metric, tmp_path):
    rates = [0.001, 0.002, 0.004, 0.008, 5.0]
    journal = Journal(metric=metric, compare="lr", epochs=3, seeds=0, space={**BASELINE, "lr": rates})
    for place, rate in enumerate(rates[:-1]):
        journal.run({**BASELINE, "lr": rate}, [0.80, 0.85, 0.87 + place / 200])
    runaway = journal.trial({**BASELINE, "lr": 5.0})
    for loss in (40.0, 1e9, 1e30):
        journal.epoch(runaway, 0.1, train_loss=loss, val_loss=loss)
    journal.end(runaway)
    charts = result_of(journal, tmp_path).plot.charts
    for name in ("convergence_epochs", "convergence_seconds", "parameters", "progress", "tradeoff"):
        assert "beyond the axis" in [key.name for key in charts[name].legend]
        for panel in charts[name].panels:
            low, high = panel.y.limits
            assert high - low < (0.1 if panel.y.percent else 0.3)
            (arrows,) = series(panel, "lr 5.0", "down" if panel.y.percent else "up")
            assert all(low < y < high for y in arrows.y)


def test_the_score_axis_holds_the_best_and_at_least_half_of_any_scores():
    rng = random.Random(0)
    for _ in range(300):
        metric = rng.choice(["val_loss", "val_accuracy"])
        count = rng.randint(1, 30)
        values = [rng.lognormvariate(0, 4) if metric == "val_loss" else rng.betavariate(3, 0.5) for _ in range(count)]
        axis = axes.score(metric, [*values, math.nan])
        assert axis.inside(min(values) if metric == "val_loss" else max(values))
        assert sum(map(axis.inside, values)) >= count / 2
        assert 2 <= len(set(axes.ticks(axis).values())) == len(axes.ticks(axis)) <= 8


def test_a_logarithmic_axis_has_a_few_distinct_ticks():
    rng = random.Random(0)
    for _ in range(300):
        low = 10 ** rng.uniform(-9, 7)
        axis = axes.logarithmic("", [low, low * 10 ** rng.expovariate(0.5)])
        assert 1 <= len(set(axis.ticks.values())) == len(axis.ticks) <= 6
        assert all(map(axis.inside, axis.ticks))


def test_the_learning_rate_follows_the_schedule_step_by_step(tmp_path):
    config = {**BASELINE, "lr": 0.1, "batch_size": 500, "schedule": "step"}
    journal = Journal(compare=None, seeds=0, space=config)
    journal.run(config, [0.8] * 9)
    (line,) = result_of(journal, tmp_path).plot.charts["learning_rate"].panels[0].series
    assert (line.x[0], line.x[-1]) == (0, 899)
    assert line.y == pytest.approx([0.1 / 2 ** (step // 300) for step in line.x])


def test_parallel_coordinates_put_the_best_trial_on_top(usual):
    (panel,) = usual.plot.charts["parallel"].panels
    best = [one for one in panel.series if one.mark == "line"][-1]
    assert best.trials[0] == usual.trials.query("stage == 'search'").val_accuracy.idxmax()
    assert best.y[-1] == max(y for one in panel.series if one.name for y in one.y if not math.isnan(y) and y < 1)
    optimizer = usual.history.trials[best.trials[0]].config["optimizer"]
    assert (
        min((label for label in panel.labels if label.x == 0), key=lambda at: abs(at.y - best.y[0])).text == optimizer
    )


def test_the_audit_joins_each_pruned_score_to_the_final_one(usual):
    panel = usual.plot.charts["audit"].panels[0]
    audited = {trial.id: trial for trial in usual.history.trials if trial.audited_from}
    assert {trial: x for trial, (x, _) in plotted(panel, "point").items()} == {
        number: trial.epochs[-1]["val_accuracy"] for number, trial in audited.items()
    }
    assert {one.x[0] for one in panel.series if one.mark == "faint"} == {
        trial.epochs[trial.audited_from - 1]["val_accuracy"] for trial in audited.values()
    }


def test_size_is_plotted_only_where_it_varies(usual, tmp_path):
    models = make_sweep(compare="model", trials=6, space={**BASELINE, "model": ["logreg", "mlp"]})
    assert len(usual.plot.charts["tradeoff"].panels) == 1
    _, size = result_of(models, tmp_path).plot.charts["tradeoff"].panels
    assert {x for x, _ in plotted(size, "point").values()} == {7_850, 235_146}


def test_the_confusion_matrix_is_normalised_by_true_class(usual):
    (matrix,) = usual.plot.charts["confusion"].panels
    np.testing.assert_allclose(matrix.shares, usual.best.classes.matrix(normalized=True))
    assert int(matrix.labels[3, 3]) == pytest.approx(100 * usual.best.classes.classes[3].recall, abs=0.5)


def test_of_very_many_classes_the_matrix_keeps_the_hardest_with_their_true_recall(tmp_path):
    result = result_of(make_sweep(classes=250, trials=7), tmp_path)
    (matrix,) = result.plot.charts["confusion"].panels
    scores = {one.name: one for one in result.best.classes.classes}
    assert len(matrix.classes) == 100
    left_out = set(scores) - set(matrix.classes)
    assert max(scores[name].f1 for name in matrix.classes) <= min(scores[name].f1 for name in left_out)
    assert matrix.shares.diagonal().tolist() == pytest.approx([scores[name].recall for name in matrix.classes])


def test_a_chart_that_does_not_apply_names_those_that_do(tmp_path):
    plot = result_of(make_sweep(pruning="none", trials=7), tmp_path).plot
    with pytest.raises(BadInput, match=r"rungs chart does not apply.*convergence_epochs"):
        plot.rungs()
    with pytest.raises(BadInput, match='did you mean "seconds"'):
        plot.convergence("second")


def test_long_names_keep_both_ends_and_stay_distinct():
    assert len(set(shorten_all([f"Tomato_leaf_{kind}_blight_stage" for kind in ("early", "late")]))) == 2
    assert shorten("timm/vit_small_patch16_224.augreg_in21k", 20) == "timm/vit_s…reg_in21k"
    assert shorten("two\nlines\0") == "two lines"
