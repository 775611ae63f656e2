"""Packing a sweep for `submit`: its file, its code and its data, with every path made one that the head will have."""

import json
import os
import tarfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from toprung.cluster.head import UPLOAD
from toprung.cluster.jobs import Parcel
from toprung.sweeps.spec import PRESETS, Sweep, dump, load_sweep
from toprung.sweeps.spec.nodes import Layer, Node
from toprung.sweeps.spec.text import read_file, read_value
from toprung.trainables import usercode
from toprung.trainables.data.builtin import DATASETS
from toprung.trainables.data.sources import find
from toprung.trainables.errors import match

LIMIT = 99 << 20  # Ray's dashboard takes 100 MiB, wrapping included
PLACES = ("name", "dataset", "data_dir")


def _plain(value: Any) -> Any:
    """What the user wrote, with each model's file where it will be on the head."""
    value = value.value if isinstance(value, Node) else value
    if isinstance(value, dict):
        return {_plain(key): _plain(inner) for key, inner in value.items()}
    if isinstance(value, list):
        return [_plain(inner) for inner in value]
    if isinstance(value, str) and (source := usercode.reference(value)):
        return f"code/{source.path.name}:{source.name}"
    return value


def _split(assignment: str) -> tuple[str, str]:
    key, _, text = assignment.partition("=")
    return key.strip(), text.strip()


def _data_only_on_head(written: Mapping[str, Node], options: Mapping[str, Any], sets: Sequence[str]) -> str | None:
    """The dataset, if it is an absolute path that this machine lacks."""
    named = [node.value for key, node in written.items() if match(key, ["dataset"])] + [options.get("dataset")]
    named += [text for key, text in map(_split, sets) if match(key, ["dataset"])]
    dataset = str(next((name for name in reversed(named) if name is not None), ""))
    return dataset if dataset.startswith("/") and not os.path.exists(_file_of(dataset)) else None  # noqa: PTH110


def _file_of(dataset: str) -> str:
    return str(source.path) if (source := usercode.reference(dataset)) else dataset


def _data_files(sweep: Sweep) -> tuple[str, dict[str, Path]]:
    """The dataset's name within the upload, and its files by theirs."""
    source = usercode.reference(sweep.dataset)
    path = Path(_file_of(sweep.dataset))
    found = usercode.local_files(path) if source else find(sweep.data_spec()).files or ()
    files = [Path(os.path.normpath(file)) for file in found]
    root = os.path.commonpath([path.parent, *files])
    inside = f"data/{path.relative_to(root)}" + (f":{source.name}" if source else "")
    return inside, {f"data/{file.relative_to(root)}": file for file in files}


def _archive(target: Path, files: Mapping[str, Path]) -> bool:
    """Whether the files fit in an upload."""
    if sum(file.stat().st_size for file in files.values()) > 10 * LIMIT:
        return False
    with tarfile.open(target, "w:gz", compresslevel=1, dereference=True) as tar:
        for name, file in files.items():
            tar.add(file, name)
            if target.stat().st_size > LIMIT:
                return False
    return target.stat().st_size <= LIMIT


def pack(target: str, options: Mapping[str, Any], sets: Sequence[str], scratch: Path) -> Parcel:
    """Check a sweep as `run` would, and pack it in `scratch`."""
    preset = match(target, PRESETS)
    path = Path(os.path.expanduser(target))  # noqa: PTH111
    written = read_file(path).value if not preset and path.is_file() and path.suffix != ".py" else {}
    remote = _data_only_on_head(written if isinstance(written, dict) else {}, options, sets)
    # Data that is not here cannot be checked here, but all else can.
    sweep = load_sweep(target, options, [*sets, *(["dataset=digits"] if remote else [])])
    dataset, files, needs = remote or sweep.dataset, {f"code/{name}": file for name, file in sweep.code.items()}, {}

    def write(dataset: str, files: dict[str, Path]) -> bool:
        if not preset:
            kept = {key: node for key, node in written.items() if not match(key, PLACES)}
            (scratch / "spec.yaml").write_text(dump({"name": sweep.name, "dataset": dataset} | _plain(kept)), "utf-8")
            files = files | {"spec.yaml": scratch / "spec.yaml"}
        return _archive(scratch / "upload" / UPLOAD, files)

    (scratch / "upload").mkdir()
    arguments = [preset or "spec.yaml", f"--set=name={sweep.name}"]
    inside, data = (dataset, {}) if remote or dataset in DATASETS else _data_files(sweep)
    if data and write(inside, files | data):
        dataset = inside
    else:
        write(dataset, files)
        if remote:
            needs[_file_of(dataset)] = f"{dataset} is neither on this machine nor on the head; check the path"
        elif data:
            needs[_file_of(dataset)] = (
                f"{dataset} is past Ray's upload limit of 100 MiB, so it must be a path on the head; "
                "copy it there and give its absolute path there as the dataset"
            )
        elif sweep.data_dir:
            arguments.append(f"--data-dir={sweep.data_dir}")
            needs[str(sweep.data_dir)] = (
                f"data_dir {sweep.data_dir} is not on the head, which reads or downloads built-in datasets itself; "
                "name a folder there, or leave it out"
            )

    arguments.append(f"--dataset={dataset}")
    arguments += [
        f"--{key}={_plain(value)}" for key, value in options.items() if value is not None and key not in PLACES
    ]
    for key, text in map(_split, sets):
        if ".py:" in text and not match(key, PLACES):
            text = json.dumps(_plain(read_value(text, Node(None, f"--set {key}", Layer.COMMAND))))
        if not match(key, PLACES):
            arguments.append(f"--set={key}={text}")
    return Parcel(sweep.name, scratch / "upload", arguments, needs)
