import numpy as np
import pytest
from data.samples import contents, expected, load, noise, noted, save
from PIL import Image

from toprung.trainables.data.images import read_images
from toprung.trainables.errors import BadInput

GREY, COLOUR, Y = noise(24, 6, 6), noise(24, 6, 8, 3), np.arange(24) % 12


@pytest.fixture
def npz(tmp_path):
    def run(*unnamed, image_size=None, **arrays):
        np.savez_compressed(tmp_path / "data.npz", *unnamed, **arrays)
        return load(tmp_path / "data.npz", image_size=image_size)

    return run


@pytest.mark.parametrize(
    ("given", "meant"),
    [
        (GREY, GREY),
        (GREY[:, None], GREY),
        (GREY.reshape(24, -1), GREY),
        (np.asfortranarray(GREY), GREY),
        (GREY.astype(">i4"), GREY),
        (GREY.astype(np.float32), GREY),
        (GREY / 255, GREY),
        (GREY > 99, (GREY > 99).astype(np.uint8) * 255),
        (COLOUR, COLOUR),
        (COLOUR.transpose(0, 3, 1, 2), COLOUR),
        (noise(24, 13, 6, 6), noise(24, 13, 6, 6).transpose(0, 2, 3, 1)),
    ],
)
def test_layouts_and_types(npz, given, meant):
    prepared = npz(images=given, labels=Y)
    assert contents(prepared) == expected(meant, Y)
    assert prepared.info.classes == list(map(str, range(12)))


@pytest.mark.parametrize("axes", [(0, 1, 2, 3), (0, 3, 1, 2)])
def test_flat_colour_rows_in_either_order(npz, axes):
    smooth = np.stack([Image.fromarray(seed).resize((12, 12)) for seed in noise(24, 3, 3, 3)])
    assert contents(npz(x=smooth.transpose(axes).reshape(24, -1), y=Y)) == expected(smooth, Y)


@pytest.mark.parametrize("given", [Y[:, None], Y.astype(float), np.eye(12)[Y], Y.astype(str), Y.astype(bytes)])
def test_label_forms(npz, given):
    assert contents(npz(GREY, given)) == expected(GREY, Y)


@pytest.mark.parametrize("pattern", ["{x}_{split}", "{split}_{images}", "{split}{X}"])
def test_split_keys_and_class_names(npz, pattern):
    arrays = {"class_names": ["zebra", "ant"]}
    for start, split in enumerate(["train", "valid", "test"]):
        arrays[pattern.format(split=split, x="x", images="images", X="X")] = GREY[start::3]
        arrays[pattern.format(split=split, x="y", images="labels", X="Y")] = Y[start::3] % 2
    prepared = npz(**arrays)
    assert prepared.info.classes == ["zebra", "ant"]
    assert contents(prepared, "val") == expected(GREY[1::3], np.array(["zebra", "ant"])[Y[1::3] % 2])


def test_image_size_scales_arrays_as_it_does_files(npz, tmp_path):
    prepared = npz(x=COLOUR, y=Y, image_size=12)
    paths = [save(tmp_path / f"{number}.png", image) for number, image in enumerate(COLOUR)]
    assert contents(prepared) == expected(read_images(paths, prepared.info), Y)
    assert load("digits", image_size=16).open("val")[0].shape == (270, 16, 16, 1)


def test_floats_keep_their_precision_and_files_match_their_scale(npz, tmp_path):
    fine = np.random.default_rng(0).random((24, 6, 6), np.float32)
    prepared = npz(x=fine, y=Y)
    assert contents(prepared) == expected(fine, Y)
    read = read_images([save(tmp_path / "one.png", GREY[0])], prepared.info)
    assert read.dtype == np.float32 and read[0, ..., 0] == pytest.approx(GREY[0] / 255)
    assert npz(x=GREY.astype(np.uint16) * 257, y=Y).info.mean == pytest.approx(npz(x=GREY, y=Y).info.mean)


def test_normalised_data_trains_but_predicts_from_no_file(npz, tmp_path):
    normalised = (GREY / 64 - 2).astype(np.float32)
    prepared = npz(x=normalised, y=Y)
    assert contents(prepared) == expected(normalised, Y) and noted(prepared, "predict")
    with pytest.raises(BadInput, match="rescaled"):
        read_images([save(tmp_path / "one.png", GREY[0])], prepared.info)


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"x": GREY, "y": Y.astype(object)}, "y holds pickled objects"),
        ({"pictures": GREY, "answers": Y}, "among pictures, answers"),
        ({"x": GREY, "y": Y[1:]}, "24 training images but 23 labels"),
        ({"x": GREY, "y": Y * 0}, "only one class"),
        ({"x": GREY, "y": Y / 2}, "label 1 is 0.5"),
        ({"x": GREY, "y": np.where(Y == 3, np.nan, Y)}, "label 3 is nan"),
        ({"x": GREY, "y": np.ones((24, 3))}, "not one-hot"),
        ({"x": np.where(Y[:, None, None] == 5, np.nan, GREY), "y": Y}, "image 5 has NaN"),
        ({"x": noise(24, 35), "y": Y}, "35 values a row"),
        ({"x": Y, "y": Y}, r"shape \(\)"),
        ({"x": GREY[:0], "y": Y[:0]}, "no training images"),
        ({"x": GREY, "y": Y, "classes": ["a", "b"]}, "2 class names"),
        ({"x": GREY, "y": Y, "x_val": GREY}, "validation images and labels"),
        ({"x": GREY, "y": Y, "x_test": noise(24, 5, 5), "y_test": Y}, "set image_size"),
        ({"x": GREY / 255, "y": Y, "x_test": GREY / 1, "y_test": Y}, "scale every split alike"),
        ({"x": GREY, "y": Y, "x_test": GREY, "y_test": Y * 0 - 1}, "none of the training labels"),
    ],
)
def test_faults_are_named(npz, arrays, message):
    with pytest.raises(BadInput, match=f"data.npz.*{message}"):
        npz(**arrays)


def test_any_damage_to_the_file_is_bad_input_or_harmless(tmp_path):
    path, random = tmp_path / "data.npz", np.random.default_rng(0)
    np.savez(path, x=GREY, y=Y)
    whole = path.read_bytes()
    for position in random.integers(0, len(whole), 60).tolist():
        flipped = whole[:position] + bytes([whole[position] ^ 1]) + whole[position + 1 :]
        for content in (whole[:position], flipped):
            path.write_bytes(content)
            try:
                assert contents(load(path)) == expected(GREY, Y)
            except BadInput as error:
                assert "data.npz" in str(error)
