"""What does the learning-rate schedule alone change?"""

from toprung.sweeps.spec import Preset

PRESET = Preset(
    "schedules",
    about="the model's recipe under six schedules",
    from_recipe=True,
    compare="schedule",
    search="grid",
    pruning="none",
    space={"schedule": ["constant", "step", "cosine", "linear", "exponential", "one_cycle"]},
)

if __name__ == "__main__":
    from toprung.sweeps.cli import run_preset

    run_preset(__file__)
