import math

import pytest
import torch
from torchvision.transforms.v2 import functional as reference

from toprung.trainables.augment import Augment
from toprung.trainables.randomness import BitDropout


@pytest.mark.parametrize("names", ["flip", "crop", "rotate", "flip+crop+rotate"])
@pytest.mark.parametrize("shape", [(28, 28, 1), (32, 32, 3), (21, 30, 3)])
def test_matches_torchvision(names, shape):
    generator = torch.Generator().manual_seed(0)
    images = torch.randint(1, 256, (40, *shape), generator=generator, dtype=torch.uint8)
    augment = Augment.named(names, 32)
    draws = augment.draw(len(images), generator)
    expected = []
    for image, (flip, down, across, angle) in zip(images.permute(0, 3, 1, 2), draws.tolist(), strict=True):
        image = reference.pad(reference.hflip(image) if flip else image, 4)
        image = reference.crop(image, 4 + int(down), 4 + int(across), *shape[:2])
        expected.append(reference.rotate(image, math.degrees(angle)).permute(1, 2, 0))
    differing = (augment.apply(images, draws) != torch.stack(expected)).float().mean()
    # A rotated pixel that falls halfway between two others may round either way.
    assert differing <= (1e-4 if "rotate" in names else 0)
    assert not torch.equal(torch.stack(expected), images)


def test_draws_cover_their_ranges():
    flips, down, across, angles = Augment.named("flip+crop+rotate", 28).draw(5000, torch.Generator().manual_seed(0)).T
    assert flips.mean() == pytest.approx(0.5, abs=0.03)
    assert set(down.tolist()) == set(across.tolist()) == set(range(-4, 5))
    assert [math.degrees(angles.min()), math.degrees(angles.max())] == pytest.approx([-10, 10], abs=0.1)


@pytest.mark.parametrize("share", [0.01, 0.3, 0.9])
def test_dropout_drops_its_share_and_keeps_the_mean(share):
    dropped = BitDropout(share)(torch.ones(1001, 999))
    assert (dropped == 0).float().mean() == pytest.approx(share, abs=0.003)
    assert dropped.mean() == pytest.approx(1, abs=0.02)
