"""A sweep's progress as Prometheus gauges, on the metrics port of the driver's node."""

from collections.abc import Mapping

from ray.util.metrics import Gauge


class Metrics:
    def __init__(self, name: str) -> None:
        self._tags = {"sweep": name}
        self._states: set[str] = set()
        self._trials = Gauge("toprung_trials", "Trials of a sweep, by state.", ("sweep", "state"))
        self._best = Gauge("toprung_best_score", "A sweep's best validation score so far.", ("sweep",))
        self._speed = Gauge("toprung_images_per_second", "Images trained on a second, over all slots.", ("sweep",))

    def update(self, states: Mapping[str, int], best: float | None, images_per_second: float) -> None:
        # A state that has emptied must fall to zero, not keep its last value.
        self._states |= states.keys()
        for state in self._states:
            self._trials.set(states.get(state, 0), self._tags | {"state": state})
        if best is not None:
            self._best.set(best, self._tags)
        self._speed.set(images_per_second, self._tags)
