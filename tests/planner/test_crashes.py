import contextlib
from collections import Counter
from random import Random

import pytest
from planner.world import BASELINE, Crash, World, bowl

from toprung.analysis import journal, verdict

SPEC = {"trials": 9, "epochs": 5, "seeds": 2, "baseline": BASELINE}


def outcome(world):
    return [(t.stage, t.config, t.seed, t.state, len(t.epochs), bool(t.test)) for t in world.history.trials]


def check(world, trials):
    everything = world.history.trials
    assert len(world.trials()) == trials
    assert len({(tuple(trial.config.items()), trial.seed) for trial in everything}) == len(everything)
    for trial in everything:
        assert trial.state != "running"
        assert [row["epoch"] for row in trial.epochs] == list(range(1, len(trial.epochs) + 1))
        assert trial.state != "complete" or len(trial.epochs) == world.history.spec["epochs"]
    assert max(Counter(event["trial"] for event in world.events if event["event"] == "test").values()) == 1
    assert verdict.best(world.history).test


def crashed(at, slots, **spec):
    world = World(**spec)
    world.crash_at = at
    with pytest.raises(Crash):
        world.run(slots)
    return world.events


@pytest.mark.parametrize("spec", [{"search": "tpe", "trials": 13}, {"compare": "optimizer"}, {"seeds": 0}])
def test_on_one_slot_a_crash_at_any_event_changes_nothing(spec):
    whole = World(**SPEC | spec).run()
    for at in range(2, len(whole.events)):
        assert outcome(World(crashed(at, 1, **SPEC | spec)).run()) == outcome(whole), at


@pytest.mark.parametrize("checkpoints", [True, False])
def test_on_several_slots_a_crash_at_any_event_loses_nothing(checkpoints):
    for at in range(2, len(World(**SPEC).run(3).events)):
        check(World(crashed(at, 3, **SPEC)).run(2, checkpoints=checkpoints), trials=9)


def test_trials_left_running_go_first():
    world = World(crashed(12, 4, pruning="none", space=BASELINE | {"dropout": {"low": 0.0, "high": 0.5}}))
    assert [world.planner.next().trial for _ in range(5)] == [0, 1, 2, 3, 4]
    assert [event["event"] for event in world.events[12:]] == ["start", "trial"]


def test_a_journal_cut_at_any_byte_is_finished(tmp_path):
    whole = World(trials=3, epochs=2, seeds=1).run()
    writer = journal.Writer(tmp_path)
    for event in whole.events:
        writer.append(event)
    writer.close()
    content = (tmp_path / journal.NAME).read_bytes()
    with (tmp_path / journal.NAME).open("r+b") as file:
        for cut in range(len(content), content.index(b"\n"), -1):
            file.truncate(cut)
            events = journal.read(tmp_path)
            assert events == whole.events[: content.count(b"\n", 0, cut)]
            assert outcome(World(events).run()) == outcome(whole)


@pytest.mark.parametrize("seed", range(150))
def test_any_sweep_survives_any_mishaps(seed):
    random = Random(seed)

    def curve(trial, epoch):
        luck = random.random()
        if luck < 0.04 and trial.stage == "search":
            raise (ConnectionError if luck < 0.03 else RuntimeError)("mishap")
        return bowl(trial, epoch)

    trials = random.randint(12, 30)
    world = World(
        curve=curve, seed=seed, trials=trials, epochs=random.choice([1, 2, 3, 9, 20]), seeds=random.randint(0, 3),
        compare=random.choice([None, "optimizer", "batch_size"]), keep=random.choice(["last", "best"]),
        baseline=random.choice([None, BASELINE]), timeout=random.choice([None, 5, 30]),
    )  # fmt: skip
    for changes in ({}, {}, {"trials": trials + 5}, {"timeout": None}):
        world.crash_at = len(world.events) + random.randint(0, 120)
        with contextlib.suppress(Crash):
            world.run(random.choice([1, 2, 7]), checkpoints=random.random() < 0.7)
        world = World(world.events, curve=curve, changes=changes)
    check(world.run(3), trials + 5)
    if world.history.spec["compare"]:
        alive = {trial.group for trial in world.trials() if trial.state in ("pruned", "complete")}
        assert {trial.group for trial in world.trials(state="complete")} == alive
