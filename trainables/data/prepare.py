"""From a DataSpec to decoded splits in the cache.

The cache holds one folder for each fingerprint, and one small record for each way of asking for it.
"""

import dataclasses
import hashlib
import json
import os
import shutil
import tempfile
from pathlib import Path

from toprung.trainables import files
from toprung.trainables.data.pool import Pool, Source
from toprung.trainables.data.sources import find
from toprung.trainables.data.store import store
from toprung.trainables.data.types import SPLITS, DataInfo, DataSpec, Prepared
from toprung.trainables.errors import BadInput

VERSION = 1  # raise it whenever the same files would be read, split or stored differently
MAX_SIDE = 4096


def prepare(spec: DataSpec) -> Prepared:
    """Find, decode and split a dataset, or return it from the cache. Raises BadInput for a fault in the data."""
    if spec.image_size is not None and not 1 <= spec.image_size <= MAX_SIDE:
        raise BadInput(f"image_size is {spec.image_size}; choose from 1 to {MAX_SIDE}")
    source = find(spec)
    stamp = _stamp(source)
    cache = files.cache_dir().absolute() / "datasets"
    record = _record(cache, stamp, spec)
    if source.files is not None and (cached := _cached(record)):
        return cached

    from filelock import FileLock

    try:
        cache.mkdir(parents=True, exist_ok=True)
        with FileLock(record.with_suffix(".lock")):
            if source.files is not None and (cached := _cached(record)):  # made while we waited
                return cached
            scratch = record.with_suffix(".partial")
            shutil.rmtree(scratch, ignore_errors=True)  # a killed run's
            scratch.mkdir()
            try:
                with tempfile.TemporaryFile(dir=scratch) as file:
                    pool = Pool(spec.source if isinstance(spec.source, str) else source.name, spec, file)
                    source.read(pool)
                    info = store(source, pool, scratch)
                prepared = Prepared(cache / info.fingerprint, info)
                with FileLock(cache / "publish.lock"):
                    if not _whole(prepared):
                        shutil.rmtree(prepared.folder, ignore_errors=True)
                        scratch.rename(prepared.folder)
            finally:
                shutil.rmtree(scratch, ignore_errors=True)
            # A resumed sweep asks for the size that was chosen here.
            sized = dataclasses.replace(spec, image_size=info.height) if info.height == info.width else spec
            for path in {record, _record(cache, stamp, sized)} if source.files is not None else ():
                files.write(path, json.dumps(dataclasses.asdict(info)))
            return prepared
    except OSError as error:
        raise BadInput(
            f"{cache}: cannot write the decoded dataset ({error.strerror});"
            " make room, or set TOPRUNG_CACHE to another folder"
        ) from None


def _stamp(source: Source) -> str:
    """Changes with any of the source's files, even one whose size and modification time were kept."""
    digest = hashlib.sha256(repr((VERSION, source.name, source.validation, source.notes)).encode())
    for path in source.files or ():
        try:
            status = os.stat(path)  # noqa: PTH116 (a Path for each of 100,000 files would double the time)
        except OSError as error:
            raise BadInput(f"{path}: {error.strerror}; replace or remove it") from None
        digest.update(repr((str(path), status.st_size, status.st_mtime_ns, status.st_ctime_ns)).encode())
    return digest.hexdigest()


def _record(cache: Path, stamp: str, spec: DataSpec) -> Path:
    asked = (stamp, spec.split_seed, spec.validation, spec.split, spec.image_size or f"up to {spec.size_limit}")
    return cache / f"{hashlib.sha256(repr(asked).encode()).hexdigest()[:24]}.json"


def _cached(record: Path) -> Prepared | None:
    try:
        info = DataInfo(**json.loads(record.read_bytes()))
    except (OSError, ValueError):
        return None
    prepared = Prepared(record.parent / info.fingerprint, info)
    return prepared if _whole(prepared) else None


def _whole(prepared: Prepared) -> bool:
    """False if a cleaner or a full disk has been at the files."""
    try:
        return all(len(array) == prepared.info.sizes[split] for split in SPLITS for array in prepared.open(split))
    except (OSError, ValueError, EOFError):
        return False
