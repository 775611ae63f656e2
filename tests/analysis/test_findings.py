import math
import shlex
from pathlib import Path

import pytest
from scipy import stats
from synthetic import BASELINE, SPACE, Journal, make_sweep, write_sweep

from toprung.analysis import load
from toprung.analysis.result import Result
from toprung.sweeps.spec import PRESETS, dump, load_sweep


def findings(journal, folder="runs/x"):
    return Result(Path(folder), journal.history).findings


def line(name, domain, values, score, optimizer="adam"):
    """One-epoch trials along one parameter."""
    space = {"model": "mlp", "optimizer": optimizer, name: domain}
    journal = Journal(epochs=1, compare=None, seeds=0, trials=len(values), space=space)
    for value in values:
        accuracy = score(value)
        config = {"model": "mlp", "optimizer": optimizer, name: value}
        journal.run(config, [accuracy or 0.1], state="complete" if accuracy else "diverged")
    return findings(journal)


def test_sgd_capped_at_1e_4_binds_and_the_command_widens_only_that(tmp_path):
    space = SPACE | {"lr": SPACE["lr"] | {"sgd": {"low": 1e-5, "high": 1e-4, "log": True}}}
    result = load(write_sweep(tmp_path / "it's a $weep", space=space, dataset="digits", seeds=0))
    (result.folder / "spec.yaml").write_text(dump(result.history.spec))
    [binding] = result.findings.bindings
    assert (binding.parameter, binding.case, binding.edge, binding.wider) == ("lr", "sgd", "high", (1e-5, 1.0))
    assert result.findings.actions[0].command == binding.command
    program, verb, target, option, assignment = shlex.split(binding.command)
    assert (program, verb, option) == ("toprung", "run", "--set")
    widened = load_sweep(target, {}, [assignment]).filled(result.history.data)["space"]["lr"]
    assert widened == space["lr"] | {"sgd": {"low": 1e-5, "high": 1.0, "log": True}}


@pytest.mark.parametrize("domain", [{"low": 1e-6, "high": 1e-4, "log": True}, [1e-5, 1e-4]])
def test_a_cap_far_below_the_usual_rates_always_binds(domain):
    space = {"model": "mlp", "optimizer": "sgd", "lr": domain, "batch_size": [64, 128, 256]}
    for seed in range(30):
        found = findings(make_sweep(space=space, compare=None, trials=8, seeds=0, seed=seed))
        assert [one.edge for one in found.bindings] == ["high"]


def test_ranges_that_hold_their_optimum_rarely_raise_an_alarm():
    alarms = sum(bool(findings(make_sweep(seed=seed, seeds=0)).bindings) for seed in range(60))
    assert alarms <= 6


SHARES = [i / 7 for i in range(8)]


@pytest.mark.parametrize(
    ("name", "low", "high", "score", "wider"),
    [
        ("dropout", 0.0, 0.5, lambda x: 0.9 - 0.2 * x, []),
        ("dropout", 0.2, 0.5, lambda x: 0.9 - 0.2 * x, [(0, 0.5)]),
        ("dropout", 0.0, 0.6, lambda x: 0.7 + 0.2 * x, [(0, 0.8)]),
        ("dropout", 0.0, 0.6, lambda x: 0.9 + 0.002 * x, []),
        ("dropout", 0.0, 0.6, lambda x: 0.9 - (x - 0.3) ** 2, []),
        ("width", 1, 8, lambda x: 0.9 - 0.02 * x, []),
        ("width", 1, 8, lambda x: 0.7 + 0.02 * x, [(1, 15)]),
    ],
)
def test_a_range_binds_only_where_widening_is_legal_and_would_help(name, low, high, score, wider):
    found = line(name, {"low": low, "high": high}, [low + share * (high - low) for share in SHARES], score)
    assert [one.wider for one in found.bindings] == wider


def test_when_all_diverge_the_advice_is_a_lower_rate():
    found = findings(make_sweep(diverge=True))
    assert {(one.parameter, one.edge) for one in found.bindings} == {("lr", "low")}
    assert found.actions[0].command
    assert (found.importance, found.audit, found.diagnoses) == (None, None, {})


@pytest.mark.parametrize("death", [None, 0.1])
def test_the_span_of_good_rates_and_where_divergence_starts(death):
    scores = {0.003: 0.85, 0.01: 0.887, 0.03: 0.89, 0.1: 0.886, 0.3: 0.87, 1.0: death, 3.0: None}
    [span] = line("lr", list(scores), list(scores), scores.get, "sgd").rate_spans
    assert (span.low, span.best, span.high, span.diverges_from) == (0.01, 0.03, 0.1, 1.0)


def test_the_audit_reports_a_pruned_trial_that_would_have_won():
    journal = Journal(epochs=2, compare=None, seeds=0, trials=5, space=BASELINE | {"batch_size": [1, 2, 3, 4, 5]})
    curves = [[0.8, 0.88], [0.79, 0.87], [0.78, 0.86], [0.5, 0.9], [0.4, 0.7]]
    for number, curve in enumerate(curves):
        audited = number > 2
        config, state = BASELINE | {"batch_size": number + 1}, "pruned" if audited else "complete"
        trial = journal.run(config, curve[: 2 - audited], state=state)
        if audited:
            journal.add("continue", trial=trial.id, reason="audit")
            journal.epoch(trial, curve[1])
            journal.end(trial)
    found = findings(journal)
    assert [one.won for one in found.audit.trials] == [True, False]
    assert found.audit.agreement[0].correlation == pytest.approx(stats.spearmanr(curves).statistic)
    assert "trial 3, pruned at epoch 1, beat every trial that pruning let through by 2.0 points" in found.audit.text
    assert found.cost.epochs == {"search": 8, "audit": 2, "confirm": 0, "baseline": 0}
    assert any("pruning=none" in (action.command or "") for action in found.actions)


RISING = [0.8, 0.86, 0.88, 0.89, 0.891, 0.892]


@pytest.mark.parametrize(
    ("label", "accuracies", "columns"),
    [
        ("converged", RISING, {}),
        ("still improving", [0.5, 0.6, 0.7, 0.75, 0.8, 0.83], {}),
        ("still improving", [0.9], {}),
        ("underfitting", [0.5, 0.55, 0.56, 0.56, 0.561, 0.561], {}),
        ("unstable", [0.8, 0.86, 0.88, 0.89, 0.8, 0.88], {}),
        ("unstable", RISING, {"train_loss": [0.5, 0.4, 0.3, 0.3, 0.5, 0.3]}),
        ("overfitting", RISING, {"val_loss": [0.5, 0.4, 0.3, 0.33, 0.36, 0.4]}),
        ("converged", RISING, {"val_loss": [0.5, 0.4, 0.31, 0.3, 0.3, 0.33]}),
        ("overfitting", [0.6, 0.7, 0.7, 0.7], {"train_accuracy": [0.7, 0.9, 0.99, 1.0]}),
    ],
)
def test_curves_are_read(label, accuracies, columns):
    journal = Journal(kind="train", epochs=len(accuracies), compare=None, seeds=0, trials=1, space=BASELINE)
    trial = journal.trial(BASELINE)
    for index, accuracy in enumerate(accuracies):
        journal.epoch(trial, accuracy, **{name: values[index] for name, values in columns.items()})
    journal.end(trial)
    found = findings(journal)
    assert found.diagnoses[0].label == label
    assert [label in action.text for action in found.actions] == [True] * (label != "converged")


def test_importance_finds_the_rate_across_optimizers_ranges():
    found = [findings(make_sweep(seed=seed, seeds=0)).importance for seed in range(20)]
    assert sum(next(iter(one.shares)) == "lr" for one in found) >= 16
    assert sum(found[0].shares.values()) == pytest.approx(1)
    assert "model" not in found[0].shares
    assert found[0].epoch == 1


def decayed(**values):
    config = BASELINE | values
    journal = Journal(kind="train", epochs=10, compare=None, seeds=0, trials=1, space=config)
    journal.run(config, [0.9] * 10)
    return findings(journal).shrinkage


@pytest.mark.parametrize(("name", "momentum"), [("adamw", None), ("sgd", None), ("momentum", 0.9)])
def test_shrinkage_is_what_torch_does_to_a_weight_without_gradient(name, momentum):
    import torch

    weight = torch.ones(1, dtype=torch.float64, requires_grad=True)
    weight.grad = torch.zeros_like(weight)
    knobs = {"lr": 0.01, "weight_decay": 0.02}
    if name == "adamw":
        optimizer = torch.optim.AdamW([weight], **knobs)
    else:
        optimizer = torch.optim.SGD([weight], momentum=momentum or 0, **knobs)
    for step in range(1000):
        optimizer.param_groups[0]["lr"] = 0.01 * (1 + math.cos(math.pi * step / 1000)) / 2
        optimizer.step()
    found = decayed(optimizer=name, batch_size=500, schedule="cosine", **knobs)
    assert found.factor == pytest.approx(weight.item(), rel=0.02 if momentum else 1e-6)
    assert not found.negligible


def test_decay_that_did_nothing_is_called_out():
    assert "next to nothing" in decayed(optimizer="adamw", weight_decay=1e-4).text
    assert decayed(optimizer="adam", weight_decay=1e-4).factor is None
    assert decayed(optimizer="adamw") is None


def test_budgets_end_at_each_finalist_and_cost_adds_up(tmp_path):
    result = load(write_sweep(tmp_path))
    search = result.trials.query("stage == 'search'")
    scores = {one.group: one.search_score for one in result.verdict.standings}
    assert {curve.group for curve in result.findings.budgets} == set(scores)
    for curve in result.findings.budgets:
        own = search[search.optimizer == curve.group]
        assert list(curve.scores) == sorted(curve.scores)
        assert (curve.scores[-1], curve.trials[-1], curve.epochs[-1]) == (scores[curve.group], 8, own.epochs.sum())
    cost = result.findings.cost
    assert sum(cost.epochs.values()) == len(result.epochs)
    assert cost.saved_epochs == (9 - search.query("state == 'pruned'").epochs).sum()


def test_batch_sizes_are_compared_by_time_to_one_score():
    journal = Journal(epochs=3, compare="batch_size", seeds=0, space=BASELINE | {"batch_size": [32, 128, 512]})
    for size, curve, seconds in ((32, [0.88, 0.89, 0.9], 5), (128, [0.8, 0.88, 0.88], 2), (512, [0.5, 0.6, 0.7], 1)):
        journal.run(BASELINE | {"batch_size": size}, curve, seconds=seconds)
    paces = [(one.value, one.updates_per_epoch, one.epochs, one.seconds) for one in findings(journal).paces]
    assert paces == [("32", 1563, 1, 5), ("128", 391, 2, 4), ("512", 98, None, None)]


def test_no_command_is_offered_for_a_model_that_was_not_saved():
    assert any(action.command for action in findings(make_sweep(seeds=0)).actions)
    actions = findings(make_sweep(seeds=0, space=SPACE | {"model": "python:net"})).actions
    assert actions
    assert not any(action.command for action in actions)


@pytest.mark.parametrize("preset", PRESETS)
def test_every_presets_space_can_be_analysed_and_widened(preset, tmp_path):
    data = Journal().history.data
    spec = load_sweep(preset, {"dataset": "digits"}).filled(data)
    result = load(write_sweep(tmp_path / "usual", **spec))
    assert result.findings.rate_spans or not isinstance(spec["space"]["lr"], dict | list)
    assert len(result.to_optuna().trials) == spec["trials"]

    hot = load(write_sweep(tmp_path / "hot", diverge=True, **spec))
    (hot.folder / "spec.yaml").write_text(dump(spec))
    for binding in hot.findings.bindings[:1]:
        _, _, target, _, assignment = shlex.split(binding.command)
        widened = load_sweep(target, {}, [assignment]).filled(data)["space"]
        assert [name for name in widened if widened[name] != spec["space"][name]] == ["lr"]
