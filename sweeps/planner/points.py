"""The configurations in a space: how many, all of them, or the one at a point of the unit cube."""

import math
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from toprung.analysis.space import Choice, Domain, Per, Range, narrow
from toprung.trainables.config import Value

Space = Mapping[str, Domain]
Values = dict[str, Value]


def _step(domain: Range) -> float | None:
    return domain.step or (1 if domain.integer else None)


def _count(domain: Choice | Range) -> float:
    if isinstance(domain, Choice):
        return len(set(domain.values))
    if step := _step(domain):
        return math.floor((domain.high - domain.low) / step + 1e-9) + 1
    return 1 if domain.low == domain.high else math.inf


def _nth(domain: Range, index: int) -> float:
    value = domain.low + index * (_step(domain) or 0)
    return round(value) if domain.integer else float(f"{value:.12g}")  # 0.3, not 0.30000000000000004


def _values(domain: Choice | Range) -> Iterator[Value]:
    if isinstance(domain, Choice):
        return iter(dict.fromkeys(domain.values))
    return (_nth(domain, index) for index in range(int(_count(domain))))


def _ends(domain: Range) -> tuple[float, float]:
    """The range on its own scale, widened by half a step so that the end values are as likely as the others."""
    half = (_step(domain) or 0) / 2
    if domain.log:
        return math.log(max(domain.low - half, domain.low / 2)), math.log(domain.high + half)
    return domain.low - half, domain.high + half


def value_at(domain: Choice | Range, share: float) -> Value:
    """The value that lies `share` of the way through a domain."""
    if isinstance(domain, Choice):
        return domain.values[min(int(share * len(domain.values)), len(domain.values) - 1)]
    low, high = _ends(domain)
    value = low + share * (high - low)
    value = min(max(math.exp(value) if domain.log else value, domain.low), domain.high)
    if step := _step(domain):
        return _nth(domain, min(round((value - domain.low) / step), int(_count(domain)) - 1))
    return float(value)


def share_of(domain: Range, value: Any) -> float:
    """The inverse of `value_at`."""
    low, high = _ends(domain)
    share = ((math.log(value) if domain.log else value) - low) / (high - low) if high > low else 0.5
    return float(min(max(share, 0), 1))


def build(space: Space, pick: Callable[[str, Choice | Range], Value]) -> Values:
    """A configuration, asking `pick` for each parameter that applies."""
    config: Values = {}
    for name, domain in space.items():
        if (narrowed := narrow(domain, config)) is not None:
            config[name] = pick(name, narrowed)
    return config


def _expand(domains: list[tuple[str, Domain]], config: Values) -> Iterator[Values]:
    if not domains:
        yield config
        return
    (name, domain), *rest = domains
    if (narrowed := narrow(domain, config)) is None:
        yield from _expand(rest, config)
    else:
        for value in _values(narrowed):
            yield from _expand(rest, config | {name: value})


def every(space: Space) -> Iterator[Values]:
    """Each configuration of a finite space."""
    return _expand(list(space.items()), {})


def _parents(domain: Domain) -> set[str]:
    return {domain.by}.union(*map(_parents, domain.cases.values())) if isinstance(domain, Per) else set()


def size(space: Space) -> float:
    """The number of configurations, which is infinite if a range is continuous."""
    parents = set[str]().union(*map(_parents, space.values()))
    others = [domain for name, domain in space.items() if name not in parents]
    return sum(
        math.prod(_count(narrowed) for domain in others if (narrowed := narrow(domain, config)) is not None)
        for config in every({name: domain for name, domain in space.items() if name in parents})
    )
