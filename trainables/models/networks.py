"""The small networks of the catalogue."""

from itertools import pairwise

from torch import nn


def logreg(in_channels: int, image_size: tuple[int, int], num_classes: int) -> nn.Module:
    return nn.Sequential(nn.Flatten(), nn.Linear(in_channels * image_size[0] * image_size[1], num_classes))


def mlp(in_channels: int, image_size: tuple[int, int], num_classes: int, dropout: float, batch_norm: bool) -> nn.Module:
    layers: list[nn.Module] = [nn.Flatten()]
    inputs = in_channels * image_size[0] * image_size[1]
    for units in (256, 128):
        norm = [nn.BatchNorm1d(units)] if batch_norm else []
        layers += [nn.Linear(inputs, units), *norm, nn.ReLU(), nn.Dropout(dropout)]
        inputs = units
    return nn.Sequential(*layers, nn.Linear(inputs, num_classes))


def _cnn(
    widths: list[int],
    image_size: tuple[int, int],
    units: int,
    num_classes: int,
    dropout: float,
    batch_norm: bool,
    channel_dropout: float = 0,
) -> nn.Module:
    layers: list[nn.Module] = []
    height, width = image_size
    for inputs, outputs in pairwise(widths):
        layers.append(nn.Conv2d(inputs, outputs, 3, padding=1))
        if batch_norm:
            layers.append(nn.BatchNorm2d(outputs))
        if min(height, width) >= 2:
            # Pooling commutes with ReLU, and going first leaves it a quarter of the work.
            layers.append(nn.MaxPool2d(2))
            height, width = height // 2, width // 2
        layers.append(nn.ReLU(inplace=True))
        if channel_dropout:
            layers.append(nn.Dropout2d(channel_dropout))
    head = [nn.Linear(widths[-1] * height * width, units), nn.ReLU(), nn.Dropout(dropout)]
    return nn.Sequential(*layers, nn.Flatten(), *head, nn.Linear(units, num_classes))


def small_cnn(
    in_channels: int, image_size: tuple[int, int], num_classes: int, dropout: float, batch_norm: bool
) -> nn.Module:
    return _cnn([in_channels, 32, 64], image_size, 128, num_classes, dropout, batch_norm)


def cnn3(
    in_channels: int, image_size: tuple[int, int], num_classes: int, dropout: float, batch_norm: bool
) -> nn.Module:
    return _cnn([in_channels, 32, 64, 128], image_size, 256, num_classes, dropout, batch_norm, dropout / 4)
