from random import Random

import pytest
from planner.world import BASELINE, World, bowl

from toprung.analysis import verdict

LINE = {"model": "mlp", "optimizer": ["sgd", "momentum", "adam"], "dropout": {"low": 0.1, "high": 0.3}}


def level(trial, epoch):
    return 0.9 - 0.1 / epoch + Random(repr((trial.config, trial.seed, epoch))).gauss(0, 0.002)


@pytest.mark.parametrize("compare", [None, "optimizer"])
@pytest.mark.parametrize(("trials", "epochs"), [(56, 9), (200, 9), (100, 50)])
def test_the_audit_takes_about_a_tenth_and_draws_on_several_rungs(compare, trials, epochs):
    world = World(space=LINE, curve=level, seeds=1, compare=compare, trials=trials, epochs=epochs).run(2)
    audited = [trial for trial in world.trials() if trial.audited_from]
    spent = sum(epochs - trial.audited_from for trial in audited)
    assert 0.06 < spent / (sum(len(trial.epochs) for trial in world.trials()) - spent) < 0.14
    assert {trial.state for trial in audited} == {"complete"}
    assert len({trial.audited_from for trial in audited}) > 1


def test_an_audited_trial_can_win():
    world = World(space=LINE, curve=lambda t, e: level(t, e) + 0.05 * bool(t.audited_from), seeds=1).run()
    assert verdict.finalists(world.history)[0].audited_from


def test_without_seeds_only_the_best_and_the_baseline_are_tested():
    world = World(baseline=BASELINE).run(2)
    assert not world.trials("confirm") and not any(trial.audited_from for trial in world.trials())
    best = max(world.trials(state="complete"), key=lambda trial: trial.epochs[-1]["val_accuracy"])
    assert world.tested() == [*world.trials("baseline"), best]


@pytest.mark.parametrize("slots", [1, 2, 40])
def test_finalists_share_fresh_seeds_and_are_tested_last(slots):
    world = World(space=LINE, curve=level, compare="optimizer", seeds=3, baseline=BASELINE).run(slots)
    finalists, confirms = verdict.finalists(world.history), world.trials("confirm")
    seeds = {trial.seed for trial in confirms}
    assert len(seeds) == 3 and not seeds & {trial.seed for trial in world.trials()}
    assert sorted((t.finalist, t.seed) for t in confirms) == sorted((f.id, s) for f in finalists for s in seeds)
    assert all(trial.config == world.history.trials[trial.finalist].config for trial in confirms)
    assert {trial.seed for trial in world.trials("baseline")} == seeds
    assert world.tested() == sorted(world.trials("baseline") + confirms, key=lambda trial: trial.id)
    assert [event["event"] for event in world.events[-12:]] == ["test"] * 12


def test_a_finalist_that_is_clearly_out_gets_no_more_seeds():
    world = World(space=LINE, curve=lambda t, e: level(t, e) - 0.06 * (t.group == "sgd"), compare="optimizer", seeds=5)
    groups = [trial.group for trial in world.run().trials("confirm")]
    assert groups.count("sgd") <= 2 and groups.count("adam") == 5


def test_test_scores_change_no_choice():
    def story(test_score):
        world = World(search="tpe", seeds=2, trials=14, baseline=BASELINE).run(2, test_score=test_score)
        world = World(world.events, changes={"trials": 30}).run(2, test_score=test_score)
        return [event | {"accuracy": None} for event in world.events], verdict.best(world.history).id

    assert story(lambda trial: trial / 100) == story(lambda trial: 1 - trial / 100)


@pytest.mark.parametrize("compare", [None, "optimizer"])
@pytest.mark.parametrize("seed", range(4))
def test_more_trials_extend_a_finished_sweep(compare, seed):
    first = World(seeds=2, trials=12, compare=compare, seed=seed, baseline=BASELINE).run(2)
    assert World(first.events).planner.done
    world = World(first.events, changes={"trials": 40}).run(2)
    assert (len(world.trials()), len(world.trials("baseline"))) == (40, 2)
    runs = [(trial.finalist, trial.seed) for trial in world.trials("confirm")]
    assert len(set(runs)) == len(runs)
    for finalist in verdict.contenders(world.history):
        assert len([trial for trial in world.tested() if trial.finalist == finalist.id]) == 2
    assert len([event for event in world.events if event["event"] == "test"]) == len(world.tested())


@pytest.mark.parametrize("slots", [1, 3])
@pytest.mark.parametrize("compare", [None, "optimizer"])
def test_a_timeout_at_any_moment_winds_up_and_can_be_lifted(slots, compare):
    spec = {"space": LINE, "curve": level, "seeds": 2, "trials": 9, "compare": compare, "baseline": BASELINE}
    for timeout in range(1, int(World(**spec).run(slots).now), 2):
        world = World(timeout=timeout, **spec).run(slots)
        late = [event for event in world.events if event["clock"] > timeout]
        finished = [trial for trial in world.trials(state="complete") if trial.ended <= timeout]
        assert world.now <= timeout + (1 if finished else 9)
        assert not any(event["event"] == "trial" for event in late) or len(world.trials()) == 1
        assert verdict.best(world.history).test
        assert all(trial.state != "running" for trial in world.history.trials)

        world = World(world.events, curve=level, changes={"timeout": None}).run(slots)
        assert len(world.trials()) == 9
        assert all(t.state == "complete" for t in world.history.trials if t.stage != "search" or t.audited_from)
        assert verdict.best(world.history).stage == "confirm"


def test_after_a_timeout_trials_start_until_one_finishes():
    world = World(timeout=1, curve=lambda trial, epoch: None if trial.id < 4 and epoch == 5 else 0.5).run(2)
    assert [trial.state for trial in world.trials()][:5] == ["diverged"] * 4 + ["complete"]
    assert len(world.tested()) == 1


@pytest.mark.parametrize(("losses", "state"), [(3, "complete"), (4, "failed")])
def test_a_lost_worker_is_retried_three_times(losses, state):
    def curve(trial, epoch):
        if epoch == 4 and trial.retries < losses:
            raise ConnectionError("worker lost")
        return 0.5

    [trial] = World(curve=curve, trials=1).run().trials()
    assert (trial.state, trial.retries, trial.error) == (state, 3, "worker lost" if state == "failed" else None)


def test_a_lost_test_is_retried_and_then_recorded_with_its_error():
    world = World(World(space=BASELINE).run().events[:-1])
    for _ in range(4):
        assert world.planner.next().task == "test"
        assert not world.planner.done
        world.planner.fail(0, "worker lost", retry=True)
    assert world.planner.done
    assert (world.trials()[0].state, world.trials()[0].test["error"]) == ("complete", "worker lost")


@pytest.mark.parametrize("spec", [{}, {"seeds": 3, "compare": "optimizer", "baseline": BASELINE}, {"pruning": "none"}])
def test_remaining_foretells_the_epochs(spec):
    guesses = []
    world = World(space=LINE, curve=level, trials=48, **spec)
    world.run(2, watch=lambda world: guesses.append(world.trained + world.planner.remaining()))
    assert guesses == pytest.approx([world.trained] * len(guesses), rel=0.1)
    assert world.planner.remaining() == 0


@pytest.mark.parametrize("spec", [{}, {"seeds": 3, "compare": "optimizer", "baseline": BASELINE}, {"seeds": 2}])
def test_the_checkpoints_named_are_those_that_get_used(spec):
    dropped, evicted = set(), set()

    def watch(world):
        needed, wanted = world.planner.checkpoints()
        trials = world.history.trials
        assert {trial.id for trial in trials if trial.state == "running"} <= needed
        assert not needed & set(wanted)
        evicted.update(trial.id for trial in trials if trial.state == "complete" and trial.id not in needed)
        if len(trials) > 48:
            dropped.update(t.id for t in trials if t.state == "pruned" and t.id not in wanted[: len(wanted) * 2 // 3])
        for order in world.orders[-1:]:
            assert order.trial not in (evicted if order.task == "test" and not trials[order.trial].test else dropped)

    world = World(curve=bowl, trials=48, **spec).run(watch=watch)
    needed, _ = world.planner.checkpoints()
    assert verdict.best(world.history).id in needed - evicted
    assert len(needed) <= 3


def test_a_trial_that_keeps_making_progress_outlives_any_number_of_lost_workers():
    def curve(trial, epoch):
        if epoch > trial.retries and epoch > len(trial.epochs):
            raise ConnectionError("worker lost")
        return bowl(trial, epoch)

    [trial] = World(space=BASELINE, trials=1, curve=curve).run().history.trials
    assert (trial.state, trial.retries) == ("complete", len(trial.epochs))
