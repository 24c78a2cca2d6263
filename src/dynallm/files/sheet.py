"""Chosen columns of a table, as text, with the row that each cell came from."""

import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import count
from typing import Any

import numpy as np

from dynallm.compiled import Flags, Floats, Ints
from dynallm.errors import UserError
from dynallm.files.numbers import Notation
from dynallm.files.sources import TOO_MANY_CELLS, Cells, Frame, Source, open_cells

YES = {"true", "yes", "y", "t", "x", "1", "1.0", "1,0", "wahr", "vrai", "verdadero"}
NO = {"false", "no", "n", "f", "", "0", "0.0", "0,0", "falsch", "faux", "falso"}


@dataclass
class Column:
    """A column as its distinct texts, without surrounding spaces, and the text of each row."""

    texts: list[str]
    codes: Ints

    @property
    def filled(self) -> Flags:
        """Which rows have something in this column."""
        return np.fromiter(map(bool, self.texts), bool, len(self.texts))[self.codes]

    def take(self, rows: Ints | Flags) -> Column:
        """Returns some of its rows, and only the texts that they use."""
        codes = self.codes[rows]
        used = np.bincount(codes, minlength=len(self.texts)) > 0
        texts = [self.texts[code] for code in np.flatnonzero(used).tolist()]
        return Column(texts, (np.cumsum(used, dtype=np.int32) - 1)[codes])


@dataclass
class Sheet:
    """The non-empty rows of a table, by column name. `rows` holds their numbers as a spreadsheet shows them."""

    name: str
    separator: str
    columns: dict[str, Column]
    rows: Ints

    def error(self, index: int, problem: str) -> UserError:
        """Returns an error that names a row."""
        return UserError(f"{self.name}, row {self.rows[index]}: {problem}")

    def take(self, rows: Ints | Flags) -> Sheet:
        """Returns some of its rows."""
        columns = {name: column.take(rows) for name, column in self.columns.items()}
        return replace(self, columns=columns, rows=self.rows[rows])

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

    def notation(self, *names: str) -> Notation:
        """Returns how these columns write numbers. Semicolons are used where the decimal mark may be a comma."""
        texts = (text for name in names for text in self.columns[name].texts)
        return Notation.shown_by(texts, "" if self.separator == ";" else ".")

    def numbers(self, *names: str) -> list[Floats]:
        """Returns columns of numbers, which may be typed as 0.8, 0,8, 4/5, 80%, -1,500.5 or (1)."""
        notation = self.notation(*names)
        return [self.parsed(name, notation.parse) for name in names]

    def flags(self, name: str) -> Flags:
        """Returns a column of true and false. An empty cell is false, as is a column that is not there."""
        return np.asarray(self.parsed(name, parse_flag)) if name in self.columns else np.zeros(len(self.rows), bool)


def read_sheet(source: Source, required: Sequence[str], optional: Sequence[str] = ()) -> Sheet:
    """Reads the named columns. The header may follow a title, and be in any case; other columns are notes."""
    cells = open_cells(source, required)
    return sheet_of(cells, cells.header.require(required, optional))


def sheet_of(cells: Cells, positions: Mapping[str, int]) -> Sheet:
    """Reads the columns at some positions, under the given names."""
    seen: dict[str, dict[str, int]] = {name: defaultdict(count().__next__) for name in positions}
    parts: dict[str, list[Ints]] = {name: [np.empty(0, np.int32)] for name in positions}
    width = max(position for position, name in enumerate(cells.header.names) if name) + 1
    done = cells.first_row
    for chunk in cells.chunks:
        if cells.separator:
            _refuse_longer_rows(cells.name, chunk, width, done)
        for name, position in positions.items():
            try:
                codes, values = chunk.iloc[:, position].factorize()
            except (TypeError, NotImplementedError) as error:
                raise UserError(f"{cells.name}: the column {name!r} holds lists. Give each part a column.") from error
            texts = values.tolist() if cells.separator else list(map(_text, values.to_numpy()))
            texts += [""] * int(codes.min(initial=0) < 0)  # A missing value has the code -1.
            parts[name].append(np.fromiter(map(seen[name].__getitem__, texts), np.int32, len(texts))[codes])
        done += len(chunk)
    columns = {name: _tidied(seen.pop(name), np.concatenate(parts.pop(name))) for name in positions}
    sheet = Sheet(cells.name, cells.separator, columns, np.arange(cells.first_row, done, dtype=np.int32))
    filled = np.logical_or.reduce([column.filled for column in columns.values()])
    if not filled.any():
        raise UserError(f"{cells.name} has a header but no rows.")
    if cells.separator:
        _refuse_swallowed_rows(sheet)
    return sheet if filled.all() else sheet.take(filled)


def _text(value: Any) -> str:
    """A column of whole numbers turns into floats wherever one of its cells is empty."""
    return str(value).removesuffix(".0") if isinstance(value, float | np.floating) else str(value)


def _tidied(texts: Iterable[str], codes: Ints) -> Column:
    distinct: dict[str, int] = defaultdict(count().__next__)
    merged = np.array([distinct[unicodedata.normalize("NFC", text.strip())] for text in texts], np.int32)
    return Column(list(distinct), merged[codes])


def _refuse_longer_rows(name: str, chunk: Frame, width: int, first_row: int) -> None:
    beyond = chunk.iloc[:, width:].to_numpy()
    for row in np.flatnonzero((beyond != "").any(axis=1)).tolist():
        if "".join(beyond[row]).strip():
            raise UserError(f"{name}, row {first_row + row}: {TOO_MANY_CELLS}")


def _refuse_swallowed_rows(sheet: Sheet) -> None:
    """Between two stray quotation marks, whole rows would become one cell."""
    for column in sheet.columns.values():
        for code, text in enumerate(column.texts):
            if ("\n" in text or "\r" in text) and text.count(sheet.separator) >= len(sheet.columns) - 1:
                row = int((column.codes == code).argmax())
                raise sheet.error(row, "a quotation mark there is not closed until a later row. Remove it.")


def parse_flag(text: str) -> bool:
    """Reads true or false, or raises ValueError with the cause."""
    if text.lower() not in YES | NO:
        raise ValueError(f"{text[:80]!r} is neither true nor false.")
    return text.lower() in YES
