"""CSV files of labels: each beside its image's pixels, or beside its file's name."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Mapping
from functools import partial
from itertools import groupby, islice
from operator import itemgetter
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from toprung.trainables.data import arrays
from toprung.trainables.data.images import composed, is_image
from toprung.trainables.data.listed import ListedFiles
from toprung.trainables.data.pool import Pool, Source, chunk_rows, photographs
from toprung.trainables.data.progress import progress
from toprung.trainables.data.sheet import Sheet
from toprung.trainables.data.splits import some, split_named
from toprung.trainables.errors import BadInput

# Column names in order of preference, spelt without case or punctuation.
LABEL_COLUMNS = ("label", "labels", "class", "classname", "target", "category", "y", "classid", "digit", "species")
FILE_COLUMNS = ("filename", "file", "filepath", "path", "imagepath", "imagename", "image", "imageid")
INDEX_COLUMNS = ("id", "index", "unnamed0", "")
SPLIT_COLUMNS = ("split", "subset", "set", "partition")
NUMBER = re.compile(r"\s*[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?\s*")
NARROW = 5  # fewer columns cannot hold a label and pixels
MISSING = re.compile(r"|nan|n/?a|null|#n/a|#\S+[!?]", re.IGNORECASE)
SUMMARIES = ("total", "grand total", "sum", "mean", "average")


class Unlabelled(BadInput):
    """A table without labels, such as a competition's test file."""


class Table:
    """One CSV file, and what each of its columns is for."""

    def __init__(self, path: Path, split: str) -> None:
        self.path, self.split, self.sheet = path, split, Sheet(path)
        start = list(islice(self.sheet.rows(), 2))
        if not start:
            raise Unlabelled(f"{path}: no row has two cells; give a label and a file name, or a label and pixels")
        (line, first), (_, sample) = start[0], start[-1]
        self.header = first if _is_header(first, sample) else None
        self.width, self.notes = len(first), list[str]()
        self.names = [arrays.bare(name) for name in self.header or ()]
        self.split_column = self._column(SPLIT_COLUMNS)
        self.label = self._column(LABEL_COLUMNS)
        self.file = next((column for column, cell in enumerate(sample) if is_image(cell.strip())), None)
        if self.file is None and self.width < NARROW:  # names without their extensions
            named = self._column(FILE_COLUMNS + INDEX_COLUMNS[:1])
            self.file = int(self.label == 0) if named is None else named
        elif self.file is None:
            self.file = (
                self._column(FILE_COLUMNS) if sum(bool(NUMBER.fullmatch(cell)) for cell in sample) < 16 else None
            )
        spare = {self.file, self.split_column, self.label}
        if self.header:  # a name in another script is bare too, and is no index
            spare |= {k for k, name in enumerate(self.header) if self.names[k] in INDEX_COLUMNS and name.isascii()}
        self.rest = [column for column in range(self.width) if column not in spare]
        if self.label is None:
            self.label = self._unnamed_label(f"{path}:{line}")
            self.rest.remove(self.label)
        if self.header and self.file is None:
            self._order_pixels(self.header)

    def _order_pixels(self, header: list[str]) -> None:
        """Go by the numbers in names such as pixel7 or 3x12, wherever the columns stand and whatever is beside them."""
        forms = {column: re.sub(r"\d+", "0", header[column].strip()) for column in self.rest}
        usual = max(Counter(forms.values()).items(), key=itemgetter(1), default=("", 0))[0]
        pixels = [column for column in self.rest if forms[column] == usual]
        if arrays.flat_shape(len(pixels)) and 2 * len(pixels) > len(self.rest):
            if others := [composed(header[column]) for column in self.rest if forms[column] != usual]:
                self.notes.append(f"Columns that are not used: {some(others)}.")
            self.rest = sorted(
                pixels, key=lambda column: [int(number) for number in re.findall(r"\d{1,9}", header[column])]
            )

    def _column(self, wanted: tuple[str, ...]) -> int | None:
        name = next((name for name in wanted if name in self.names), None)
        if name is not None and self.names.count(name) > 1:
            raise BadInput(f'{self.path}: two columns are named "{name}"; rename or remove one')
        return None if name is None else self.names.index(name)

    def _unnamed_label(self, place: str) -> int:
        if self.file is not None:
            found = self.rest
        elif self.header and not all(name.isdecimal() for name in self.names):  # pixels' names are numbered
            found = [column for column in self.rest if not re.search(r"\d", self.header[column])]
        else:
            found = [0] if arrays.flat_shape(self.width - 1) else []
            if found and self._last_is_likelier():
                raise BadInput(
                    f'{place}: the last column looks more like labels than the first; add a header with "label"'
                )
        if len(found) != 1:
            among = f" among {some(self.header)}" if self.header else ""
            raise Unlabelled(f'{place}: cannot tell which column holds the labels{among}; name it "label" in a header')
        self.notes.append(f"The labels of {composed(self.path.name)} are taken from column {found[0] + 1}.")
        return found[0]

    def _last_is_likelier(self) -> bool:
        ends = [(cells[0], cells[-1]) for _, cells in self.sheet.rows()]
        first, last = (Counter(end[side] for end in ends) for side in (0, 1))
        # A corner pixel is nearly always the same, or takes many values.
        varied = [max(counts.values()) < 0.8 * len(ends) for counts in (first, last)]
        return varied[1] and (not varied[0] or len(last) < len(first))

    def rows(self) -> Iterator[tuple[str, str, int, list[str]]]:
        """Each row's split, label, line and cells."""
        assert self.label is not None
        lines: dict[str, list[int]] = {}
        last_pixel = max(self.rest, default=0)
        for line, cells in self.sheet.rows():
            if cells == self.header:  # again, where files were joined
                continue
            if len(cells) > self.width or (self.file is None and len(cells) <= last_pixel):
                raise BadInput(
                    f"{self.path}:{line}: {len(cells):,} cells where the first row has {self.width:,};"
                    " mend or remove the row"
                )
            cells += [""] * (self.width - len(cells))
            label = _label(cells[self.label], f"{self.path}:{line}")
            lines.setdefault(label, []).append(line)
            split = self.split if self.split_column is None else split_named(cells[self.split_column])
            if split is None:
                raise BadInput(
                    f'{self.path}:{line}: "{cells[self.split_column or 0]}" is no split; write train, val or test'
                )
            yield split, label, line, cells
        words = [label for label in lines if not NUMBER.fullmatch(label)]
        for word in words:
            odd = word.lower() in SUMMARIES or len(words) == 1 < len(lines) - 1
            if odd and len(lines[word]) == 1:
                raise BadInput(
                    f'{self.path}:{lines[word][0]}: "{word}" does not look like a class; mend or remove the row'
                )

    def read_pixels(self, pool: Pool) -> None:
        rows = self.rows()
        with progress(f"Reading {len(self.rest):,} pixel values a row", None) as advance:
            while chunk := list(islice(rows, max(1, chunk_rows([self.width]) // 16))):  # text takes far more room
                for split, alike in groupby(chunk, itemgetter(0)):
                    group = list(alike)
                    values = np.stack([self._values(line, cells) for _, _, line, cells in group])
                    pool.add(split, arrays.channels_last(values, pool), [label for _, label, _, _ in group])
                advance(len(chunk))

    def _values(self, line: int, cells: list[str]) -> NDArray[np.float64]:
        pixels = [cells[column] for column in self.rest]
        try:
            values = np.array(pixels, np.float64)
        except ValueError:
            comma = self.sheet.separator != ","  # then a comma can be a decimal mark
            values = np.array([_number(cell) if comma or "," not in cell else np.nan for cell in pixels])
        if not (finite := np.isfinite(values)).all():
            column = self.rest[finite.argmin()]
            raise BadInput(
                f'{self.path}:{line}: "{cells[column]}" in column {column + 1} is no pixel value; write a number'
            )
        return values


def _label(cell: str, place: str) -> str:
    cell = cell.strip("\0").strip()
    if "\n" in cell:
        raise BadInput(f"{place}: a label runs over several lines; close its quote")
    if MISSING.fullmatch(cell):
        raise BadInput(f'{place}: the label is missing ("{cell}"); fill it in or remove the row')
    if NUMBER.fullmatch(cell):  # 3, 3.0 and 3.0e+00 are one class, but 007 keeps its zeros
        cell = unicodedata.normalize("NFKC", cell)
        if re.search(r"\.0+$|,00?$|[.,]\d+[eE][-+]", cell):
            return arrays.label_text(_number(cell)) or cell
    return composed(cell)


def _number(cell: str) -> float:
    return float(cell.replace(",", ".")) if NUMBER.fullmatch(cell) else np.nan


def _is_header(first: list[str], second: list[str]) -> bool:
    if any(is_image(cell.strip()) for cell in first):
        return False
    if any(is_image(cell.strip()) for cell in second) or arrays.pick(first, FILE_COLUMNS + INDEX_COLUMNS[:2]):
        return True
    words = [cell for cell in first if cell.strip() and not NUMBER.fullmatch(cell)]
    numbered = len(first) > 9 and all(
        abs(_number(cell) - k) <= 1 for k, cell in enumerate(first) if 0 < k < len(first) - 1
    )
    return (
        (len(words) > 1 and len(first) >= NARROW)
        or numbered
        or arrays.pick(words, set(LABEL_COLUMNS) - {"y"}) is not None
    )


def find(name: str, paths: Mapping[str, Path]) -> Source:
    """The dataset in one CSV file for each split."""
    tables, notes = [], []
    for split, path in paths.items():
        try:
            tables.append(Table(path, split))
            notes += tables[-1].notes
        except Unlabelled:
            if split != "test":
                raise
            notes.append(f"{composed(path.name)} has no labels and is not used.")
    if len({table.file is None for table in tables}) > 1:
        raise BadInput(f"{paths['train'].parent}: one CSV file holds pixels and another file names; make them alike")
    if tables[0].file is None:
        return Source(name, partial(_read_pixels, tables), list(paths.values()), notes=notes)

    listed = ListedFiles(paths["train"].parent)
    rows = [
        (split, listed.find(cells[table.file or 0].strip(), split, f"{table.path}:{line}"), label)
        for table in tables
        for split, label, line, cells in table.rows()
    ]
    return photographs(name, rows, notes, [*paths.values()])


def _read_pixels(tables: list[Table], pool: Pool) -> None:
    for table in tables:
        table.read_pixels(pool)
