"""From what was written for each parameter to its domain under every model and optimizer."""

import itertools
import math
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from toprung.analysis.space import Choice, Domain, Per, Range, label, narrow, read_space
from toprung.sweeps.spec.cases import Cases, Leaf, Written, leaves, pick, read_cases
from toprung.sweeps.spec.defaults import BATCH_WORDS, Defaults, is_stock, weight_decays
from toprung.sweeps.spec.domains import choice, count, is_cases, items, plain, read_domain
from toprung.sweeps.spec.draft import Draft
from toprung.sweeps.spec.nodes import MAX_VALUES, Layer, Node
from toprung.sweeps.spec.settings import KEYS
from toprung.sweeps.spec.sources import Sources
from toprung.trainables.config import PARAMETERS, Config, Value
from toprung.trainables.errors import match
from toprung.trainables.models import MODELS
from toprung.trainables.optimizers import OPTIMIZERS

# The parameters that others' defaults depend on come first.
ORDER = tuple(dict.fromkeys(["model", "optimizer", "pretrained", "freeze", "schedule", *PARAMETERS]))


def possible(domain: Domain | None, config: Mapping[str, Value]) -> set[Value]:
    """The listed values that a parameter can still take, given those chosen in `config`."""
    if not isinstance(domain, Per):
        return set(domain.values) if isinstance(domain, Choice) else {None}
    cases = [domain.cases.get(label(config[domain.by]))] if domain.by in config else domain.cases.values()
    return set().union(*(possible(case, config) for case in cases))


def _deciders(domain: Domain | Written) -> set[str]:
    if not isinstance(domain, Per | Cases):
        return set()
    return {domain.by}.union(*map(_deciders, domain.cases.values()))


@dataclass
class Space:
    draft: Draft
    sources: Sources
    defaults: Defaults

    def __post_init__(self) -> None:
        self.written: dict[str, list[Written]] = {}
        self.domains: dict[str, Domain] = {}
        self.choices: dict[str, tuple[Value, ...]] = {}  # the parameters on which another may depend
        self._reached: set[Leaf] = set()
        names = [*ORDER, *(name for name in self.draft.space if name not in PARAMETERS)]
        late = [name for name in names if self._is_late(name)]
        for name in [name for name in names if name not in late] + late:
            self._resolve(name)
            if name not in late and isinstance(domain := self.domains.get(name), Choice):
                self.choices[name] = domain.values
        self.domains = {name: self.domains[name] for name in names if name in self.domains}
        for name, domain in read_space(self.plain()).items():
            if domain != self.domains[name]:
                self.node(name).refuse(f"two parameters share the values that {name} depends on; make them differ")

    def node(self, name: str) -> Node:
        return self.draft.space.get(name, [Node(None, self.draft.place, Layer.BUILT_IN)])[0]

    def plain(self) -> dict[str, Any]:
        return {name: plain(domain) for name, domain in self.domains.items()}

    def _is_late(self, name: str) -> bool:
        node = self.node(name)
        if name in ("model", "optimizer") and isinstance(node.value, dict):
            node.must_be(name, "a name or a list of names")
        # The default of lr waits for pretrained, and lr_floor for the schedule, and those may be per-value.
        return is_cases(node) or (name in ("lr", "lr_floor") and not isinstance(node.value, list))

    def _leaf(self, name: str, node: Node) -> Leaf:
        if name == "model":
            return Leaf(choice(name, node, [self.sources.model(item) for item in items(name, node)]), node)
        if name in ("lr", "weight_decay") and match(str(node.value), ["auto"]):
            return Leaf(None, node, searched=True)
        if name == "batch_size" and (word := match(str(node.value), BATCH_WORDS)):
            return Leaf(self.defaults.batch_sizes(word), node)
        if name == "batch_size" and node.layer is Layer.BUILT_IN and isinstance(node.value, int):
            return Leaf(Choice((self.defaults.batch_size(node.value) if self.draft.fit_batch else node.value,)), node)
        return Leaf(read_domain(name, node), node)

    def _resolve(self, name: str) -> None:
        nodes = self.draft.space.get(name, [])
        if name not in PARAMETERS and nodes[0].value is not None:
            self.check_known(name, nodes[0])
        self.written[name] = [read_cases(name, node, self.choices, self.sources, self._leaf) for node in nodes]
        if name in ("model", "optimizer"):
            self.domains[name] = self._axis(name)
            return
        by = {"model", "optimizer", *{"lr": ("pretrained", "freeze"), "lr_floor": ("schedule",)}.get(name, ())}
        by.update(*map(_deciders, self.written[name]))
        if (domain := self._expand(name, self._bounded(name, by), {})) is not None:
            self.domains[name] = domain
        for written in self.written[name]:
            for leaf, path in leaves(written):
                if leaf not in self._reached:
                    self._unused(name, leaf, path)

    def _axis(self, name: str) -> Choice | Range:
        leaf = pick(self.written[name][0], {}) if self.written[name] else None
        if leaf and leaf.domain:
            return leaf.domain
        if name == "model":
            return Choice((self.sources.model(self.node(name).holding(Config.model)),))
        return Choice((self.defaults.value(name, {"model": self.choices["model"][0]}),))

    def _bounded(self, name: str, by: set[str]) -> list[str]:
        if math.prod(len(self.choices[other]) for other in by & set(self.choices)) > MAX_VALUES:
            self.node(name).refuse(f"the space splits into more than {MAX_VALUES:,} cases; sweep fewer values")
        return [other for other in self.choices if other in by]

    def _expand(self, name: str, by: list[str], config: dict[str, Value]) -> Domain | None:
        """Split on each of `by` in turn, and join again where that made no difference."""
        if not by:
            return self._under(name, config)
        cases = {label(value): self._expand(name, by[1:], config | {by[0]: value}) for value in self.choices[by[0]]}
        first, *others = cases.values()
        if all(repr(other) == repr(first) for other in others):  # by repr, since 1 == 1.0 == True
            return first
        return Per(by[0], {key: case for key, case in cases.items() if case is not None})

    def applies(self, name: str, config: Mapping[str, Value], layer: Layer = Layer.WRITTEN) -> bool:
        knobs = self.sources.knobs[str(config["model"])]
        if name == "momentum":
            return OPTIMIZERS[str(config["optimizer"])].momentum is not None
        if name in PARAMETERS and not PARAMETERS[name].of_model:
            return True
        # Where only running the model's file can tell, the runner checks what the user wrote.
        return layer is not Layer.BUILT_IN if knobs is None else name in knobs

    def _under(self, name: str, config: Mapping[str, Value]) -> Choice | Range | None:
        if not self.applies(name, config):
            return None
        found = [leaf for written in self.written[name] if (leaf := pick(written, config))]
        found = [leaf for leaf in found if self.applies(name, config, leaf.node.layer)]
        if name == "lr_floor" and possible(self.domains.get("schedule"), config) == {"constant"}:
            return Choice((Config.lr_floor,))
        self._reached.update(found)
        if found and (domain := found[0].domain):
            check_momentum(name, config, domain, found[0].node)
            return domain
        searched = bool(found) and found[0].searched
        if name == "lr":
            pretrained = {bool(value) for value in possible(self.domains.get("pretrained"), config)} or {False}
            frozen = possible(self.domains.get("freeze"), config) == {"backbone"}
            return self.defaults.lr(config, {False} if frozen else pretrained, searched=searched)
        if searched:
            return weight_decays(str(config["optimizer"]))
        value = self.defaults.value(name, config)
        return None if value is None else Choice((value,))

    def check_known(self, name: str, node: Node) -> None:
        taken = list(self.sources.knobs.values())
        own = [knob for knobs in taken for knob in sorted(knobs or ())]
        if name not in own and (None not in taken or not name.isidentifier()):
            keys = KEYS if node.layer is Layer.COMMAND or self.draft.single else ()
            node.refuse_name("parameter", name, [*own, *PARAMETERS, *keys])

    def _unused(self, name: str, leaf: Leaf, path: Mapping[str, str]) -> None:
        """Refuse what the user wrote and nothing takes, unless a later word of theirs plainly set it aside."""
        node, fixed = leaf.node, leaf.fixed
        if node.layer is Layer.BUILT_IN or node.value is None or (name == "lr_floor" and fixed == (0,)):
            return
        for by, key in path.items():
            if key not in map(label, self.choices[by]):
                if self.node(by).layer > node.layer:
                    return
                node.refuse(f"{name} has a case for {key}, which is not swept; add it to {by}, or remove the case")
        by = {"momentum": "optimizer", "lr_floor": "schedule"}.get(name, "model")
        if self.node(by).layer > node.layer and fixed and (by == "schedule" or is_stock(name, fixed[0])):
            return
        node.refuse(not_taken(name, by, [path[by]] if by in path else sorted(map(label, self.values(by))), node))

    def values(self, name: str) -> set[Value]:
        return possible(self.domains.get(name), {})

    def _cells(self, *also: str) -> Iterator[tuple[dict[str, Value], dict[str, Choice | Range]]]:
        """Each combination of the parameters that others depend on, with the domains of the rest there."""
        by = self._bounded("model", set(also).union(*map(_deciders, self.domains.values())))
        for values in itertools.product(*(self.choices[name] for name in by)):
            config = dict(zip(by, values, strict=True))
            free = {name: narrow(domain, config) for name, domain in self.domains.items() if name not in config}
            yield config, {name: domain for name, domain in free.items() if domain}

    def sizes(self, compare: str | None = None) -> list[float]:
        """The number of configurations: in all, or under each compared value."""
        sizes: dict[str, float] = defaultdict(float)
        for config, free in self._cells(*filter(None, [compare])):
            sizes[label(config.get(compare or ""))] += math.prod(map(count, free.values()))
        return list(sizes.values())

    def continuous(self) -> str | None:
        """A parameter that has no end of values."""
        return next((name for _, free in self._cells() for name, d in free.items() if count(d) == math.inf), None)


def check_momentum(name: str, config: Mapping[str, Value], domain: Choice | Range, node: Node) -> None:
    lowest = (domain.low,) if isinstance(domain, Range) else domain.values
    if name == "momentum" and OPTIMIZERS[str(config["optimizer"])].nesterov and 0 in lowest:
        node.refuse("nesterov needs a momentum above 0; raise it, or give it its own as momentum: {nesterov: 0.9}")


def not_taken(name: str, by: str, values: list[str], node: Node) -> str:
    if by == "optimizer":
        takers = [other for other, optimizer in OPTIMIZERS.items() if optimizer.momentum is not None]
    else:
        takers = ["cosine"] if by == "schedule" else [other for other, model in MODELS.items() if name in model.knobs]
    remove = "leave it out" if node.layer is Layer.COMMAND else f"remove it (or --set {name}=null)"
    other = f", or choose one that does: {', '.join(takers)}" if takers else ""
    if by == "model" and any(":" in value for value in values):
        other = f", or give its function an argument named {name}"
    return f"{name} would do nothing, since the {by} {' or '.join(values)} does not take it; {remove}{other}"
