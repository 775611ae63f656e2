"""Telling what kind of dataset a DataSpec names."""

from toprung.trainables.data import named
from toprung.trainables.data.builtin import DATASETS
from toprung.trainables.data.pool import Source
from toprung.trainables.data.types import DataSpec
from toprung.trainables.errors import lookup


def find(spec: DataSpec) -> Source:
    return named.find(lookup("dataset", str(spec.source), DATASETS), spec.data_dir)
