"""A chart as plain data. `static` draws it with seaborn and `interactive` with plotly, so the two cannot disagree."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
from numpy.typing import NDArray

ANNOTATED = 12  # the most classes whose cells have room for a number
Arrow = Literal["up", "down", "left", "right"]
Mark = Literal["line", "dashed", "step", "thread", "span", "point", "faint", "diamond", "cross", "bar"] | Arrow


@dataclass(frozen=True)
class Axis:
    title: str
    limits: tuple[float, float]  # from left to right, or from bottom to top
    log: bool = False
    percent: bool = False
    ticks: Mapping[float, str] | None = None  # None leaves them to the library

    def inside(self, value: float) -> bool:
        return min(self.limits) <= value <= max(self.limits)


@dataclass(frozen=True)
class Series:
    name: str  # clicking its legend entry hides every series of that name
    colour: str
    mark: Mark
    x: Sequence[float]
    y: Sequence[float]  # NaN breaks a line
    band: tuple[Sequence[float], Sequence[float]] | None = None  # below and above y
    trials: Sequence[int] | None = None  # the trial behind each point


@dataclass(frozen=True)
class Label:
    x: float
    y: float
    text: str


@dataclass(frozen=True)
class Panel:
    title: str
    x: Axis
    y: Axis
    series: Sequence[Series]
    labels: Sequence[Label] = ()  # each is written to the right of its point

    @property
    def dot_scale(self) -> float:
        """Dots shrink in a crowd."""
        return 0.55 if sum(len(one.trials or ()) for one in self.series) > 500 else 1


@dataclass(frozen=True)
class Matrix:
    """A confusion matrix: a row for each true class."""

    title: str
    classes: Sequence[str]
    counts: NDArray[np.int64]
    totals: Sequence[int]  # of each row, with any columns that were left out

    @property
    def shares(self) -> NDArray[np.float64]:
        return self.counts / np.maximum(self.totals, 1)[:, None]

    @property
    def narrow(self) -> bool:
        """Whether the names fit under their columns without being turned."""
        return len(self.classes) <= 20 and max(map(len, self.classes)) <= 2

    @property
    def labels(self) -> dict[tuple[int, int], str]:
        """The percentages to write in cells, by row and column."""
        shares = self.shares
        cells = np.argwhere(shares > 0.005).tolist() if len(self.classes) <= ANNOTATED else []
        return {(row, column): f"{100 * shares[row, column]:.0f}" for row, column in cells}


@dataclass(frozen=True)
class Key:
    name: str
    colour: str
    mark: Mark


@dataclass(frozen=True)
class Chart:
    name: str
    title: str
    caption: str
    panels: Sequence[Panel | Matrix]
    legend: Sequence[Key] = field(default_factory=list)
    columns: int = 1
    size: tuple[float, float] = (4.8, 3.0)  # of one panel, in inches; on a page the width follows the window
    scrolls: bool = False  # too wide to squeeze onto a phone


def shorten(text: str, width: int = 24) -> str:
    """One line of at most `width` characters. Both ends stay, since long names often share a start."""
    text = " ".join("".join(letter if letter.isprintable() else " " for letter in text).split())
    return text if len(text) <= width else f"{text[: width // 2]}…{text[-((width - 1) // 2) :]}"


def shorten_all(names: Sequence[str]) -> list[str]:
    """Short, but longer where that would make two of them alike."""
    for width in (22, 30, 40):
        short = [shorten(name, width) for name in names]
        if len(set(short)) == len(set(names)):
            break
    return short


def finite(value: float | None) -> float:
    return math.nan if value is None else value
