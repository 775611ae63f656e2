"""From a configuration to a torch module."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch
from torch import nn

from toprung.trainables import usercode
from toprung.trainables.config import PARAMETERS, Config
from toprung.trainables.errors import BadInput
from toprung.trainables.models import MODELS, networks
from toprung.trainables.models.weights import timm_name

SMALL_STEM_UP_TO = 64
Shape = tuple[int, int, int]  # channels, height, width


@dataclass(frozen=True)
class Sources:
    """What building a model may need from outside toprung."""

    code: Path | None = None  # the folder that a model's name calls code/
    functions: Mapping[str, Callable[..., Any]] = field(default_factory=dict)
    weights: Mapping[str, Path] = field(default_factory=dict)  # a pretrained model without any starts at random

    def function(self, model: str) -> Callable[..., Any] | None:
        """The user's function that `model` names, if it names one."""
        if self.code and (source := usercode.reference(model)):
            return usercode.load(source._replace(path=self.code / source.path.relative_to("code")))
        return self.functions.get(model)


def _from_user(function: Callable[..., Any], config: Config, shape: Shape, classes: int) -> nn.Module:
    channels, height, width = shape
    offered = {name: value for name in PARAMETERS if (value := getattr(config, name)) is not None}
    size = height if height == width else (height, width)
    offered |= {**config.own, "in_channels": channels, "image_size": size, "num_classes": classes}
    declared = inspect.signature(function).parameters
    named = {name: p for name, p in declared.items() if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)}
    for name, parameter in named.items():
        if name not in offered and parameter.default is parameter.empty:
            raise BadInput(f'{config.model} needs "{name}"; give it a default, or values under space')
    model = function(**{name: offered[name] for name in named if name in offered})
    if not isinstance(model, nn.Module):
        raise BadInput(f"{config.model} returned {type(model).__name__}; return a torch.nn.Module")
    return model


def _from_timm(name: str, config: Config, shape: Shape, classes: int, weights: Path | None) -> nn.Module:
    import timm

    channels, height, width = shape
    options: dict[str, Any] = {"in_chans": channels, "num_classes": classes, "drop_rate": config.dropout or 0.0}
    if timm.models.get_pretrained_cfg_value(name, "fixed_input_size"):
        options["img_size"] = (height, width)
    if weights:
        options |= {"pretrained": True, "pretrained_cfg_overlay": {"file": str(weights)}}
    if config.model in MODELS:
        options["zero_init_last"] = False
    model = timm.create_model(name, **options)
    small = max(height, width) <= SMALL_STEM_UP_TO if config.stem in (None, "auto") else config.stem == "small"
    if config.model in MODELS and small:
        model.conv1 = nn.Conv2d(channels, 64, 3, padding=1, bias=False)
        model.maxpool = nn.Identity()
    return model


def _head(model: nn.Module, shape: Shape, classes: int) -> list[nn.Module]:
    """What a timm model calls its classifier, or else the last layer to run that has an output for each class."""
    if callable(classifier := getattr(model, "get_classifier", None)):
        found = classifier()
        return list(found) if isinstance(found, tuple) else [found]
    ran: list[nn.Module] = []
    layers = [m for m in model.modules() if isinstance(m, nn.Linear | nn.Conv2d) and len(m.weight) == classes]
    hooks = [layer.register_forward_pre_hook(lambda module, _: ran.append(module)) for layer in layers]
    with torch.no_grad():
        model.eval()(torch.zeros(2, *shape))
    for hook in hooks:
        hook.remove()
    return ran[-1:]


def _lay_out(model: nn.Module, name: str, shape: Shape, classes: int) -> torch.memory_format:
    """Check what the model returns, and give it the quicker channels-last layout unless it cannot take it."""
    images = torch.zeros(2, *shape)
    with torch.no_grad():
        scores = model.eval()(images)
        if not isinstance(scores, torch.Tensor) or scores.shape != (2, classes):
            got = f"shape {tuple(scores.shape)}" if isinstance(scores, torch.Tensor) else type(scores).__name__
            raise BadInput(f"{name} returns {got} for 2 images; return a score for each class, shape (2, {classes})")
        if not any(isinstance(module, nn.Conv2d) for module in model.modules()):
            return torch.contiguous_format
        try:
            model.to(memory_format=torch.channels_last)
            model(images.to(memory_format=torch.channels_last))
        except RuntimeError:
            # Typically `.view` on a feature map.
            for weight in model.parameters():
                weight.data = weight.data.clone(memory_format=torch.contiguous_format)
            return torch.contiguous_format
    return torch.channels_last


def build_model(config: Config, shape: Shape, classes: int, sources: Sources) -> tuple[nn.Module, torch.memory_format]:
    """The model on the CPU, and the layout that it wants its images in."""
    if function := sources.function(config.model):
        model = _from_user(function, config, shape, classes)
    elif name := timm_name(config.model):
        weights = sources.weights.get(config.model) if config.pretrained else None
        model = _from_timm(name, config, shape, classes, weights)
    else:
        chosen = {knob: getattr(config, knob) for knob in MODELS[config.model].knobs}
        knobs = {**MODELS[config.model].knobs, **{k: v for k, v in chosen.items() if v is not None}}
        model = getattr(networks, config.model)(shape[0], shape[1:], classes, **knobs)
    layout = _lay_out(model, config.model, shape, classes)
    if config.freeze == "backbone":
        head = _head(model, shape, classes)
        if not head:
            raise BadInput(f"freeze: backbone finds no last layer with {classes} outputs in {config.model}; use none")
        model.requires_grad_(False)
        for layer in head:
            layer.requires_grad_(True)
    return model, layout
