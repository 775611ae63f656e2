"""A CSV file as spreadsheets save it: any usual separator, titles above the header, blank rows and columns."""

import csv
import gzip
import zlib
from collections import Counter
from collections.abc import Iterator
from itertools import dropwhile, islice
from pathlib import Path

from toprung.trainables.errors import BadInput

SUFFIXES = (".csv", ".tsv", ".csv.gz")
SEPARATORS = ",;\t|"
SAMPLE = 30  # lines that show the separator


class Sheet:
    def __init__(self, path: Path) -> None:
        self.path = path
        lines = list(islice((line for line in self._lines() if line.strip()), SAMPLE))
        self.separator = max(SEPARATORS, key=lambda separator: _regularity(lines, separator))

    def _lines(self) -> Iterator[str]:
        try:
            with (gzip.open if self.path.suffix == ".gz" else open)(
                self.path, "rt", encoding="utf-8-sig", newline=""
            ) as file:
                yield from file
        except UnicodeDecodeError:
            raise BadInput(f'{self.path}: not UTF-8 text; in a spreadsheet, save it as "CSV UTF-8"') from None
        except (OSError, EOFError, zlib.error) as error:
            raise BadInput(f"{self.path}: cannot be read ({error}); save it again") from None

    def _rows(self) -> Iterator[tuple[int, list[str]]]:
        reader = csv.reader(self._lines(), delimiter=self.separator, skipinitialspace=True, strict=False)
        try:
            for cells in reader:
                while cells and not cells[-1].strip():
                    cells.pop()
                if cells:
                    yield reader.line_num, cells
        except csv.Error as error:
            raise BadInput(f"{self.path}:{reader.line_num}: not a CSV row ({error}); check its quotes") from None

    def rows(self) -> Iterator[tuple[int, list[str]]]:
        """Line numbers and cells, from the first row that is more than a title or a comment."""
        return dropwhile(lambda row: _is_title(row[1]), self._rows())


def _is_title(cells: list[str]) -> bool:
    return sum(bool(cell.strip()) for cell in cells) < 2 or cells[0].startswith("# ")


def _regularity(lines: list[str], separator: str) -> tuple[int, int]:
    """How many lines agree on a width of two cells or more, and that width."""
    try:
        widths = Counter(len(cells) for cells in csv.reader(lines, delimiter=separator) if len(cells) > 1)
    except csv.Error:
        return 0, 0
    return max(((count, width) for width, count in widths.items()), default=(0, 0))
