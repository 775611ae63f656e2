import os
import shutil
import struct
import unicodedata
import zlib

import numpy as np
import pytest
from data.samples import class_folders, contents, expected, load, noise, noted, save
from PIL import Image, ImageOps

from toprung.trainables.data.images import find_images, pixels, read_images
from toprung.trainables.errors import BadInput


def decoded(path, side=8):
    with Image.open(path) as image:
        return pixels(image, side, side)


def test_litter_and_odd_names_change_nothing(tmp_path):
    wanted = class_folders(tmp_path, ("café au lait", "thé"))
    (tmp_path / "thé").rename(tmp_path / unicodedata.normalize("NFD", "thé"))
    folder = tmp_path / "café au lait"
    (folder / "0.png").rename(folder / "zéro un.PNG")
    (folder / "more").mkdir()
    (folder / "1.png").rename(folder / "more" / "1.png")
    (folder / "loop").symlink_to(tmp_path)
    (tmp_path / "empty").mkdir()
    for litter in (".DS_Store", "café au lait/._0.png", "café au lait/notes.txt", "café au lait/Thumbs.db"):
        (tmp_path / litter).write_text("litter")
    for stray in ("__MACOSX/thé/0.png", ".ipynb_checkpoints/0.png", "preview.png"):
        save(tmp_path / stray, noise(8, 8))
    prepared = load(tmp_path)
    assert prepared.info.classes == ["café au lait", "thé"]
    assert contents(prepared) == wanted
    assert noted(prepared, "notes.txt") and noted(prepared, "preview.png") and not noted(prepared, "DS_Store")


@pytest.mark.parametrize("names", [("train", "val", "test"), ("Training", "valid", "seg_test/seg_test")])
def test_own_splits_are_kept_and_a_missing_class_shifts_nothing(tmp_path, names):
    root = tmp_path / "unpacked"
    train = class_folders(root / names[0], ("ant", "bee", "cow"))
    val = class_folders(root / names[1], ("bee", "cow"), seed=1)
    test = class_folders(root / names[2], ("cow",), seed=2)
    (root / names[2] / "cow").rename(root / names[2] / "Cow")
    prepared = load(tmp_path)
    assert [contents(prepared, split) for split in ("train", "val", "test")] == [train, val, test]
    assert noted(prepared, "no validation images: ant")


def test_train_can_be_a_class(tmp_path):
    wanted = class_folders(tmp_path, ("bus", "test tube", "train", "tram"))
    assert contents(load(tmp_path)) == wanted


def test_train_beside_an_unknown_folder_is_not_guessed(tmp_path):
    class_folders(tmp_path / "train")
    class_folders(tmp_path / "holdout")
    with pytest.raises(BadInput, match="cannot tell whether"):
        load(tmp_path)


@pytest.mark.parametrize("inside", ["test", "test/unknown"])
def test_an_unlabelled_test_folder_is_left_out(tmp_path, inside):
    wanted = class_folders(tmp_path / "train")
    save(tmp_path / inside / "1.png", noise(8, 8, 3, seed=5))
    prepared = load(tmp_path)
    assert contents(prepared) == wanted
    assert prepared.info.sizes["test"] and noted(prepared, "not used")


def test_overlap_of_own_splits_is_reported(tmp_path):
    class_folders(tmp_path / "train")
    class_folders(tmp_path / "val", seed=1)
    with Image.open(tmp_path / "train/cat/0.png") as image:
        save(tmp_path / "val/cat/copy.bmp", image)
    prepared = load(tmp_path)
    assert noted(prepared, "1 of 13 validation images") and noted(prepared, "copy.bmp")


def test_every_mode_gives_the_picture(tmp_path):
    grey = noise(8, 8)
    colour, picture = np.dstack([grey] * 3), Image.fromarray(grey)
    forms = {
        "grey.png": picture,
        "palette.png": picture.convert("P"),
        "palette.gif": picture.convert("P"),
        "alpha.png": picture.convert("LA"),
        "rgba.png": picture.convert("RGBA"),
        "cmyk.tif": picture.convert("CMYK"),
        "16.png": grey.astype(np.uint16) * 257,
        "16.tif": grey.astype(np.uint16) * 257,
        "16.pgm": grey.astype(np.uint16) * 257,
        "float.tif": grey / np.float32(255),
    }
    for name, form in forms.items():
        assert (np.broadcast_to(decoded(save(tmp_path / name, form)), colour.shape) == colour).all(), name


def test_twelve_bit_scans_keep_every_level(tmp_path):
    scans = np.random.default_rng(0).integers(0, 4096, (12, 8, 8), np.uint16)
    paths = [save(tmp_path / "ab"[number % 2] / f"{number}.png", scan) for number, scan in enumerate(scans)]
    prepared, wanted = load(tmp_path), scans / np.float32(65535)
    assert contents(prepared) == expected(wanted, "ab" * 6)
    assert (read_images(paths, prepared.info)[..., 0] == wanted).all()


def test_a_split_among_classes_is_no_class(tmp_path):
    class_folders(tmp_path)
    class_folders(tmp_path / "test", seed=1)
    with pytest.raises(BadInput, match="move cat, dog into a folder named train"):
        load(tmp_path)


def test_what_is_transparent_is_white(tmp_path):
    hidden = np.dstack([noise(8, 8, 3), np.zeros((8, 8), np.uint8)])
    assert (decoded(save(tmp_path / "rgba.png", hidden)) == 255).all()
    assert (decoded(save(tmp_path / "palette.png", Image.new("P", (8, 8)), transparency=0)) == 255).all()


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "webp"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_rotation(tmp_path, orientation, suffix):
    exif = Image.Exif()
    exif[0x0112] = orientation
    path = save(tmp_path / f"turned.{suffix}", noise(12, 9, 3), exif=exif)
    with Image.open(path) as image:
        upright = ImageOps.exif_transpose(image).resize((8, 8), Image.Resampling.BILINEAR)
    assert (decoded(path) == np.asarray(upright)).all()


def test_the_fast_jpeg_path_is_close_to_a_whole_decode(tmp_path):
    path = save(tmp_path / "big.jpg", Image.fromarray(noise(6, 8, 3)).resize((800, 600)))
    with Image.open(path) as image:
        plain = np.asarray(image.resize((64, 64), Image.Resampling.BILINEAR))
    assert np.abs(decoded(path, 64) - plain.astype(int)).mean() < 2


def test_grey_folders_have_one_channel_until_one_picture_has_colour(tmp_path):
    wanted = class_folders(tmp_path, shape=(8, 8), count=20)
    assert contents(load(tmp_path)) == wanted
    save(tmp_path / "cat/colour.png", noise(8, 8, 3))
    assert load(tmp_path).info.channels == 3


@pytest.mark.parametrize(
    ("shape", "limit", "side"), [((28, 28), 64, 28), ((100, 100), 64, 64), ((30, 50), 64, 40), ((90, 100), 128, 96)]
)
def test_the_chosen_size_gives_the_same_data_again(tmp_path, cache, shape, limit, side):
    class_folders(tmp_path, shape=shape)
    chosen = load(tmp_path, size_limit=limit).info
    assert (chosen.height, chosen.width) == (side, side)
    shutil.rmtree(cache)
    assert load(tmp_path, image_size=side).info == chosen


@pytest.mark.parametrize("channels", [(), (3,)])
def test_prediction_reads_files_as_training_did(tmp_path, channels):
    for number in range(12):
        save(tmp_path / "ab"[number % 2] / f"{number}.JPG", noise(40 + 9 * number, 70, *channels, seed=number))
    prepared = load(tmp_path, image_size=16)
    paths = find_images([tmp_path])
    again = read_images(paths, prepared.info)
    assert sorted((path.parent.name, x.tobytes()) for path, x in zip(paths, again, strict=True)) == contents(prepared)
    other = save(tmp_path / "other.png", np.full((5, 5) if channels else (5, 5, 3), 77, np.uint8))
    assert (read_images([other], prepared.info) == np.full((1, 16, 16, prepared.info.channels), 77)).all()


def test_finding_nothing_is_an_error(tmp_path):
    for path, cause in ((tmp_path, "no images"), (tmp_path / "absent.png", "no such file")):
        with pytest.raises(BadInput, match=cause):
            find_images([path])


def test_all_unreadable_images_are_named_and_nothing_is_kept(tmp_path, cache):
    class_folders(tmp_path)
    cut = save(tmp_path / "cat/cut.jpg", noise(64, 64, 3))
    cut.write_bytes(cut.read_bytes()[:1500])
    (tmp_path / "cat/empty.png").touch()
    (tmp_path / "dog/page.jpg").write_text("<html>")
    (tmp_path / "dog/phone.HEIC").write_bytes(b"\0\0\0\x18ftypheic")
    with pytest.raises(BadInput, match=r"(?s)4 of 16 images.*cut.jpg: .*truncated.*empty.png.*page.jpg.*phone.HEIC"):
        load(tmp_path)
    assert not [path for path in (cache / "datasets").iterdir() if path.suffix != ".lock"]


@pytest.mark.parametrize("side", [13_100, 60_000])
def test_the_pixel_limit(tmp_path, side):
    class_folders(tmp_path)
    content = (tmp_path / "cat/0.png").read_bytes()
    header = b"IHDR" + struct.pack(">II", side, side) + content[24:29]
    (tmp_path / "cat/0.png").write_bytes(content[:12] + header + struct.pack(">I", zlib.crc32(header)) + content[33:])
    with pytest.raises(BadInput, match=r"0\.png: over the limit of 170,000,000 pixels"):
        load(tmp_path)


def test_one_class_or_none(tmp_path):
    class_folders(tmp_path, ("cat",))
    with pytest.raises(BadInput, match='only one class, "cat"'):
        load(tmp_path)
    with pytest.raises(BadInput, match="no class folders"):
        load(tmp_path / "cat")


def test_a_class_name_that_is_not_utf8_is_printable(tmp_path):
    class_folders(tmp_path)
    try:
        (tmp_path / "cat").rename(tmp_path / os.fsdecode(b"caf\xe9"))
    except OSError:
        pytest.skip("this file system takes only UTF-8")
    assert load(tmp_path).info.classes[0].encode().startswith(b"caf")


def test_the_real_flowers(real_data):
    info = load(real_data / "flowers", size_limit=128).info
    assert (len(info.classes), info.height, info.channels, sum(info.sizes.values())) == (5, 128, 3, 200)
