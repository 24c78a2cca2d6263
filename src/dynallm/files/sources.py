"""The cells under a header, from separated text, a workbook, a Parquet file or a data frame."""

import csv
import io
import re
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from dynallm.errors import UserError
from dynallm.files.header import Header
from dynallm.files.text import read_bytes, read_text

# A pandas DataFrame, or another library's frame with a method `to_pandas`.
type Frame = Any
type Source = str | Path | Frame

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
PARQUET_SUFFIXES = (".parquet", ".pq")
TABLE_SUFFIXES = (".csv", ".tsv", ".txt", *WORKBOOK_SUFFIXES, *PARQUET_SUFFIXES)
MAX_FILE_BYTES = 2**31
MAX_WORKBOOK_BYTES = 2**27
MAX_ROWS = 60_000_000
MAX_COLUMNS = 16_384
HEADER_WITHIN = 50
CELLS_AT_ONCE = 1_000_000
TOO_MANY_CELLS = (
    "it has more cells than the header. Put quotation marks around a label or number that holds the separator."
)


class Cells(NamedTuple):
    """A table before its columns are chosen.

    Attributes:
        name: The source, for messages.
        header: Its header.
        first_row: The number of the row under the header, as its owner sees it.
        chunks: Frames of the rows from there on, with the columns in the header's order.
        separator: What separates the cells of a text file, or "".
    """

    name: str
    header: Header
    first_row: int
    chunks: Iterator[Frame]
    separator: str = ""


def is_frame(source: object) -> bool:
    """Says whether this is a data frame, without importing pandas."""
    return hasattr(source, "to_pandas") or (hasattr(source, "iloc") and hasattr(source, "columns"))


def open_cells(source: Source, expected: Sequence[str]) -> Cells:
    """Opens a table. Its header is the first row that has the most of the `expected` columns."""
    if is_frame(source):
        return _of_frame("The data frame", source.to_pandas() if hasattr(source, "to_pandas") else source)
    if not isinstance(source, str | Path):
        raise UserError(f"A table is a path or a data frame, not {type(source).__name__}.")
    path = Path(source).expanduser()
    if path.suffix.lower() in WORKBOOK_SUFFIXES:
        return _of_workbook(path, expected)
    if path.suffix.lower() in PARQUET_SUFFIXES:
        return _of_frame(str(path), _unpacked(path, MAX_FILE_BYTES, "a Parquet file", _read_parquet))
    return _of_text(path, expected)


def _of_frame(name: str, frame: Frame) -> Cells:
    if any(frame.index.names):
        frame = frame.reset_index([each for each in frame.index.names if each and each not in frame.columns])
    return Cells(name, Header.of(name, map(str, frame.columns)), 0, iter([frame]))


def _read_parquet(file: io.BytesIO) -> Frame:
    from pyarrow.parquet import ParquetFile  # type: ignore[import-untyped, unused-ignore]

    parquet = ParquetFile(file)
    if (rows := parquet.metadata.num_rows) > MAX_ROWS:
        raise ValueError(f"it has {rows:,} rows, and the limit is {MAX_ROWS:,}")
    return parquet.read().to_pandas()


def _of_workbook(path: Path, expected: Sequence[str]) -> Cells:
    import pandas as pd

    options = {"sheet_name": None, "header": None, "dtype": object, "na_filter": False, "engine": "calamine"}
    sheets = _unpacked(path, MAX_WORKBOOK_BYTES, "a workbook", lambda file: pd.read_excel(file, **options))
    tables = []
    for title, frame in sheets.items():
        name = f"{path}, sheet {title!r}" if len(sheets) > 1 else str(path)
        header, row = _best_header(name, frame.head(HEADER_WITHIN).to_numpy().tolist(), expected)
        tables.append(Cells(name, header, row + 1, iter([frame.iloc[row:]])))
    most = max(each.header.count(expected) for each in tables)
    best = [each for each in tables if each.header.count(expected) == most]
    if len(best) > 1 and most > 1:
        raise UserError(f"There are tables in both {best[0].name} and {best[1].name}. Save the one to read on its own.")
    return best[0]


def _unpacked(path: Path, limit: int, kind: str, read: Callable[[io.BytesIO], Any]) -> Any:
    data = read_bytes(path, limit)
    try:
        return read(io.BytesIO(data))
    except Exception as error:  # Each format's library has its own errors for a damaged file.
        raise UserError(f"Cannot read {path} as {kind}: {str(error)[:200]}.") from error


def _of_text(path: Path, expected: Sequence[str]) -> Cells:
    data = read_text(path, MAX_FILE_BYTES).encode()
    if b"\0" in data:  # Pandas would cut the cell short there.
        raise UserError(f"{path} is not text, or is damaged: it holds a null character.")
    lines = list(islice(io.TextIOWrapper(io.BytesIO(data), "utf-8", newline=""), HEADER_WITHIN))
    candidates = []
    for separator in ",;\t|":
        try:
            rows = list(csv.reader(lines, delimiter=separator, skipinitialspace=True))
        except csv.Error as error:
            raise UserError(f"{path} is not valid CSV: {error}. Check its quotation marks.") from error
        candidates.append((*_best_header(str(path), rows, expected), separator, max(map(len, rows), default=0)))
    header, row, separator, width = max(candidates, key=lambda each: each[0].count(expected))
    if width > MAX_COLUMNS:
        raise UserError(f"{path} has {width:,} columns, and the limit is {MAX_COLUMNS:,}.")
    return Cells(str(path), header, row + 1, _chunks(path, data, separator, width + 1, row), separator)


def _chunks(path: Path, data: bytes, separator: str, width: int, done: int) -> Iterator[Frame]:
    """Yields the rows after the first `done`, with one column to spare, in which a row that is too long shows."""
    import pandas as pd

    options = {"header": None, "dtype": object, "na_filter": False, "skip_blank_lines": False, "skipinitialspace": True}
    size = CELLS_AT_ONCE // width
    try:
        with pd.read_csv(
            io.BytesIO(data), sep=separator, names=range(width), chunksize=size, low_memory=False, **options
        ) as reader:
            for chunk in reader:
                yield chunk.loc[done:]
                done = max(done, chunk.index[-1] + 1)
    except pd.errors.ParserError as error:
        if not (longer := re.search(r"in line (\d+), saw (\d+)", str(error))):
            opened = re.search(r"string starting at row (\d+)", str(error))
            cause = f"the quotation mark in row {int(opened[1]) + 1} is never closed" if opened else str(error).strip()
            raise UserError(f"{path} is not valid CSV: {cause}.") from error
        if int(longer[2]) > MAX_COLUMNS:
            raise UserError(f"{path}, row {longer[1]}: {TOO_MANY_CELLS}") from error
        yield from _chunks(path, data, separator, 2 * int(longer[2]), done)  # The further cells may all be empty.


def _best_header(name: str, rows: list[list[Any]], expected: Sequence[str]) -> tuple[Header, int]:
    headers = [(Header.of(f"{name}, row {row}", map(str, cells)), row) for row, cells in enumerate(rows, 1)]
    return max(headers, key=lambda each: each[0].count(expected), default=(Header(name, []), 0))
