"""Ctrl-C and SIGTERM."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

SIGNALS = (signal.SIGINT, signal.SIGTERM)


class Interrupted(KeyboardInterrupt):
    def __init__(self, number: int) -> None:
        super().__init__(signal.Signals(number).name)
        self.status = 128 + number


class _Signals:
    """Only the first signal counts: a second Ctrl-C would cut short the cleaning up after it."""

    react: Callable[[int], object] | None = None
    heard = False

    @classmethod
    def handle(cls, number: int, _: object) -> None:
        if cls.react and not cls.heard:
            cls.heard = True
            cls.react(number)


def _raise(number: int) -> None:
    raise Interrupted(number)


@contextmanager
def on_signal(react: Callable[[int], object] = _raise) -> Iterator[None]:
    """For the length of the block, either signal calls `react`; by default, it raises Interrupted."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    outer, _Signals.react = _Signals.react, react
    _Signals.heard &= outer is not None
    before = {number: signal.signal(number, _Signals.handle) for number in SIGNALS}
    try:
        yield
    finally:
        _Signals.react = outer
        for number, handler in before.items():
            signal.signal(number, handler)
