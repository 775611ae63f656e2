import pytest
import torch
from torch import nn

from toprung.trainables.config import Config
from toprung.trainables.errors import BadInput
from toprung.trainables.models import MODELS
from toprung.trainables.models.build import Sources, build_model
from toprung.trainables.models.weights import fetch_weights


def built(shape=(3, 28, 28), classes=10, sources=None, **values):
    return build_model(Config.of(values), shape, classes, sources or Sources())[0]


@pytest.mark.parametrize(
    ("values", "count"),
    [
        ({"model": "small_cnn"}, 422_410),
        ({"model": "resnet18"}, 11_173_962),
        ({"model": "resnet50", "stem": "standard"}, 23_528_522),
    ],
)
def test_parameter_counts_are_the_published_ones(values, count):
    assert sum(weight.numel() for weight in built(**values).parameters()) == count


@pytest.mark.parametrize("model", [*MODELS, "timm/test_vit"])
@pytest.mark.parametrize("shape", [(1, 16, 16), (3, 32, 48)])
def test_every_model_takes_every_shape(model, shape):
    assert built(shape, 7, model=model)(torch.zeros(3, *shape)).shape == (3, 7)


def test_a_function_gets_the_arguments_that_it_declares():
    seen = {}

    def net(image_size, num_classes, width, lr, depth=2, dropout=0.25, **rest):
        seen.update(image_size=image_size, width=width, lr=lr, depth=depth, dropout=dropout, rest=rest)
        return nn.Sequential(nn.Flatten(), nn.LazyLinear(num_classes))

    built(model="python:net", sources=Sources(functions={"python:net": net}), width=64, lr=0.5, other=1)
    assert seen == {"image_size": 28, "width": 64, "lr": 0.5, "depth": 2, "dropout": 0.25, "rest": {}}


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda: "a model", "returned str"),
        (lambda width: nn.Identity(), 'needs "width"'),
        (lambda: nn.Sequential(nn.Flatten(), nn.LazyLinear(3)), r"shape \(2, 3\).*\(2, 10\)"),
    ],
)
def test_a_wrong_function_is_named(function, message):
    with pytest.raises(BadInput, match=message):
        built(model="python:net", sources=Sources(functions={"python:net": function}))


def test_a_misspelt_timm_model_gets_the_nearest():
    with pytest.raises(BadInput, match='did you mean "convnext_tiny"'):
        built(model="timm/convnxt_tiny")


def test_a_frozen_backbone_changes_only_the_last_layer(engine):
    fast = engine(model="small_cnn", freeze="backbone", weight_decay=0.1)
    before = fast.classifier.weights()
    fast.run_epoch()
    changed = [name for name, tensor in fast.classifier.weights().items() if not torch.equal(tensor, before[name])]
    assert changed == [f"{len(fast.model) - 1}.weight", f"{len(fast.model) - 1}.bias"]


def test_pretrained_weights_are_loaded(pretrained):
    import safetensors.torch

    path = fetch_weights("resnet18")
    model = built((1, 28, 28), model="resnet18", pretrained=True, sources=Sources(weights={"resnet18": path}))
    assert torch.equal(model.layer4[1].conv2.weight, safetensors.torch.load_file(path)["layer4.1.conv2.weight"])


def test_the_head_is_the_last_layer_to_run_not_the_last_declared():
    class Net(nn.Module):
        def __init__(self):
            super().__init__()
            self.out, self.body, self.unused = nn.Linear(10, 10), nn.Linear(3 * 28 * 28, 10), nn.Linear(10, 10)

        def forward(self, x):
            return self.out(self.body(x.flatten(1)))

    model = built(model="python:net", sources=Sources(functions={"python:net": Net}), freeze="backbone")
    assert [name for name, weight in model.named_parameters() if weight.requires_grad] == ["out.weight", "out.bias"]
