"""The one configuration that a sweep is measured against."""

from dataclasses import replace

from toprung.analysis.space import Choice, narrow
from toprung.sweeps.spec.cases import pick
from toprung.sweeps.spec.domains import read_value
from toprung.sweeps.spec.draft import parameters
from toprung.sweeps.spec.nodes import Layer, Node
from toprung.sweeps.spec.settings import is_off
from toprung.sweeps.spec.space import ORDER, Space, check_momentum, not_taken, possible
from toprung.trainables.config import PARAMETERS, Value
from toprung.trainables.errors import match


def _fixed(space: Space, name: str, config: dict[str, Value], above: Layer) -> tuple[Value, ...]:
    """The value at which a layer above `above` holds a parameter, if one does."""
    leaf = next((leaf for written in space.written.get(name, []) if (leaf := pick(written, config))), None)
    return leaf.fixed if leaf and leaf.node.layer > above else ()


def _usual(space: Space, name: str, config: dict[str, Value]) -> Value:
    defaults = replace(space.defaults, from_recipe=True)
    if name == "model":
        return space.choices["model"][0]
    if name == "lr":
        rate = defaults.lr(config, {bool(config.get("pretrained")) and config["freeze"] == "none"})
        return rate.values[0] if isinstance(rate, Choice) else None
    # Only a sweep that fine-tunes is measured against fine-tuning.
    if name == "pretrained" and len(swept := possible(space.domains.get(name), config)) == 1:
        return swept.pop()
    if (value := defaults.value(name, config)) is not None or name not in space.domains:
        return value
    # A user's function may have no default for a knob that is swept.
    domain = narrow(space.domains[name], {by: values[0] for by, values in space.choices.items()} | config)
    return None if domain is None else domain.values[0] if isinstance(domain, Choice) else domain.low


def read_baseline(node: Node | None, space: Space) -> dict[str, Value] | None:
    """The model's recipe, under what the user fixed in the space, under what `baseline` itself says."""
    if node is None or is_off(node):
        return None
    if not isinstance(node.value, dict) and not match(str(node.value), ["recipe", "true"]):
        node.must_be("baseline", "recipe, none, or a configuration such as {optimizer: adam, lr: 1e-3}")
    given = parameters(node, "baseline") if isinstance(node.value, dict) else {}
    config: dict[str, Value] = {}
    changed: set[str] = set()  # by the command line, since `baseline` was written
    for name in dict.fromkeys([*ORDER, *space.domains, *given]):
        entry = given.get(name)
        if entry and name not in PARAMETERS and "model" not in changed:
            space.check_known(name, entry)
        if name not in ("model", "optimizer") and not space.applies(name, config):
            by = "optimizer" if name == "momentum" else "model"
            if entry and entry.value is not None and by not in changed:
                entry.refuse(not_taken(name, by, [str(config[by])], replace(entry, layer=Layer.COMMAND)))
            continue
        # A rate suits the optimizer and the weights that it was written for.
        if entry and name in ("lr", "momentum") and changed & {"optimizer", "pretrained"}:
            entry = None
        if fixed := _fixed(space, name, config, entry.layer if entry else Layer.BUILT_IN):
            config[name] = fixed[0]
            if entry and entry.value != fixed[0]:
                changed.add(name)
        elif entry and (entry.value is not None or name not in PARAMETERS):
            config[name] = space.sources.model(entry) if name == "model" else read_value(name, entry)
        elif (value := _usual(space, name, config)) is not None:
            config[name] = value
        if name in config:
            check_momentum(name, config, Choice((config[name],)), entry or space.node(name))
    return config
