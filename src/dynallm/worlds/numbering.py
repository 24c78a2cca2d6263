"""Numbering some of a space's members only: those on a list, or those that have been met."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import Any, Self

import numpy as np

from dynallm.compiled import Flags, Ints
from dynallm.errors import UserError
from dynallm.worlds.briefing import Briefing, Variable
from dynallm.worlds.indexing import Indexing, Row
from dynallm.worlds.variables import all_codes

# Whole numbers that lie further apart than this are taken for labels.
WIDEST_RANGE = 100_000


class Listed:
    """Numbers the rows of a list. They are sorted, so that their order says nothing of how they were found."""

    def __init__(self, indexing: Indexing, rows: list[Row], variables: tuple[Variable, ...], codes: Ints) -> None:
        self._indexing, self._variables, self._codes = indexing, variables, codes
        self.numbers = {row: number for number, row in enumerate(rows)}

    @classmethod
    def where(cls, indexing: Indexing, is_state: Callable[[Mapping[str, Ints]], Flags] | None = None) -> Self:
        """Lists the combinations of values that pass a test."""
        variables, codes = indexing.variables, all_codes(indexing.variables)
        if is_state:
            codes = codes[is_state({each.name: column for each, column in zip(variables, codes.T, strict=True)})]
        return cls(indexing, list(map(tuple, codes.tolist())), variables, codes)

    @classmethod
    def of(cls, indexing: Indexing, found: Iterable[Row]) -> Self:
        """Lists some rows, with each range narrowed to them, and with their texts as labels."""
        rows = sorted(found)
        narrowed = [_narrowed(*each) for each in zip(indexing.variables, zip(*rows, strict=True), strict=True)]
        variables, columns = zip(*narrowed, strict=True)
        return cls(indexing, rows, variables, np.column_stack(columns).astype(np.int32))

    def briefed(self, briefing: Briefing) -> Briefing:
        """Returns a briefing with these states."""
        labels = [self._indexing.label(row) for row in self.numbers]
        return replace(briefing, states=labels, variables=self._variables, codes=self._codes)

    def index(self, member: Any) -> int:
        """Returns the number of a member."""
        if (row := self._indexing.row(member)) not in self.numbers:
            raise UserError(
                f"The environment reached {self._indexing.label(row)[:200]!r}, which is not among its listed states. "
                "If it was enumerated, it has chance or a hidden state: run it with `--set enumerate=false`."
            )
        return self.numbers[row]


def _narrowed(variable: Variable, column: tuple[Any, ...]) -> tuple[Variable, list[int]]:
    values, met = variable.values, sorted(set(column))
    if values and not variable.is_range:
        return variable, list(column)
    if values and met[-1] - met[0] < WIDEST_RANGE:
        return Variable(variable.name, values[met[0] : met[-1] + 1]), [code - met[0] for code in column]
    codes = {each: code for code, each in enumerate(met)}
    labels = tuple(str(values[each]) if values else each for each in met)
    return Variable(variable.name, labels), [codes[each] for each in column]


class Met:
    """Numbers members in the order in which they come.

    Attributes:
        room: How many may come.
    """

    def __init__(self, indexing: Indexing) -> None:
        self._indexing, self._numbers, self._follows = indexing, dict[Row, int](), False
        self.room = 2**31 - 1

    def follow(self, other: Met) -> None:
        """Uses another's numbers from now on, and adds none. A member that it has not met gets the number `room`."""
        self._numbers, self.room, self._follows = other._numbers, other.room, True

    def index(self, member: Any) -> int:
        """Returns the number of a member."""
        if (row := self._indexing.row(member)) not in self._numbers and not self._follows:
            if len(self._numbers) == self.room:
                raise UserError(f"The run has met more than {self.room:,} states. Make room with `--set max_states=N`.")
            self._numbers[row] = len(self._numbers)
        return self._numbers.get(row, self.room)

    def labels(self) -> list[str]:
        """Returns the label of each member met."""
        return [self._indexing.label(row) for row in self._numbers]
