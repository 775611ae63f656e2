"""A search space, read from the plain form in which a spec and a journal hold it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from toprung.trainables.config import PARAMETERS, Value


@dataclass(frozen=True)
class Choice:
    """A fixed parameter is a choice of one."""

    values: tuple[Value, ...]


@dataclass(frozen=True)
class Range:
    low: float
    high: float
    log: bool = False
    step: float | None = None
    integer: bool = False


@dataclass(frozen=True)
class Per:
    """A domain for each value of another parameter. Under a value with no case, the parameter does not apply."""

    by: str
    cases: Mapping[str, "Domain"]


Domain = Choice | Range | Per


def label(value: Value) -> str:
    """A value as a key of `Per.cases`, and as the name of a compared value."""
    return str(value).lower() if isinstance(value, bool) or value is None else str(value)


def _domain(name: str, plain: Any, choices: Mapping[str, set[str]]) -> Domain:
    if not isinstance(plain, Mapping):
        return Choice(tuple(plain) if isinstance(plain, list) else (plain,))
    if "low" in plain:
        whole = all(isinstance(plain[bound], int) for bound in ("low", "high"))
        integer = PARAMETERS[name].kind is int if name in PARAMETERS else whole
        return Range(plain["low"], plain["high"], plain.get("log", False), plain.get("step"), integer)
    cases = {label(key): _domain(name, case, choices) for key, case in plain.items()}
    return Per(next(other for other, values in choices.items() if other != name and set(cases) <= values), cases)


def read_space(plain: Mapping[str, Any]) -> dict[str, Domain]:
    """The domains of a checked space, each after the parameters that it depends on."""
    simple = {name: value for name, value in plain.items() if not isinstance(value, Mapping)}
    choices = {name: set(map(label, value if isinstance(value, list) else [value])) for name, value in simple.items()}
    return {name: _domain(name, value, choices) for name, value in (simple | dict(plain)).items()}


def narrow(domain: Domain, config: Mapping[str, Value]) -> Choice | Range | None:
    """The domain that applies given the values chosen so far, or None if the parameter does not apply."""
    if not isinstance(domain, Per):
        return domain
    case = domain.cases.get(label(config[domain.by]))
    return None if case is None else narrow(case, config)
