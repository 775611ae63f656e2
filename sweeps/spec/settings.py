"""The keys of a sweep file whose values are plain: their defaults and what is legal."""

import re
from collections.abc import Mapping
from datetime import timedelta
from typing import Annotated, Any, Literal, get_args, get_origin

from pydantic import BaseModel, BeforeValidator, ByteSize, ConfigDict, Field, ValidationError

from toprung.sweeps.spec.nodes import Node
from toprung.trainables.config import METRICS
from toprung.trainables.errors import match

MAX_TRIALS = 100_000
_UNITS = {"s": 1, "sec": 1, "second": 1, "m": 60, "min": 60, "minute": 60, "h": 3600, "hr": 3600, "hour": 3600}
_UNITS |= {"d": 86400, "day": 86400}
_SPAN = re.compile(rf"(\d+(?:\.\d+)?) ?({'|'.join(sorted(_UNITS, key=len, reverse=True))})(?:(?<=[a-z]{{2}})s)? ?")


def _seconds(value: Any) -> Any:
    if isinstance(value, timedelta):
        return value.total_seconds()
    if isinstance(value, str) and not _SPAN.sub("", value.lower()):
        return sum(float(number) * _UNITS[unit] for number, unit in _SPAN.findall(value.lower()))
    return value


def _whole(default: int | None, least: int, most: int) -> Any:
    return Field(default, ge=least, le=most, description=f"a whole number from {least} to {most:,}")


Seconds = Annotated[float, BeforeValidator(_seconds), Field(gt=0)]
_TIME = "a time above 0, such as 90s, 30m or 1h30m"


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    split_seed: int = _whole(0, 0, 2**32 - 1)
    validation: Annotated[int, Field(ge=2)] | Annotated[float, Field(gt=0, lt=1)] | None = Field(
        None, description="a number of images, or a share between 0 and 1"
    )
    split: Literal["random", "last"] = "random"
    image_size: int | None = _whole(None, 1, 4096)
    epochs: int = _whole(9, 1, 10_000)
    trials: int | None = _whole(None, 1, MAX_TRIALS)
    timeout: Seconds | None = Field(None, description=_TIME)
    trial_timeout: Seconds | None = Field(None, description=_TIME)
    metric: str = "val_accuracy"
    search: Literal["tpe", "random", "grid"] = "tpe"
    pruning: Literal["asha", "none"] = "asha"
    keep: Literal["last", "best"] = "last"
    seed: int = _whole(0, 0, 2**32 - 1)
    seeds: int = _whole(3, 0, 100)
    precision: Literal["auto", "fp32", "bf16"] = "auto"
    threads: int | None = _whole(None, 1, 1024)
    checkpoint_budget: ByteSize = Field(ByteSize(2 * 10**9), ge=0, description="a size such as 500MB or 2GB")


KEYS = ("name", "dataset", "data_dir", "model", *Settings.model_fields, "compare", "baseline", "space")


def is_off(node: Node) -> bool:
    return node.value is None or node.value is False or match(str(node.value), ("none", "off", "no")) is not None


def _value(key: str, node: Node) -> Any:
    field = Settings.model_fields[key]
    words = get_args(field.annotation) if get_origin(field.annotation) is Literal else ()
    if key == "metric":
        words = tuple(METRICS)
    if is_off(node) and ("none" in words or field.default is None):
        return "none" if words else None
    if words:
        text = node.words(key)
        return match(text, words) or node.refuse_name(key, text, words)
    if isinstance(node.value, bool | list | dict):
        node.must_be(key, f"{field.description}, and the same for every trial")
    return node.value


def read_settings(nodes: Mapping[str, Node]) -> Settings:
    given = {key: node for key, node in nodes.items() if key in Settings.model_fields}
    try:
        return Settings(**{key: _value(key, node) for key, node in given.items()})
    except ValidationError as error:
        key = str(error.errors()[0]["loc"][0])
        given[key].must_be(key, str(Settings.model_fields[key].description))
