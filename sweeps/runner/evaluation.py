"""A saved model's scores on labelled images."""

from collections import Counter
from dataclasses import replace
from pathlib import Path

from toprung import analysis
from toprung.analysis.classes import ClassReport, class_report
from toprung.sweeps.runner.api import same_data
from toprung.sweeps.spec import Sweep
from toprung.trainables import usercode
from toprung.trainables.data.prepare import prepare
from toprung.trainables.data.types import SPLITS
from toprung.trainables.errors import BadInput


def evaluate(
    folder: Path, split: str | None, dataset: str | None, data_dir: str | None, trust_code: bool
) -> tuple[str, ClassReport]:
    """What was scored, and how. With no other data named, the scores that the sweep recorded need no data at all."""
    result = analysis.load(folder)
    history, best = result.history, result.best
    if (
        best
        and best.classes
        and best.classes_split
        and split in (None, best.classes_split)
        and not (dataset or data_dir)
    ):
        return best.classes_split, best.classes

    from toprung.trainables.saved import SavedModel

    model, spec = SavedModel(folder, trust_code), history.spec
    if dataset:
        size = model.info.height if model.info.height == model.info.width else None
        data = prepare(replace(Sweep(dataset=dataset, data_dir=data_dir).data_spec(), image_size=size))
    else:
        if usercode.reference(spec["dataset"]) and not trust_code:
            raise BadInput(
                f"{folder}: its data comes from running {spec['dataset']}; if you trust that, add --trust-code"
            )
        data = same_data(history, spec | ({"data_dir": Path(data_dir).expanduser()} if data_dir else {}), {})
    if split is None and data.info.fingerprint == model.info.fingerprint:
        split = "test" if data.info.sizes["test"] else "val"
    if split and not data.info.sizes[split]:
        raise BadInput(f"{data.info.name} has no {split} split; choose another with --split")
    counts = Counter[tuple[int, int]]()
    for name in [split] if split else filter(data.info.sizes.get, SPLITS):
        counts.update({(true, predicted): count for true, predicted, count in model.score(data, name).confusion})
    return split or "all", class_report([(*pair, count) for pair, count in sorted(counts.items())], model.info.classes)
