"""What does the learning rate alone change?"""

from toprung.sweeps.spec import Preset

PRESET = Preset(
    "learning_rates",
    about="the model's recipe at five learning rates",
    from_recipe=True,
    compare="lr",
    search="grid",
    pruning="none",
    space={"lr": [1e-5, 1e-4, 1e-3, 1e-2, 1e-1]},
)

if __name__ == "__main__":
    from toprung.sweeps.cli import run_preset

    run_preset(__file__)
