"""Does batch norm help, once dropout and weight decay are tuned with it and without?"""

from toprung.sweeps.spec import Preset

PRESET = Preset(
    "regularization",
    about="with and without batch norm, each tuned over dropout and weight decay",
    from_recipe=True,
    compare="batch_norm",
    trials=24,
    space={
        "batch_norm": [False, True],
        "dropout": {"low": 0, "high": 0.5},
        "weight_decay": "auto",
    },
)

if __name__ == "__main__":
    from toprung.sweeps.cli import run_preset

    run_preset(__file__)
