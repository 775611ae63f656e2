"""The model in a sweep's folder, ready to use. Nothing in the folder is unpickled, or run unless it is trusted."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import torch

from toprung.trainables import usercode
from toprung.trainables.checkpoints import read_weights
from toprung.trainables.classifier import Classifier, Scores
from toprung.trainables.config import Config
from toprung.trainables.data.images import read_images
from toprung.trainables.data.types import DataInfo, Prepared
from toprung.trainables.devices import DTYPES, choose_device, has_bf16, tune_process
from toprung.trainables.errors import BadInput
from toprung.trainables.models import MODELS, TIMM
from toprung.trainables.models.build import Sources

_FILES_AT_ONCE = 2048


class SavedModel:
    """`function` is the model's, if it was defined in Python and so not saved."""

    def __init__(
        self, folder: Path | str, trust_code: bool = False, function: Callable[..., Any] | None = None
    ) -> None:
        path = Path(folder, "best.safetensors")
        weights, about = read_weights(path)
        config, self.info = Config.of(about["config"]), DataInfo(**about["data"])
        if not (function or config.model in MODELS or config.model.startswith(TIMM)):
            if not usercode.reference(config.model):
                raise BadInput(
                    f"{path}: its model was a Python function; use SavedModel(DIR, function=...) from Python"
                )
            if not trust_code:
                raise BadInput(
                    f"{path}: its model comes from running {config.model}; if you trust that, add --trust-code"
                )
        device = choose_device()
        tune_process(torch.get_num_threads(), device)
        sources = Sources(functions={config.model: function}) if function else Sources(Path(folder, "code").absolute())
        dtype = DTYPES[about["precision"] if has_bf16(device) else "fp32"]
        self._classifier = Classifier(config, about["seed"], self.info, sources, device, dtype)
        try:
            self._classifier.load(weights)
        except RuntimeError as error:
            raise BadInput(f"{path} does not fit {config.model}; restore the folder from a copy\n{error}") from None

    def predict(self, paths: Sequence[Path]) -> list[tuple[str, float]]:
        """The likeliest class of each image file, and its probability."""
        answers: list[tuple[str, float]] = []
        for first in range(0, len(paths), _FILES_AT_ONCE):
            images = torch.from_numpy(read_images(paths[first : first + _FILES_AT_ONCE], self.info))
            shares, labels = torch.cat([*self._classifier.logits(images)]).softmax(1).max(1)
            answers += zip((self.info.classes[label] for label in labels.tolist()), shares.tolist(), strict=True)
        return answers

    def score(self, data: Prepared, split: str) -> Scores:
        """On any data whose classes the model knows, matched by name."""
        ours, theirs = self.info, data.info
        if strange := [name for name in theirs.classes if name not in ours.classes]:
            raise BadInput(
                f'{theirs.name}: the model knows no class "{strange[0]}"; it has {", ".join(ours.classes[:20])}'
            )
        images, labels = map(torch.from_numpy, data.open(split))
        if theirs.channels == 1:
            images = images.expand(-1, -1, -1, ours.channels)
        got, wanted = (*images.shape[1:], theirs.dtype), (ours.height, ours.width, ours.channels, ours.dtype)
        if got != wanted:
            raise BadInput(f"{theirs.name}: its images are {got} and the model takes {wanted}; convert them")
        return self._classifier.score(images, torch.tensor(list(map(ours.classes.index, theirs.classes)))[labels])
