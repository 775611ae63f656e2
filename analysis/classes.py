"""Precision, recall, F1 and specificity by class, from the sparse confusion of a `test` event."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray


@dataclass(frozen=True)
class ClassScore:
    name: str
    precision: float
    recall: float
    f1: float
    specificity: float
    support: int  # images that truly are of this class


@dataclass(frozen=True)
class ClassReport:
    classes: tuple[ClassScore, ...]
    macro: ClassScore  # over the classes that occur or are predicted, as scikit-learn averages
    accuracy: float
    confusion: tuple[tuple[int, int, int], ...]  # true, predicted, count

    def matrix(self, *, normalized: bool = False) -> "NDArray[np.float64]":
        """A row for each true class; normalized, a row sums to 1."""
        import numpy as np

        counts = np.zeros((len(self.classes),) * 2)
        for true, predicted, count in self.confusion:
            counts[true, predicted] += count
        return counts / counts.sum(axis=1, keepdims=True).clip(min=1) if normalized else counts


def _share(part: int, whole: int) -> float:
    return part / whole if whole else 0.0


def class_report(confusion: Iterable[Sequence[int]], names: Sequence[str]) -> ClassReport:
    """`confusion` lists `[true, predicted, count]`. A share of nothing counts as 0."""
    cells = tuple((true, predicted, count) for true, predicted, count in confusion)
    actual, called, right = Counter[int](), Counter[int](), Counter[int]()
    for true, predicted, count in cells:
        actual[true] += count
        called[predicted] += count
        right[true] += count * (true == predicted)
    total = actual.total()
    rows = tuple(
        ClassScore(
            name,
            precision=_share(right[i], called[i]),
            recall=_share(right[i], actual[i]),
            f1=_share(2 * right[i], actual[i] + called[i]),
            specificity=1 - _share(called[i] - right[i], total - actual[i]),
            support=actual[i],
        )
        for i, name in enumerate(names)
    )
    seen = [
        (row.precision, row.recall, row.f1, row.specificity) for i, row in enumerate(rows) if actual[i] or called[i]
    ]
    precision, recall, f1, specificity = map(fmean, zip(*seen, strict=True))
    macro = ClassScore("macro average", precision, recall, f1, specificity, total)
    return ClassReport(rows, macro, right.total() / total, cells)
