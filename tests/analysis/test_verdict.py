import random

import numpy as np
import pytest
from scipy import stats
from seeded import DEVIATION, confirm, rates
from synthetic import Journal, make_sweep

from toprung.analysis import seeds
from toprung.analysis.history import History
from toprung.analysis.verdict import best, contenders, finalists, judge


def story(search, fresh=None, *, seconds=None, **keys):
    """Each optimizer's search score, then its scores on fresh seeds. A word is the state in which that run ended."""
    fresh, seconds = fresh or {}, seconds or {}
    spec = {"epochs": 1, "trials": len(search), "baseline": None, "space": {"model": "mlp", "optimizer": list(search)}}
    journal = Journal(**spec | keys)
    for name, score in search.items():
        journal.run({"model": "mlp", "optimizer": name}, [score], seconds=seconds.get(name, 1))
    for name, scores in fresh.items():
        for seed, score in enumerate(scores, 1):
            kind = {"stage": "confirm", "seed": seed, "finalist": list(search).index(name)}
            curve, state = ([], score) if isinstance(score, str) else ([score], "complete")
            journal.run({"model": "mlp", "optimizer": name}, curve, state=state, seconds=seconds.get(name, 1), **kind)
    return journal


CLOSE = {"adam": 0.897, "adamw": 0.896, "sgd": 0.890}
FRESH = {"adam": [0.895, 0.897, 0.896], "adamw": [0.897, 0.896, 0.897], "sgd": [0.887, 0.889, 0.887]}


@pytest.mark.parametrize(("count", "fresh"), [(2, 3), (2, 5), (3, 3), (7, 3)])
def test_equal_finalists_rarely_give_a_winner_and_intervals_cover(count, fresh):
    measured = rates([0.9] * count, 2000, seeds=fresh)
    assert measured["sole"] <= 0.05
    assert 0.93 <= measured["covered"] <= 0.97


@pytest.mark.parametrize("count", [2, 7])
def test_a_lead_of_three_deviations_is_found_with_five_seeds(count):
    measured = rates([0.9] + [0.9 - 3 * DEVIATION] * (count - 1), 2000, seeds=5)
    assert measured["found"] >= 0.8
    assert 0.93 <= measured["covered"] <= 0.97
    assert measured["runs"] < 5 * count


def test_noisy_training_does_not_make_winners():
    assert rates([0.9, 0.9], 1000, deviation=0.015)["sole"] <= 0.05


def test_two_finalists_are_judged_as_by_a_paired_t_test():
    rng = np.random.default_rng(0)
    outcomes = set()
    for _ in range(200):
        table = rng.normal(size=(2, 4)) + np.array([[0], [1.5]])
        separated = bool(seeds.behind(table.tolist(), 0.05, 0))
        assert separated == (stats.ttest_rel(*table).pvalue < 0.05)
        outcomes.add(separated)
    assert outcomes == {True, False}


def test_one_finalists_interval_is_students():
    scores = [0.91, 0.89, 0.905, 0.9]
    found = seeds.estimate(scores)
    assert (found.low, found.high) == pytest.approx(stats.ttest_1samp(scores, 0).confidence_interval())


def test_a_tie_names_its_members_and_who_trails():
    verdict = judge(story(CLOSE, FRESH).history)
    assert verdict.headline == "adamw and adam tie at 89.7% ± 0.1 validation accuracy; sgd is 0.9 points behind."
    assert (verdict.kind, verdict.winners, verdict.provisional) == ("tie", ["adamw", "adam"], False)


def test_a_tie_goes_to_the_cheapest_but_not_to_a_hair_of_time():
    history = story(CLOSE, FRESH, seconds={"adam": 10, "adamw": 20}).history
    assert judge(history).winners == ["adam", "adamw"]
    assert (best(history).finalist, best(history).seed) == (0, 1)
    assert judge(story(CLOSE, FRESH, seconds={"adam": 10, "adamw": 11}).history).winners[0] == "adamw"


def test_fresh_seeds_overrule_a_lucky_search():
    fresh = {"adam": [0.881, 0.880, 0.882], "sgd": [0.895, 0.895, 0.897]}
    verdict = judge(story({"adam": 0.905, "sgd": 0.893}, fresh).history)
    assert verdict.winners == ["sgd"]
    assert verdict.standings[1].search_score == 0.905


def test_no_seed_is_spent_on_a_hopeless_finalist():
    history = story({"adam": 0.9, "adamw": 0.88, "sgd": 0.6}).history
    assert [trial.group for trial in contenders(history)] == ["adam", "adamw"]
    assert "sgd is 30.0 points behind in the search" in judge(history).headline


def test_a_finalist_clearly_out_gets_no_more_seeds():
    history = confirm([0.9, 0.9, 0.9, 0.9, 0.85], random.Random(0))
    assert [len(one.runs) for one in judge(history).standings] == [3, 3, 3, 3, 2]


def test_only_whole_rounds_count():
    verdict = judge(story(CLOSE, FRESH | {"adam": [0.895]}).history)
    assert {len(one.runs) for one in verdict.standings} == {1}
    assert (verdict.kind, verdict.provisional) == ("unconfirmed", True)


@pytest.mark.parametrize("fate", ["diverged", "failed"])
def test_a_finalist_that_does_not_survive_a_seed_is_not_recommended(fate):
    verdict = judge(story(CLOSE, FRESH | {"adamw": [0.9, fate, 0.9]}).history)
    assert "adamw" not in verdict.winners
    assert f"adamw {fate} on a fresh seed" in verdict.headline


def test_a_seed_that_nobody_survives_is_owned_up_to():
    verdict = judge(story({"adam": 0.9}, {"adam": [0.9, "diverged", 0.89]}).history)
    assert verdict.recommended.confirmed.seeds == 2
    assert "1 more seed" in verdict.text
    history = story({"adam": 0.9}, {"adam": ["diverged"] * 3}).history
    assert best(history).stage == "search"
    assert "No run on a fresh seed finished" in judge(history).text


def test_one_collapse_does_not_tie_everyone():
    verdict = judge(story(CLOSE, FRESH | {"sgd": [0.895, 0.895, 0.6]}, seconds={"adam": 9, "adamw": 9}).history)
    assert set(verdict.winners) == {"adam", "adamw"}
    assert "sgd is erratic across seeds (60.0% to 89.5%)" in verdict.headline


def test_one_image_on_a_small_validation_set_is_no_win():
    fresh = {"adam": [291 / 300] * 3, "sgd": [290 / 300] * 3}
    verdict = judge(story({"adam": 0.97, "sgd": 0.97}, fresh, val=300).history)
    assert (verdict.kind, verdict.small_validation) == ("tie", True)
    assert "too small" in verdict.text
    assert not judge(story(CLOSE, FRESH).history).small_validation


def test_without_seeds_nothing_is_claimed():
    history = story(CLOSE, seeds=0).history
    verdict = judge(history)
    assert (verdict.kind, verdict.winners, verdict.provisional) == ("unconfirmed", ["adam"], False)
    assert verdict.recommended.confirmed is None
    assert "not confirmed" in verdict.text
    assert best(history) is history.trials[0]


def test_one_seed_gives_no_interval_and_no_winner():
    verdict = judge(story(CLOSE, {name: scores[:1] for name, scores in FRESH.items()}, seeds=1).history)
    assert (verdict.kind, verdict.recommended.name) == ("unconfirmed", "adamw")
    assert verdict.recommended.confirmed.margin is None


def test_less_loss_is_better():
    verdict = judge(story(CLOSE, FRESH, metric="val_loss").history)
    assert verdict.winners == ["adamw", "adam"]
    assert verdict.recommended.confirmed.mean == pytest.approx(0.2887, abs=1e-4)
    assert verdict.headline.endswith("validation loss; sgd is 0.023 behind.")


@pytest.mark.parametrize(
    ("score", "words"), [(0.88, "points ahead."), (0.896, "within seed noise"), (0.91, "points behind.")]
)
def test_the_margin_over_the_baseline_is_honest(score, words):
    journal = story(CLOSE, FRESH)
    journal.run({"model": "mlp", "optimizer": "adam"}, [score], stage="baseline", seed=1)
    assert judge(journal.history).baseline.text.endswith(", unconfirmed.")
    for seed in (2, 3):
        journal.run({"model": "mlp", "optimizer": "adam"}, [score], stage="baseline", seed=seed)
    baseline = judge(journal.history).baseline
    assert baseline.gain.mean == pytest.approx(0.89667 - score, abs=1e-5)
    assert words in baseline.text


def test_a_compared_value_without_a_finalist_is_named():
    journal = story({"adam": 0.9}, seeds=0, space={"model": "mlp", "optimizer": ["adam", "sgd"]})
    assert "No trial of sgd has finished." in judge(journal.history).text


def test_finalists_are_the_top_few_finished_where_nothing_is_compared():
    history = make_sweep(compare=None).history
    done = [trial for trial in history.trials if trial.stage == "search" and trial.state == "complete"]
    assert finalists(history) == sorted(done, key=lambda trial: -trial.epochs[-1]["val_accuracy"])[:3]
    assert set(judge(history).winners) <= {trial.id for trial in finalists(history)}


def test_the_verdict_is_fixed_before_the_test_set_is_read():
    events = make_sweep().events
    first = next(index for index, event in enumerate(events) if event["event"] == "test")
    verdict = judge(History(events[:first]))
    assert not verdict.provisional
    assert verdict == judge(History(events))
    assert verdict == judge(History(e | {"accuracy": 0.0} if e["event"] == "test" else e for e in events))
