import numpy as np
import pytest
import torch
from data.samples import class_folders, contents, expected, load, noise, noted
from PIL import Image
from torch.utils.data import DataLoader, IterableDataset, TensorDataset, random_split

from toprung.trainables.errors import BadInput

X, Y = noise(24, 6, 6, 3), np.arange(24) % 2
TENSORS = TensorDataset(torch.tensor(X).permute(0, 3, 1, 2) / 255, torch.tensor(Y))
PICTURES = [Image.fromarray(image) for image in X]


class Stream(IterableDataset):
    def __iter__(self):
        buffer = np.empty_like(X[0])
        for image, label in zip(X, Y, strict=True):
            buffer[:] = image
            yield {"image": buffer, "label": label}


RETURNED = {
    "arrays": (X, Y),
    "tensors": TENSORS.tensors,
    "lists": (list(X), Y.tolist()),
    "pictures": (PICTURES, Y),
    "pairs": list(zip(PICTURES, Y.tolist(), strict=True)),
    "dataset": TENSORS,
    "stream": Stream(),
    "keys": {"images": X, "labels": Y},
    "one split": {"train": {"x": X, "y": Y}, "test": None},
}


@pytest.mark.parametrize("form", RETURNED)
def test_what_a_function_may_return(form):
    assert contents(load(lambda: RETURNED[form])) == expected(X, Y)


def test_splits_by_position_and_by_name():
    a, b, c = ((X[start::3], Y[start::3]) for start in range(3))
    for returned in ((a, b, c), {"Test": c, "train": a, "validation": b}, (a, c)):
        assert contents(load(lambda returned=returned: returned), "test") == expected(*c)
    assert load(lambda: {"train": a, "classes": ["no", "yes"]}).info.classes == ["no", "yes"]


def test_image_folders_that_lack_a_class_keep_their_labels(tmp_path):
    from torchvision.datasets import ImageFolder

    class_folders(tmp_path / "train", ("ant", "bee", "cow"))
    val = class_folders(tmp_path / "val", ("bee", "cow"), seed=1)
    prepared = load(lambda: {split: ImageFolder(tmp_path / split) for split in ("train", "val")})
    assert contents(prepared, "val") == val


def test_mixed_sizes_get_one_size_that_can_be_asked_for_again():
    def pictures():
        return [(noise(3, 20 + row, 40, seed=row), row % 2) for row in range(20)]

    info = load(pictures).info
    assert (info.height, info.width, info.channels) == (40, 40, 3)
    assert load(pictures, image_size=40).info.fingerprint == info.fingerprint


def test_unseeded_randomness_repeats_and_leaves_the_callers_alone():
    class Jittered(TensorDataset):
        def __getitem__(self, row):
            image, label = TENSORS[row]
            return image * torch.rand(1) * np.random.rand(), label

    def splits():
        return random_split(Jittered(*TENSORS.tensors), [12, 6, 6])

    state = torch.get_rng_state()
    first = load(splits)
    assert (torch.get_rng_state() == state).all()
    torch.rand(1), np.random.rand()
    assert load(splits).info.fingerprint == first.info.fingerprint
    assert noted(first, "transform is random")


def test_a_file_is_run_each_time_and_prints_to_stderr(tmp_path, capsys):
    (tmp_path / "mine.py").write_text(
        "import numpy as np\ndef data():\n    print('hello')\n"
        f"    return np.load({str(tmp_path / 'x.npy')!r}), np.arange(24) % 2\n"
    )
    for images in (X, 255 - X):
        np.save(tmp_path / "x.npy", images)
        assert contents(load(f"{tmp_path}/mine.py:data")) == expected(images, Y)
    assert capsys.readouterr().out == ""


def test_the_users_own_error_comes_with_its_line(tmp_path):
    (tmp_path / "mine.py").write_text(
        "def early():\n    open('absent.txt')\n"
        "class Late:\n    def __len__(self): return 9\n    def __getitem__(self, row): return 1 / 0\n"
    )
    with pytest.raises(BadInput, match=r"(?s)FileNotFoundError.*mine.py\", line 2") as raised:
        load(f"{tmp_path}/mine.py:early")
    assert "functions.py" not in str(raised.value)
    with pytest.raises(BadInput, match=r"(?s)ZeroDivisionError.*line 5"):
        load(f"{tmp_path}/mine.py:Late")


@pytest.mark.parametrize(
    "returned",
    [
        None,
        X,
        "a/path",
        DataLoader(TENSORS),
        (X, X, Y, Y),
        (X, Y[1:]),
        (PICTURES, None),
        {"train": TENSORS, "holdout": TENSORS},
        {"test": TENSORS},
        TensorDataset(torch.tensor(X)),
        [],
        [("a.png", 0)] * 5,
    ],
    ids=lambda value: type(value).__name__,
)
def test_anything_else_is_bad_input(returned):
    with pytest.raises(BadInput):
        load(lambda: returned)
