"""What does the batch size alone change, in score and in time?"""

from toprung.sweeps.spec import Preset

PRESET = Preset(
    "batch_sizes",
    about="the model's recipe at five batch sizes",
    from_recipe=True,
    compare="batch_size",
    search="grid",
    pruning="none",
    space={"batch_size": "wide"},
)

if __name__ == "__main__":
    from toprung.sweeps.cli import run_preset

    run_preset(__file__)
