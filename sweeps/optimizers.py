"""Which optimizer is best, once each has been tuned as much as the others?"""

from toprung.sweeps.spec import Preset

PRESET = Preset(
    "optimizers",
    about="seven optimizers, each tuned over learning rate, batch size, dropout and schedule",
    compare="optimizer",
    trials=56,
    # lr is left out, so each optimizer searches its own range.
    space={
        "optimizer": ["sgd", "momentum", "nesterov", "adagrad", "rmsprop", "adam", "adamw"],
        "batch_size": "auto",
        "dropout": {"low": 0, "high": 0.3},
        "schedule": ["constant", "step", "cosine", "one_cycle"],
        "weight_decay": {"adamw": 0.01},  # without decay, AdamW is Adam
    },
)

if __name__ == "__main__":
    from toprung.sweeps.cli import run_preset

    run_preset(__file__)
