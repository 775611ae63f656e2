"""Whether a range held the search back, and the command that widens it."""

import json
import math
import shlex
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from statistics import linear_regression, median
from typing import Any, Literal

from toprung.analysis import seeds, wording
from toprung.analysis.confirmation import finished, merit
from toprung.analysis.findings import ranks
from toprung.analysis.findings.types import Binding
from toprung.analysis.history import History, Trial
from toprung.analysis.space import Choice, Per, Range, label, narrow
from toprung.trainables.config import PARAMETERS, Config
from toprung.trainables.optimizers import OPTIMIZERS

Edge = Literal["low", "high"]

OUTER = 0.75  # how far towards an edge a value must lie to crowd it
TREND = 1.64  # standard errors of a rank correlation
UNUSUAL = 10  # times beyond the optimizer's usual rates


def position(domain: Range, value: Any) -> float:
    """From 0 at the low end to 1 at the high end, on the range's own scale."""
    low, point, high = (math.log(x) if domain.log else float(x) for x in (domain.low, value, domain.high))
    return (point - low) / (high - low)


@dataclass(frozen=True)
class _Case:
    """The trials that searched one range for one optimum."""

    parameter: str
    names: tuple[str, ...]  # the values that set them apart from the rest of the sweep
    path: tuple[str, ...]  # to the range, within the parameter's entry in the spec
    domain: Range
    usual: tuple[float, float] | None  # the optimizer's default learning rates


def _case(history: History, name: str, config: Mapping[str, Any]) -> _Case | None:
    domain, path, apart = history.space[name], [], []
    while isinstance(domain, Per):
        path.append(label(config[domain.by]))
        apart.append(domain.by)
        domain = domain.cases.get(path[-1], Choice(()))
    if name == "lr":
        # The best rate differs with everything that is compared, even under one shared range.
        apart += ["optimizer", history.spec["compare"]]
        if isinstance(domain, Choice) and (rates := [rate for rate in domain.values if isinstance(rate, int | float)]):
            domain = Range(min(rates), max(rates), log=True)
    if not isinstance(domain, Range) or domain.low == domain.high:
        return None
    varied = (key for key in dict.fromkeys(apart) if key in config and key != name and _varies(history, key, config))
    names = tuple(wording.value_name(key, config[key]) for key in varied)
    return _Case(name, names, tuple(path), domain, OPTIMIZERS[config["optimizer"]].lr_range if name == "lr" else None)


def _varies(history: History, name: str, config: Mapping[str, Any]) -> bool:
    domain = narrow(history.space[name], config)
    return not isinstance(domain, Choice) or len(domain.values) > 1


def _cases(history: History, search: list[Trial]) -> dict[_Case, list[Trial]]:
    # A case follows from the choices alone, and a large sweep repeats few of those.
    choices = [name for name, domain in history.space.items() if isinstance(domain, Choice)]
    alike = defaultdict(list)
    for trial in search:
        alike[tuple(map(trial.config.get, choices))].append(trial)
    cases: dict[_Case, list[Trial]] = defaultdict(list)
    for name in history.space:
        for trials in alike.values():
            if name in trials[0].config and (case := _case(history, name, trials[0].config)):
                cases[case] += trials
    return cases


def _too_hot(history: History, trials: list[Trial], middling: float) -> bool:
    """Whether three in four trials died of their rate. At a low rate, learning nothing is slowness instead."""
    chance = ranks.guessing(history)
    dead = [
        trial.state == "diverged"
        or (trial.epochs[-1]["val_accuracy"] <= chance and Config.of(trial.config).peak_lr > middling)
        for trial in trials
    ]
    return len(dead) > 1 and sum(dead) >= 0.75 * len(dead)


def _evidence(history: History, case: _Case, trials: list[Trial], edge: Edge) -> str | None:
    """Why the range binds at this edge, if it does."""

    def reach(trial: Trial) -> float:
        share = position(case.domain, trial.config[case.parameter])
        return share if edge == "high" else 1 - share

    if case.usual and edge == "low" and _too_hot(history, trials, math.sqrt(math.prod(case.usual))):
        return "most trials diverged or learnt nothing"
    done = [trial for trial in trials if finished(history, trial)]
    if not done:
        return None
    leader = reach(max(done, key=lambda trial: merit(history, trial)))
    scored = ranks.merits_at(history, trials, ranks.common_epoch(trials))
    points = sorted(((reach(trial), value) for trial, value in scored), key=lambda point: -point[1])
    trend = (ranks.spearman(*zip(*points, strict=True)) or 0) * math.sqrt(len(points) - 1)

    # Few trials cannot outvote their other settings, so rates far from the usual bind unless the scores object.
    if case.usual and (leader >= 0.5 or trend > -TREND):
        low, high = case.usual
        low /= 10 if trials[0].config.get("pretrained") else 1
        if case.domain.high * UNUSUAL <= low if edge == "high" else case.domain.low >= high * UNUSUAL:
            return f"the usual rates, {low:g} to {high:g}, lie far beyond it"

    # The three best, against the outer quarter or, where few trials fell there, the two outermost.
    top = [x for x, _ in points[: max(3, len(points) // 10)]]
    if leader < OUTER or median(top) < min(OUTER, min(sorted(x for x, _ in points)[-2:])) or trend < TREND:
        return None
    # Scores that have levelled off by the edge would gain nothing beyond it.
    outer = [(x, value) for x, value in points if x >= 0.5 - 1e-9]
    if len({x for x, _ in outer}) < 2 or not all(math.isfinite(value) for x, value in outer if x >= OUTER):
        return None
    xs, ys = zip(*((x, max(value, _worst(points))) for x, value in outer), strict=True)
    gain = linear_regression(xs, ys).slope / 2
    noise = 0 if history.metric == "val_loss" else seeds.sampling_error(points[0][1], history.data.sizes["val"])
    if gain < 2 * max(points[0][1] - ranks.near(history, points[0][1]), noise):
        return None
    return "the best values crowd it, and scores still rise there"


def _worst(points: list[tuple[float, float]]) -> float:
    return min(value for _, value in points if math.isfinite(value))


def _beyond(case: _Case, edge: Edge) -> float:
    """A legal bound further out, or the same one where it is a natural limit such as dropout 0."""
    domain, known = case.domain, PARAMETERS.get(case.parameter)
    span, usual = domain.high - domain.low, case.usual or (math.inf, 0)
    stride = 4 if domain.integer else 10
    # Of a user's own knob we know only that a count stays above 0, and a share between 0 and 1.
    least = (known.at_least or 0) if known else min(domain.low, int(domain.integer))
    below = known.below if known else 1 if not domain.integer and domain.high <= 1 else None
    if edge == "low":
        bound = min(domain.low / stride, usual[0]) if domain.log or case.usual else domain.low - span
        bound = max(bound, least)
    else:
        bound = max(domain.high * stride, usual[1]) if domain.log or case.usual else domain.high + span
        bound = bound if below is None else min(bound, (domain.high + below) / 2)
    if step := domain.step or int(domain.integer):
        bound = domain.low + math.trunc(round((bound - domain.low) / step, 6)) * step
    return round(bound) if domain.integer else float(f"{bound:.12g}")


def _widen(entry: Any, path: tuple[str, ...], edge: Edge, bound: float) -> None:
    for step in path:
        entry = next(case for key, case in entry.items() if label(key) == step)
    if isinstance(entry, list):
        entry[:] = sorted({*entry, bound})
    else:
        entry[edge] = (min if edge == "low" else max)(entry[edge], bound)


def _binding(history: History, search: list[Trial]) -> Iterator[tuple[_Case, Edge, float, str]]:
    edges: tuple[Edge, ...] = ("low", "high")
    for case, trials in _cases(history, search).items():
        for edge in edges:
            bound = _beyond(case, edge)
            if bound != getattr(case.domain, edge) and (why := _evidence(history, case, trials, edge)):
                yield case, edge, bound, why


def bindings(folder: Path, history: History, search: list[Trial]) -> tuple[Binding, ...]:
    found = list(_binding(history, search))
    # Through JSON, since cases that share one range in memory must not widen together.
    entries = {case.parameter: json.loads(json.dumps(history.spec["space"][case.parameter])) for case, *_ in found}
    for case, edge, bound, _ in found:
        _widen(entries[case.parameter], case.path, edge, bound)
    sets = [word for name, entry in entries.items() for word in ("--set", f"{name}={wording.yaml(entry, inline=True)}")]
    command = shlex.join(["toprung", "run", str(folder / "spec.yaml"), *sets])
    results = []
    for case, edge, bound, why in found:
        domain, under = case.domain, " with ".join(case.names) or None
        old, wider = (domain.low, (bound, domain.high)) if edge == "low" else (domain.high, (domain.low, bound))
        text = (
            f"The range of {case.parameter}{f' for {under}' if under else ''} binds at its {edge} end, {old:g}: {why}. "
            f"Widen it to {bound:g}."
        )
        results.append(Binding(case.parameter, under, edge, old, wider, text, command))
    return tuple(results)
