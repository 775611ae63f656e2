"""One parameter's value, list or range, checked against what is legal for it."""

import math
import re
from functools import cache
from typing import Any

from pydantic import ConfigDict, TypeAdapter, ValidationError

from toprung.analysis.space import Choice, Domain, Per, Range, label
from toprung.sweeps.spec.nodes import Node
from toprung.sweeps.spec.settings import is_off
from toprung.trainables.config import AUGMENTATIONS, PARAMETERS, Parameter, Value
from toprung.trainables.errors import match

RANGE_KEYS = ("low", "high", "log", "step")
_KINDS = {int: "a whole number", float: "a number", bool: "true or false"}


@cache
def _adapter(kind: type) -> TypeAdapter[Any]:
    return TypeAdapter(kind, config=ConfigDict(allow_inf_nan=False))


def _typed(name: str, node: Node, legal: Parameter) -> Any:
    bounds = {"at least": legal.at_least, "above": legal.above, "below": legal.below}
    limits = " and ".join(f"{word} {bound:g}" for word, bound in bounds.items() if bound is not None)
    must = ", ".join(filter(None, [_KINDS[legal.kind], limits]))
    try:
        value = _adapter(legal.kind).validate_python(node.value)
    except ValidationError:
        comma = isinstance(node.value, str) and "," in node.value
        node.must_be(name, must + ("; write decimals with a point, and a choice as [a, b]" if comma else ""))
    if isinstance(value, int) and abs(value) >= 2**63:
        node.must_be(name, "far smaller")
    if (
        (isinstance(node.value, bool) and legal.kind is not bool)
        or (legal.at_least is not None and value < legal.at_least)
        or (legal.above is not None and value <= legal.above)
        or (legal.below is not None and value >= legal.below)
    ):
        node.must_be(name, must)
    return value


def _augment(node: Node) -> str:
    if not isinstance(node.value, str):
        node.must_be("augment", PARAMETERS["augment"].about)
    words = re.split(r"\s*[+,]\s*|\s+", node.value.strip())
    chosen = {match(word, AUGMENTATIONS) or node.refuse_name("augmentation", word, AUGMENTATIONS) for word in words}
    return "+".join(word for word in AUGMENTATIONS if word in chosen)


def read_value(name: str, node: Node) -> Value:
    legal = PARAMETERS.get(name)
    if legal is None:
        value = node.value
        if not isinstance(value, Value) or (isinstance(value, float) and not math.isfinite(value)):
            node.must_be(f"a value of {name}", "a finite number, text, true, false or null")
        if value in ("yes", "no"):  # as text, "no" would reach the model as something true
            node.refuse(f"{name} is {node}, which is text; write true or false")
        return value
    if legal.kind is not str:
        typed: Value = _typed(name, node, legal)
        return typed
    if is_off(node) and (name == "augment" or "none" in legal.choices):
        return "none"
    if name == "augment":
        return _augment(node)
    text, choices = node.words(name), list(map(str, legal.choices))
    if "," in text:
        node.refuse(f"{name} is {node}; write a choice as [{text}]")
    return match(text, choices) or node.refuse_name(name, text, choices)


def items(name: str, node: Node) -> list[Node]:
    if node.value == []:
        node.refuse(f"{name} is an empty choice; list at least one value, or leave {name} out")
    return node.value if isinstance(node.value, list) else [node]


def choice(name: str, node: Node, values: list[Value]) -> Choice:
    seen = set()
    for item, value in zip(items(name, node), values, strict=True):
        if label(value) in seen:
            item.refuse(f"{name} lists {label(value)} twice; keep one")
        seen.add(label(value))
    return Choice(tuple(values))


def is_cases(node: Node) -> bool:
    """Whether it gives a domain for each value of another parameter. `step` alone is a schedule's name."""
    return isinstance(node.value, dict) and not any(match(str(key), RANGE_KEYS[:3]) for key in node.value)


def _range(name: str, node: Node) -> Choice | Range:
    parts = {
        match(str(key), RANGE_KEYS) or part.refuse_name("key of a range", str(key), RANGE_KEYS): part
        for key, part in node.value.items()
    }
    for bound in ("low", "high"):
        if bound not in parts:
            node.refuse(f"the range of {name} has no {bound}; give both low and high")
    step_node = parts["step"] if "step" in parts and parts["step"].value is not None else None
    whole = all(isinstance(part.value, int) for part in (parts["low"], parts["high"], step_node) if part)
    legal = PARAMETERS.get(name, Parameter("", int if whole else float))
    if legal.kind not in (int, float):
        node.refuse(f"{name} is not a number, so it has no range; list its values as [a, b]")
    log = "log" in parts and _typed("log", parts["log"], Parameter("", bool))
    if log and _typed(f"low of {name}", parts["low"], Parameter("", float)) <= 0:
        parts["low"].refuse(f"the log range of {name} starts at {parts['low']}; raise low above 0, or drop log")
    low, high = (_typed(f"{bound} of {name}", parts[bound], legal) for bound in ("low", "high"))
    if low > high:
        node.refuse(f"low ({parts['low']}) is above high ({parts['high']}) for {name}; swap them")
    if low == high:
        return Choice((low,))
    step = step_node and _typed(f"step of {name}", step_node, Parameter("", legal.kind, above=0))
    if step and log:
        node.refuse(f"the range of {name} has both log and step; drop one, or list the values")
    if step and not 1 - 1e-9 <= (high - low) / step < math.inf:
        node.refuse(f"a step of {step_node} does not fit between low and high of {name}; change it")
    return Range(low, high, log, step, legal.kind is int)


def read_domain(name: str, node: Node) -> Choice | Range:
    if isinstance(node.value, dict):
        return _range(name, node)
    return choice(name, node, [read_value(name, item) for item in items(name, node)])


def count(domain: Choice | Range) -> float:
    """How many values it has: infinitely many if it is continuous."""
    if isinstance(domain, Choice):
        return float(len(domain.values))
    step = domain.step or domain.integer
    return ((domain.high - domain.low) / step + 1e-9) // 1 + 1 if step else math.inf


def plain(domain: Domain) -> Any:
    """The form that `read_space` reads."""
    match domain:
        case Per():
            return {key: plain(case) for key, case in domain.cases.items()}
        case Choice():
            return domain.values[0] if len(domain.values) == 1 else list(domain.values)
    extras = {"log": domain.log, "step": domain.step}
    return {"low": domain.low, "high": domain.high} | {key: value for key, value in extras.items() if value}
