import gzip

import numpy as np
import pytest
from data.samples import contents, expected, load, noise, noted, save

from toprung.trainables.errors import BadInput

X, Y = noise(24, 4, 4), np.arange(24) % 3
HEADER = ["label", *(f"pixel{number}" for number in range(16))]
ROWS = [[y, *x.ravel()] for x, y in zip(X, Y, strict=True)]


def text(rows, separator=","):
    return "".join(separator.join(map(str, row)) + "\n" for row in rows)


CLEAN = text([HEADER, *ROWS])


def read(path, content):
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return load(path)


FORMS = {
    "clean": CLEAN,
    "no header": text(ROWS),
    "byte-order mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "tabs": CLEAN.replace(",", "\t"),
    "separator line": "sep=;\n" + CLEAN.replace(",", ";"),
    "title": "My digits,,\n\nSecond title\n" + CLEAN,
    "blank rows and columns": CLEAN.replace("\n", ",,\n,,,\n\n"),
    "spaces": CLEAN.replace(",", " , "),
    "quoted": text([[f'"{cell}"' for cell in row] for row in [HEADER, *ROWS]]),
    "label last": text([[*row[1:], row[0]] for row in [HEADER, *ROWS]]),
    "pandas": text([["", *range(16), "Target"], *([k, *row[1:], row[0]] for k, row in enumerate(ROWS))]),
    "columns sorted by name": text(zip(*sorted(zip(HEADER, *ROWS, strict=True)), strict=True)),
    "a further column": text([[*HEADER, "remark"], *([*row, "" if row[0] else "checked"] for row in ROWS)]),
    "numbered header": text([range(17), *ROWS]),
    "another language": text([["Ziffer", *HEADER[1:]], *ROWS]),
    "joined files": text([HEADER, *ROWS[:9], HEADER, *ROWS[9:]]),
    "savetxt": text([[f"{cell:.18e}" for cell in row] for row in ROWS]),
    "decimal commas": text([HEADER, *([f"{row[0]}.0", *(v / 255 for v in row[1:])] for row in ROWS)], ";").replace(
        ".", ","
    ),
}


@pytest.mark.parametrize("form", FORMS)
def test_pixels_as_people_save_them(tmp_path, form):
    assert contents(read(tmp_path / "data.csv", FORMS[form])) == expected(X, Y)


def test_control_characters_in_labels_cannot_reach_a_terminal(tmp_path):
    content = CLEAN.replace("\n1,", "\n\x1b[31mred,").replace("\n2,", "\npadded\0\0,")
    assert read(tmp_path / "data.csv", content).info.classes == ["0", "\\x1b[31mred", "padded"]


def test_packed(tmp_path):
    assert contents(read(tmp_path / "data.csv.gz", gzip.compress(CLEAN.encode()))) == expected(X, Y)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no row has two cells"),
        (text([HEADER]), "no training images"),
        (CLEAN + text([["about 1", *ROWS[0][1:]]]), ':26: "about 1" does not look like a class'),
        (CLEAN + text([["#DIV/0!", *ROWS[0][1:]]]), ":26: the label is missing"),
        (CLEAN.replace("\n2,", "\ntwo,") + text([["Total", *ROWS[0][1:]]]), ':26: "Total" does not'),
        (CLEAN + "1,2,3", ":26: 3 cells"),
        (CLEAN + text([["", *ROWS[0][1:]]]), ":26: the label is missing"),
        (CLEAN + text([[1, "nan", *ROWS[0][2:]]]), ':26: "nan" in column 2'),
        (CLEAN + text([[1, "", *ROWS[0][2:]]]), ':26: "" in column 2'),
        (text([[*row[1:], row[0]] for row in ROWS]), "the last column looks more like labels"),
        (text([row[1:] for row in [HEADER, *ROWS]]), "which column holds the labels"),
        (text([row[:-1] for row in [HEADER, *ROWS]]), "15 values a row"),
        (CLEAN.encode("utf-16"), "CSV UTF-8"),
        ("file,label\nabsent.png,cat\n", ':2: no image "absent.png"'),
        ("file,healthy,rust\na.png,0,1\n", "which column holds the labels"),
        ('file,label\na.png,"cat\nb.png,dog\n', "quote"),
        ("file,label,split\na.png,cat,holdout\n", '"holdout" is no split'),
    ],
)
def test_faults_are_named(tmp_path, content, message):
    with pytest.raises(BadInput, match=f"data.csv.*{message}"):
        read(tmp_path / "data.csv", content)


def test_a_folder_of_csv_files(tmp_path):
    (tmp_path / "mnist_train.csv").write_text(text([HEADER, *ROWS[:18]]))
    (tmp_path / "sample_submission.csv").write_text("ImageId,Label\n1,0\n")
    (tmp_path / "mnist_test.csv").write_text(text([HEADER, *ROWS[18:]]))
    assert contents(load(tmp_path), "test") == expected(X[18:], Y[18:])
    (tmp_path / "mnist_test.csv").write_text(text(row[1:] for row in [HEADER, *ROWS[18:]]))
    assert contents(load(tmp_path)) == expected(X[:18], Y[:18])
    assert noted(load(tmp_path), "mnist_test.csv has no labels")


NAMES = np.array(["cat, tabby", "écureuil", "007"])[Y]


@pytest.fixture
def photos(tmp_path):
    for number, image in enumerate(X):
        save(tmp_path / "images" / f"p {number}.png", image)
    return tmp_path


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("filename,label", 'images/p {}.png,"{}"'),
        ("", 'images\\p {}.png,"{}"'),
        ("", 'p {},"{}"'),
        ("id,breed", 'p {},"{}"'),
        ("Bild;Tier", "P {}.PNG;{}"),
        (",Class,width,Image Name", '{0},"{1}",4,./images/p {0}.png'),
    ],
)
def test_file_names(photos, header, row):
    lines = [header, *(row.format(number, name) for number, name in enumerate(NAMES))]
    assert contents(read(photos / "labels.csv", "\n".join(lines))) == expected(X, NAMES)
    assert contents(load(photos)) == expected(X, NAMES)


def test_a_split_column_and_a_changed_image(photos):
    rows = [[f"p {k}.png", Y[k], ["Train", "valid", "test"][k // 8]] for k in range(24)]
    first = read(photos / "labels.csv", text([["file", "label", "split"], *rows]))
    assert contents(first, "val") == expected(X[8:16], Y[8:16])
    save(photos / "images/p 0.png", noise(4, 4, seed=9))
    assert load(photos / "labels.csv").info.fingerprint != first.info.fingerprint


def test_a_name_in_two_folders_goes_by_its_split_or_is_refused(photos):
    (photos / "train.csv").write_text(text([f"p {k}.png", Y[k]] for k in range(24)))
    save(photos / "test_images/p 0.png", noise(4, 4, seed=9))
    with pytest.raises(BadInput, match="could be"):
        load(photos / "train.csv")
    (photos / "images").rename(photos / "train_images")
    assert contents(load(photos)) == expected(X, Y)


def test_folders_beside_a_csv_that_labels_their_images_are_not_classes(photos):
    (photos / "part 2").mkdir()
    for number in range(12, 24):
        (photos / f"images/p {number}.png").rename(photos / f"part 2/p {number}.png")
    (photos / "labels.csv").write_text(text([f"p {k}.png", Y[k]] for k in range(24)))
    with pytest.raises(BadInput, match=r"labels\.csv"):
        load(photos)
    assert contents(load(photos / "labels.csv")) == expected(X, Y)
