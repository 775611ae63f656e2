"""Per-value mappings, such as a range for each optimizer: whose values are their keys?"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from toprung.analysis.space import Choice, Range, label
from toprung.sweeps.spec.domains import RANGE_KEYS, is_cases, read_value
from toprung.sweeps.spec.nodes import Layer, Node
from toprung.sweeps.spec.sources import Sources
from toprung.trainables.config import PARAMETERS, Value
from toprung.trainables.errors import BadInput


@dataclass(frozen=True, eq=False)
class Leaf:
    domain: Choice | Range | None  # None asks for the default
    node: Node
    searched: bool = False  # `auto`: the default is a range

    @property
    def fixed(self) -> tuple[Value, ...]:
        """Its value, if it has only one."""
        return self.domain.values if isinstance(self.domain, Choice) and len(self.domain.values) == 1 else ()


@dataclass(frozen=True)
class Cases:
    by: str
    cases: Mapping[str, "Written"]


Written = Leaf | Cases
Choices = Mapping[str, tuple[Value, ...]]


def pick(written: Written, config: Mapping[str, Value]) -> Leaf | None:
    if isinstance(written, Leaf):
        return written
    case = written.cases.get(label(config[written.by])) if written.by in config else None
    return None if case is None else pick(case, config)


def leaves(written: Written) -> Iterator[tuple[Leaf, dict[str, str]]]:
    """Each leaf, with the keys that lead to it."""
    if isinstance(written, Leaf):
        yield written, {}
        return
    for key, case in written.cases.items():
        for leaf, path in leaves(case):
            yield leaf, {written.by: key} | path


def _spelt(by: str, key: Any, node: Node, sources: Sources) -> str | None:
    """The label of the value of `by` that a key spells, swept or not."""
    if by == "model":
        return sources.named(key)
    try:
        return label(read_value(by, node.holding(key)))
    except BadInput:
        return None


def _by(name: str, node: Node, choices: Choices, sources: Sources) -> str | None:
    spelt = {by: {_spelt(by, key, node, sources) for key in node.value} - {None} for by in choices if by != name}
    swept = {by: len(keys & set(map(label, choices[by]))) for by, keys in spelt.items()}
    named = {by: by in ("model", "optimizer", "schedule") and bool(keys) for by, keys in spelt.items()}
    rank = {by: (named[by], swept[by], len(choices[by]) > 1) for by in spelt if named[by] or swept[by]}
    best = [by for by in rank if rank[by] == max(rank.values())]
    # A filled spec gives lr by pretrained, whatever else is true or false.
    if len(best) > 1 and (name, best[0]) != ("lr", "pretrained") and len(choices[best[0]]) > 1:
        node.refuse(f"the keys of {name} are values of both {best[0]} and {best[1]}; make those differ")
    return best[0] if best else None


def read_cases(name: str, node: Node, choices: Choices, sources: Sources, leaf: Callable[[str, Node], Leaf]) -> Written:
    if node.value is None and name in PARAMETERS:
        return Leaf(None, node)
    if not is_cases(node):
        return leaf(name, node)
    if not node.value:
        node.must_be(name, "a value, a list, a range, or one of those for each optimizer")
    by = _by(name, node, choices, sources)
    if by is None and node.layer is Layer.BUILT_IN:
        return Cases("model", {})
    if by is None:
        key = next(iter(node.value))
        swept = [
            label(value) for by, values in choices.items() if len(values) > 1 or by == "optimizer" for value in values
        ]
        stranger: Node = node.value[key]
        stranger.refuse_name(f"key of {name}", str(key), [*RANGE_KEYS, *swept])
    cases: dict[str, Written] = {}
    for key, case in node.value.items():
        spelt = _spelt(by, key, node, sources) or case.refuse_name(by, str(key), map(label, choices[by]))
        if spelt in cases:
            case.refuse(f'"{spelt}" is repeated under {name}; keep one')
        others = {other: values for other, values in choices.items() if other != by}
        cases[spelt] = read_cases(name, case, others, sources, leaf)
    return Cases(by, cases)
