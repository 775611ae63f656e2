from itertools import combinations

import numpy as np
import pytest
from data.samples import contents, expected, load, noise, noted

from toprung.trainables.data.types import SPLITS
from toprung.trainables.errors import BadInput


@pytest.fixture
def split(tmp_path):
    def run(options=(), **arrays):
        path = tmp_path / f"{len(list(tmp_path.iterdir()))}.npz"
        np.savez(path, **arrays)
        return load(path, **dict(options))

    return run


@pytest.mark.parametrize("how", ["random", "last"])
@pytest.mark.parametrize("seed", range(8))
def test_nothing_is_lost_and_identical_images_stay_together(split, seed, how):
    random = np.random.default_rng(seed)
    picks = random.integers(0, 60, random.integers(40, 200))
    images, labels = noise(60, 4, 4)[picks], picks % random.integers(2, 6)
    labels[0] = labels[1]  # perhaps a copy under another label
    prepared = split({"split_seed": seed, "split": how}, x=images, y=labels)
    assert contents(prepared) == expected(images, labels)
    held = [{image for _, image in contents(prepared, name)} for name in SPLITS]
    assert all(held) and not any(a & b for a, b in combinations(held, 2))
    assert all(prepared.info.class_counts)


def test_cuts_are_stratified_seeded_and_reported(split):
    data = {"x": noise(200, 4, 4), "y": np.repeat([0, 1, 2], [140, 40, 20])}
    first, other = split(**data), split({"split_seed": 1}, **data)
    for name in ("val", "test"):
        assert np.bincount(first.open(name)[1]).tolist() == [21, 6, 3]
        assert contents(first, name) != contents(other, name)
    assert split(**data).info.fingerprint == first.info.fingerprint
    assert noted(first, "Cut 30 validation") and noted(first, "Cut 30 test")


@pytest.mark.parametrize(("validation", "count"), [(37, 37), (0.25, 50)])
def test_a_validation_size_is_met_and_leaves_the_test_split_alone(split, validation, count):
    data = {"x": noise(200, 4, 4), "y": np.arange(200) % 7}
    prepared = split({"validation": validation}, **data)
    assert prepared.info.sizes["val"] == count
    assert contents(prepared, "test") == contents(split(**data), "test")


def test_last_takes_the_end_or_each_class_end_where_the_data_is_sorted(split):
    images, test = noise(40, 4, 4), {"x_test": noise(2, 4, 4, seed=1), "y_test": [0, 1]}
    options = {"validation": 6, "split": "last"}
    mixed = split(options, x_train=images, y_train=np.arange(40) % 3, **test)
    assert (mixed.open("val")[0][..., 0] == images[-6:]).all()
    by_class = split(options, x_train=images, y_train=np.arange(40) // 20, **test)
    assert (by_class.open("val")[0][..., 0] == images[[17, 18, 19, 37, 38, 39]]).all()


@pytest.mark.parametrize("test_labels", [[3, 3, 3, 3], [5, 3, 1, 1], [0, 2, 3, 9]])
def test_test_labels_change_neither_training_nor_validation(split, test_labels):
    images = noise(60, 4, 4)
    data = {"x_train": images, "y_train": np.arange(60) % 3 * 2 + 1, "x_test": images[:4]}
    one, other = split(**data, y_test=[1, 3, 5, 1]), split(**data, y_test=test_labels)
    for name in ("train", "val"):
        assert all((a == b).all() for a, b in zip(one.open(name), other.open(name), strict=True))
    assert [other.info.classes[label] for label in other.open("test")[1]] == list(map(str, test_labels))
    assert one.info.fingerprint != other.info.fingerprint


def test_a_cut_test_split_holds_no_copy_of_a_validation_image(split):
    images, labels = noise(40, 4, 4), np.arange(40) % 2
    prepared = split(x_train=images, y_train=labels, x_val=images[:30], y_val=labels[:30])
    assert prepared.info.sizes["test"] == 6
    assert not set(contents(prepared, "test")) & set(contents(prepared, "val"))


def test_rare_classes_train_first_then_validate_then_test(split):
    prepared = split(x=noise(106, 4, 4), y=np.repeat([0, 1, 2, 3], [100, 1, 2, 3]))
    assert [set(prepared.open(name)[1].tolist()) for name in SPLITS] == [{0, 1, 2, 3}, {0, 2, 3}, {0, 3}]


def test_two_images_a_class_leave_no_test_split(split):
    assert split(x=noise(4, 4, 4), y=[0, 0, 1, 1]).info.sizes == {"train": 2, "val": 2, "test": 0}


def test_impossible_cuts_are_refused(split):
    with pytest.raises(BadInput, match="cannot cut 500 validation images"):
        split({"validation": 500}, x=noise(40, 4, 4), y=np.arange(40) % 2)
    with pytest.raises(BadInput, match="too few different images"):
        split(x=noise(2, 4, 4)[np.arange(40) % 2], y=np.arange(40) % 2)
