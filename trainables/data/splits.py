"""Numbering the classes, and cutting the splits that a dataset lacks."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from toprung.trainables.data.pool import Pool
from toprung.trainables.data.types import SPLITS
from toprung.trainables.errors import BadInput

Rows = NDArray[np.int64]

SHARE = 0.15  # of the training images, for each split that is cut
MOST = 10_000  # images in such a split
WORDS = {"train": "training", "val": "validation", "test": "test"}
SPELLINGS = {"train": "train", "training": "train", "test": "test", "testing": "test"} | dict.fromkeys(
    ("val", "valid", "validation", "dev"), "val"
)


def split_named(name: str) -> str | None:
    """The split that a name such as `Training`, `x_val` or `mnist_test` speaks of."""
    found = {SPELLINGS[word] for word in re.findall("[a-z]+", name.lower()) if word in SPELLINGS}
    return found.pop() if len(found) == 1 else None


def some(names: Iterable[str]) -> str:
    names = list(names)
    return ", ".join(names[:5]) + (f" and {len(names) - 5:,} more" if len(names) > 5 else "")


def _ordered(names: set[str]) -> list[str]:
    return sorted(sorted(names), key=int) if all(re.fullmatch(r"-?\d{1,18}", name) for name in names) else sorted(names)


def number_classes(pool: Pool) -> tuple[list[str], Rows]:
    """The class names, and each image's position among them."""
    seen: dict[str, set[str]] = {split: set() for split in SPLITS}
    for split, label in zip(pool.splits, pool.labels, strict=True):
        seen[split].add(label)
    if not seen["train"]:
        raise BadInput(f"{pool.place}: no training images; check that this is the dataset")
    if len(seen["train"]) == 1:
        raise BadInput(f'{pool.place}: the training images have only one class, "{min(seen["train"])}"; add another')
    for split in ("val", "test"):
        if seen[split] and not seen[split] & seen["train"]:
            raise BadInput(
                f"{pool.place}: the {WORDS[split]} labels ({some(_ordered(seen[split]))}) are none of the training"
                f" labels ({some(_ordered(seen['train']))}); label both alike, or leave that split out"
            )
    if pool.classes is None:
        # Classes found only in the test split go last, so that its labels cannot renumber the others.
        known = seen["train"] | seen["val"]
        classes = keys = _ordered(known) + _ordered(seen["test"] - known)
    else:
        classes, keys = list(pool.classes), [str(number) for number in range(len(pool.classes))]
        if beyond := set(pool.labels) - set(keys):
            raise BadInput(
                f"{pool.place}: there are {len(keys)} class names, for labels 0 to {len(keys) - 1},"
                f" but also labels {some(_ordered(beyond))}; mend the labels or the names"
            )
    position = {key: number for number, key in enumerate(keys)}
    return classes, np.array([position[label] for label in pool.labels], np.int64)


def arrange(pool: Pool, labels: Rows, usual: int | None) -> dict[str, Rows]:
    """The pool's rows in each split. `usual` is the dataset's own default size for validation."""
    spec, given = pool.spec, np.array(pool.splits)
    rows = {split: np.flatnonzero(given == split) for split in SPLITS}
    first: dict[bytes, int] = {}
    groups = np.array([first.setdefault(digest, row) for row, digest in enumerate(pool.digests)])
    _note_duplicates(pool, rows, groups, labels)

    total = len(rows["train"])
    default = min(MOST, max(1, round(SHARE * total)))
    counts = {"test": default, "val": usual if usual and 2 * usual <= total else default}
    if spec.validation is not None:
        counts["val"] = max(1, round(spec.validation * total)) if 0 < spec.validation < 1 else int(spec.validation)
        if len(rows["val"]):
            pool.notes.append(
                f"The dataset has its own validation split, so validation: {spec.validation} is not used."
            )

    # Test first, so that another validation size leaves the test split as it was.
    for stream, split in enumerate(("test", "val")):
        if len(rows[split]):
            continue
        train, count = rows["train"], counts[split]
        if not 0 < count < len(train):
            raise BadInput(
                f"{pool.place}: cannot cut {count:,} {WORDS[split]} images from {len(train):,} training images;"
                " set validation to fewer, or to a share such as 0.15"
            )
        # A copy of an image in one of the dataset's own splits stays where it is, unless little else is left.
        free = train[~np.isin(groups[train], groups[given != "train"])]
        train = free if len(free) > count else train
        # A bit generator's raw stream is the one thing that NumPy keeps the same in every version.
        draws = np.random.PCG64([spec.split_seed % 2**64, stream]).random_raw(len(train))
        last = spec.split == "last" and split == "val"
        by_class = not last or np.count_nonzero(np.diff(labels[train])) < len(set(labels[train].tolist()))
        taken = cut(
            groups[train],
            labels[train] if by_class else np.zeros_like(train),
            np.arange(len(train))[::-1] if last else draws,
            count,
            spare=2 if split == "test" and not len(rows["val"]) else 1,
            every_class=split == "test" or spec.validation is None,
        )
        rows[split], rows["train"] = train[taken], rows["train"][~np.isin(rows["train"], train[taken])]
        how = f"stratified, with split_seed {spec.split_seed}"
        if last:
            how = "the last of each class" if by_class else "the last ones"
        if taken.any():
            pool.notes.append(f"Cut {taken.sum():,} {WORDS[split]} images from the training images: {how}.")
        elif split == "test":
            pool.notes.append("There are too few different images to cut a test split.")
        else:
            raise BadInput(f"{pool.place}: too few different images in each class to cut a validation split; add more")
    return rows


def cut(
    groups: Rows, strata: Rows, rank: NDArray[np.integer], count: int, *, spare: int, every_class: bool
) -> NDArray[np.bool_]:
    """Mark about `count` images, lowest rank first: whole groups, in proportion, leaving `spare` in a stratum."""
    _, heads, group_of, sizes = np.unique(groups, return_index=True, return_inverse=True, return_counts=True)
    queues: dict[int, list[int]] = {}
    order = np.argsort(rank[heads], kind="stable")
    for group, stratum in zip(order.tolist(), strata[heads][order].tolist(), strict=True):
        queues.setdefault(stratum, []).append(group)
    queues = dict(sorted(queues.items()))
    exact = np.array([sizes[queue].sum() for queue in queues.values()]) * count / len(groups)
    quotas = np.floor(exact).astype(int)
    quotas[np.argsort(quotas - exact, kind="stable")[: count - quotas.sum()]] += 1

    taken = np.zeros(len(heads), bool)
    for queue, quota in zip(queues.values(), quotas.tolist(), strict=True):
        chosen = []
        for group, size in zip(queue, sizes[queue].tolist(), strict=True):
            if size <= quota:
                chosen.append(group)
                quota -= size
        if not chosen and every_class:
            chosen = [min(queue, key=lambda group: sizes[group])]
        taken[chosen[: max(0, len(queue) - spare)]] = True
    return taken[group_of]


def _note_duplicates(pool: Pool, rows: dict[str, Rows], groups: Rows, labels: Rows) -> None:
    for earlier, later in combinations(SPLITS, 2):
        shared = rows[later][np.isin(groups[rows[later]], groups[rows[earlier]])]
        if len(shared):
            twin = rows[earlier][groups[rows[earlier]] == groups[shared[0]]][0]
            pool.notes.append(
                f"The dataset's own splits overlap: {len(shared):,} of {len(rows[later]):,} {WORDS[later]} images are"
                f" identical to {WORDS[earlier]} images, which flatters their score"
                f" (such as {pool.name(shared[0])} and {pool.name(twin)})."
            )
    copies = rows["train"][groups[rows["train"]] != rows["train"]]
    if len(copies):
        pool.notes.append(f"Duplicates among the training images: {len(copies):,}. No cut separates identical images.")
    if len(torn := np.flatnonzero(labels != labels[groups])):
        pool.notes.append(
            f"Identical images with different labels: {len(torn):,}"
            f" (such as {pool.name(groups[torn[0]])} and {pool.name(torn[0])})."
        )


def class_notes(classes: Sequence[str], labels: Rows, rows: dict[str, Rows]) -> list[str]:
    notes = []
    for split in SPLITS:
        counts = np.bincount(labels[rows[split]], minlength=len(classes))
        if len(rows[split]) and not counts.all():
            absent = some(classes[number] for number in np.flatnonzero(counts == 0).tolist())
            notes.append(f"Classes with no {WORDS[split]} images: {absent}.")
    spellings = Counter(name.casefold() for name in classes)
    if alike := [name for name in classes if spellings[name.casefold()] > 1]:
        notes.append(f"Separate classes whose names differ only in case: {some(alike)}.")
    return notes
