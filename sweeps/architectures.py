"""Is ResNet-18 worth its cost over a small CNN, once each has its own learning rate?"""

from toprung.sweeps.spec import Preset

PRESET = Preset(
    "architectures",
    about="a small CNN against ResNet-18, each with its own learning rate",
    from_recipe=True,
    compare="model",
    trials=8,
    space={
        "model": ["small_cnn", "resnet18"],
        "lr": "auto",
        "pretrained": {"resnet18": False},  # --set pretrained=true fine-tunes it, at lower rates
    },
)

if __name__ == "__main__":
    from toprung.sweeps.cli import run_preset

    run_preset(__file__)
