import re
import shlex
from pathlib import Path

from toprung.sweeps.spec import PRESETS, RECIPES, dump
from toprung.sweeps.spec.settings import KEYS
from toprung.trainables.config import PARAMETERS
from toprung.trainables.optimizers import OPTIMIZERS

MANUAL = (Path(__file__).parents[2] / "docs" / "sweeps.md").read_text(encoding="utf-8")


def test_every_name_has_a_row():
    assert [name for name in [*KEYS, *PARAMETERS, *PRESETS, *RECIPES] if f"\n| `{name}` |" not in MANUAL] == []
    for name, entry in OPTIMIZERS.items():
        assert f"| `{name}` | {entry.lr:g} | {entry.lr_range[0]:g} to {entry.lr_range[1]:g} |" in MANUAL


def test_the_examples_load(saved, fill):
    assert fill(saved(re.search(r"```yaml\n(.*?)```", MANUAL, re.S)[1]))["compare"] == "optimizer"
    saved(dump(fill("optimizers")), "DIR/spec.yaml")
    commands = re.findall(r"^toprung run (.*)", MANUAL, re.M)
    assert commands
    for command in commands:
        target, *words = shlex.split(command, comments=True)
        pairs = list(zip(words[::2], words[1::2], strict=True))
        options = {option[2:]: value for option, value in pairs if option != "--set"}
        assert fill(target, *(value for option, value in pairs if option == "--set"), **options) != fill(target)
