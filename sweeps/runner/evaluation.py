"""A saved model's scores on labelled images."""

from collections import Counter
from dataclasses import replace
from pathlib import Path

from toprung import analysis
from toprung.analysis.classes import ClassReport, class_report
from toprung.sweeps.runner.api import same_data
from toprung.sweeps.spec import Sweep
from toprung.trainables import usercode
from toprung.trainables.collector import uncollected
from toprung.trainables.data.images import composed, find_images
from toprung.trainables.data.prepare import prepare
from toprung.trainables.data.types import SPLITS
from toprung.trainables.errors import BadInput


def _class_folders(root: Path, classes: list[str]) -> dict[Path, str] | None:
    """Each image's class, if `root` is just folders named for known classes. These are read as `predict` reads them."""
    if not root.is_dir() or not any(composed(folder.name) in classes for folder in root.iterdir()):
        return None
    labelled = {path: composed(path.relative_to(root).parts[0]) for path in find_images([root])}
    return labelled if set(labelled.values()) <= set(classes) else None


def _report(counts: Counter[tuple[int, int]], classes: list[str]) -> ClassReport:
    return class_report([(*pair, count) for pair, count in sorted(counts.items())], classes)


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

    with uncollected():
        from toprung.trainables.saved import SavedModel

    model, spec = SavedModel(folder, trust_code), history.spec
    if dataset and not split and (labelled := _class_folders(Path(dataset).expanduser(), model.info.classes)):
        index = {name: place for place, name in enumerate(model.info.classes)}
        answers = zip(labelled.values(), model.predict(list(labelled)), strict=True)
        return "all", _report(Counter((index[true], index[said]) for true, (said, _) in answers), model.info.classes)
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
    return split or "all", _report(counts, model.info.classes)
