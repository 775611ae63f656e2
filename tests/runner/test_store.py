from toprung.analysis.history import History, Trial
from toprung.sweeps.runner.store import Store


def store_with(tmp_path, names, epochs, budget=250):
    history = History()
    history.spec = {"checkpoint_budget": budget}
    history.trials = [Trial(id, "search", {}, 0, epochs=[{}] * count) for id, count in enumerate(epochs)]
    (tmp_path / "checkpoints").mkdir()
    for name in names:
        (tmp_path / "checkpoints" / f"{name}.safetensors").write_bytes(b"x" * 100)
    return Store(tmp_path, history)


def held(store):
    return sorted(path.stem for path in store.path.iterdir())


def test_after_a_crash_the_newest_checkpoint_that_the_journal_knows_is_used(tmp_path):
    store = store_with(tmp_path, ["0-1", "0-10", "0-3", "0-12", "1-1", "2-1", ".abc.partial"], [10, 0])
    assert held(store) == ["0-10"]
    assert (store.epoch(0), store.epoch(1)) == (10, 0)


def test_the_least_wanted_go_first_and_the_needed_never(tmp_path):
    store = store_with(tmp_path, ["0-1", "1-1", "2-1", "3-1"], [1] * 4)
    store.evict(needed={2}, wanted=[3, 0])
    assert held(store) == ["2-1", "3-1"]
