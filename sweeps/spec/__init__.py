"""What to sweep: a file, a preset, a recipe or Python, checked without torch or Ray."""

from toprung.sweeps.spec.load import load_sweep, load_training
from toprung.sweeps.spec.presets import PRESETS, Preset
from toprung.sweeps.spec.recipes import RECIPES
from toprung.sweeps.spec.sweep import Sweep, data_spec_of
from toprung.sweeps.spec.text import dump

__all__ = ["PRESETS", "RECIPES", "Preset", "Sweep", "data_spec_of", "dump", "load_sweep", "load_training"]
