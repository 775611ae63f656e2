"""The saved model's predictions, as pictures that live inside the page."""

import base64
import io
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from toprung.analysis.result import Result

_SIDE = 96  # pixels: larger images are shrunk


@dataclass(frozen=True)
class Example:
    image: str  # a data address
    label: str
    prediction: str
    probability: float
    right: bool
    mistake: bool  # one of the most confident mistakes, not an image drawn at random


def _address(pixels: NDArray[np.uint8]) -> str:
    image = Image.fromarray(pixels[..., :3] if pixels.shape[-1] >= 3 else pixels[..., 0])
    image.thumbnail((_SIDE, _SIDE))
    file = io.BytesIO()
    image.save(file, "png")
    return "data:image/png;base64," + base64.b64encode(file.getvalue()).decode()


def examples(result: Result) -> list[Example]:
    path, classes = result.folder / "examples.npz", result.history.data.classes
    if not result.best or not path.exists():
        return []
    with np.load(path) as saved:
        # A sweep that was extended may have a new winner, whose examples are not written yet.
        if saved["trial"] != result.best.trial:
            return []
        columns = [saved[name].tolist() for name in ("labels", "predictions", "probabilities", "mistake")]
        return [
            Example(_address(pixels), classes[label], classes[guess], probability, label == guess, mistake)
            for pixels, label, guess, probability, mistake in zip(saved["images"], *columns, strict=True)
        ]
