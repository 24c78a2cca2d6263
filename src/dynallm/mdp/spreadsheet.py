"""CSV files as spreadsheets save them and people type them."""

import csv
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import count, islice
from operator import itemgetter
from pathlib import Path
from typing import Any, TextIO

import numpy as np

from dynallm.compiled import Floats, Ints
from dynallm.errors import UserError, suggestion

MAX_FILE_BYTES = 2**31
HEADER_WITHIN = 50
BATCH = 500
NUMBER = re.compile(r"([+-]?(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?)(?:\s*/\s*(0*[1-9]\d*))?\s*(%?)", re.IGNORECASE)
THOUSANDS_OR_DECIMALS = re.compile(r"[+-]?[1-9]\d{0,2}([.,])\d{3}")
REWRITTEN_BY_SPREADSHEETS = re.compile(
    r"[=+\-@\t\r'].*|(?!(0|[1-9]\d{0,10})$)[\d.][\d.,:/%e+\- ]*|true|false", re.I | re.S
)


@contextmanager
def open_text(path: Path, limit: int = MAX_FILE_BYTES) -> Iterator[TextIO]:
    """Opens a user's UTF-8 file, and turns what can go wrong with it into a message."""
    try:
        if path.stat().st_size > limit:
            raise UserError(f"{path} is larger than the limit of {limit:,} bytes. Use a smaller file.")
        with path.open(encoding="utf-8-sig", newline="") as file:
            yield file
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    except UnicodeDecodeError as error:
        raise UserError(f"{path} is not UTF-8 text. Save it again as UTF-8 (in a spreadsheet, 'CSV UTF-8').") from error


def parse_number(text: str) -> float:
    """Reads 0.8, 0,8, 4/5 or 80%."""
    match = NUMBER.fullmatch(text.replace(",", ".").replace("\N{MINUS SIGN}", "-"))
    value = float(match[1]) / float(match[2] or 1) / (100 if match[3] else 1) if match else np.nan
    if not np.isfinite(value):
        raise ValueError(f"{text!r} is not a number. Write it as -2, 0.8, 4/5 or 80%.")
    return value


@dataclass
class Column:
    """A column as its distinct texts, without surrounding spaces, and the text of each row."""

    texts: list[str]
    codes: Ints


@dataclass
class Sheet:
    """The non-empty rows of a CSV file, by column name. `rows` holds their numbers as a spreadsheet shows them."""

    path: Path
    delimiter: str
    columns: dict[str, Column]
    rows: Ints

    def error(self, index: int, problem: str) -> UserError:
        """Returns an error that names a row."""
        return UserError(f"{self.path}, row {self.rows[index]}: {problem}")

    def parsed(self, name: str, parse: Callable[[str], Any]) -> Any:
        """Returns a column with each distinct text parsed once. `parse` raises ValueError with the cause."""
        column = self.columns[name]
        values = []
        for code, text in enumerate(column.texts):
            try:
                values.append(parse(text))
            except ValueError as error:
                raise self.error(int((column.codes == code).argmax()), f"the {name} {error}") from None
        return np.array(values)[column.codes]

    def numbers(self, *names: str) -> list[Floats]:
        """Returns columns of numbers, which may be typed as 0.8, 0,8, 4/5 or 80%."""
        texts = (text for name in names for text in self.columns[name].texts)
        marks = {mark for text in texts for mark in ".," if mark in text and not THOUSANDS_OR_DECIMALS.fullmatch(text)}
        marks = marks or ({"."} if self.delimiter != ";" else set())

        def parse(text: str) -> float:
            if (doubtful := THOUSANDS_OR_DECIMALS.fullmatch(text)) and marks != {doubtful[1]}:
                raise ValueError(f"{text!r} may mean thousands or decimals. Drop the separator, or add a trailing 0.")
            return parse_number(text)

        return [self.parsed(name, parse) for name in names]


def read_sheet(path: Path, required: Sequence[str], optional: Sequence[str] = ()) -> Sheet:
    """Reads the named columns. The header may follow a title, and be in any case; other columns are notes."""
    with open_text(path) as file:
        try:
            delimiter, skipped, header = _find_header(path, list(islice(file, HEADER_WITHIN)), required, optional)
            file.seek(0)
            rows = islice(csv.reader(file, delimiter=delimiter, skipinitialspace=True, strict=True), skipped, None)
            names = [name for name in (*required, *optional) if name in header]
            raw = _read_columns(path, rows, skipped, header, names)
        except csv.Error as error:
            raise UserError(f"{path} is not valid CSV: {error}. Check its quotation marks.") from error
    filled = np.logical_or.reduce([np.array([bool(text) for text in each.texts], bool)[each.codes] for each in raw])
    if not filled.any():
        raise UserError(f"{path} has a header but no rows.")
    if not filled.all():
        for column in raw:
            used, column.codes = np.unique(column.codes[filled], return_inverse=True)
            column.texts = [column.texts[code] for code in used]
    return Sheet(path, delimiter, dict(zip(names, raw, strict=True)), np.flatnonzero(filled) + skipped + 1)


def write_sheet(path: Path, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Writes a CSV file in which every label stays text."""
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(header)
        writer.writerows([as_text(cell) if isinstance(cell, str) else cell for cell in row] for row in rows)


def as_text(label: str) -> str:
    """Puts an apostrophe before a label that a spreadsheet would run as a formula or rewrite as a number."""
    return f"'{label}" if REWRITTEN_BY_SPREADSHEETS.fullmatch(label) else label


def from_text(cell: str) -> str:
    """Undoes `as_text`."""
    return cell[1:] if cell.startswith("'") and REWRITTEN_BY_SPREADSHEETS.fullmatch(cell[1:]) else cell


def _find_header(
    path: Path, lines: list[str], required: Sequence[str], optional: Sequence[str]
) -> tuple[str, int, list[str]]:
    candidates = [
        (delimiter, number, [re.sub(r"[\s_-]+", "_", cell.strip().lower()) for cell in row])
        for delimiter in ",;\t|"
        for number, row in enumerate(csv.reader(lines, delimiter=delimiter, skipinitialspace=True), 1)
    ]
    best = max(candidates, key=lambda each: len(set(required) & set(each[2])), default=(",", 1, []))
    _, number, header = best
    unread = [name for name in (*required, *optional) if name not in header]
    for cell in header:
        if cell in (*required, *optional):
            if header.count(cell) > 1:
                raise UserError(f"{path}, row {number}: the column {cell!r} appears twice. Remove one.")
        elif (hint := suggestion(cell, unread)).startswith("Did") or (cell in ("done", "end", "ends") and unread):
            raise UserError(f"{path}, row {number}: there is no column {cell!r} in this format. {hint}")
    if missing := [name for name in required if name not in header]:
        raise UserError(f"{path} lacks the column {missing[0]!r}. Its header must name {', '.join(required)}.")
    return best


def _read_columns(
    path: Path, rows: Iterator[list[str]], done: int, header: list[str], names: list[str]
) -> list[Column]:
    width = max(index for index, name in enumerate(header) if name) + 1
    getters = [itemgetter(header.index(name)) for name in names]
    seen: list[dict[str, int]] = [defaultdict(count().__next__) for _ in names]
    parts: list[list[Ints]] = [[np.empty(0, np.int32)] for _ in names]
    while batch := list(islice(rows, BATCH)):
        if set(map(len, batch)) != {width}:
            for number, row in enumerate(batch, done + 1):
                if "".join(row[width:]).strip():
                    raise UserError(
                        f"{path}, row {number}: it has more cells than the header. "
                        "Put quotation marks around a label or number that holds the separator."
                    )
                row.extend([""] * (width - len(row)))
        for getter, codes, part in zip(getters, seen, parts, strict=True):
            part.append(np.fromiter(map(codes.__getitem__, map(getter, batch)), np.int32, len(batch)))
        done += len(batch)
    columns = []
    for codes, part in zip(seen, parts, strict=True):
        stripped: dict[str, int] = defaultdict(count().__next__)
        merged = np.array([stripped[unicodedata.normalize("NFC", text.strip())] for text in codes], np.int32)
        columns.append(Column(list(stripped), merged[np.concatenate(part)]))
        part.clear()
    return columns
