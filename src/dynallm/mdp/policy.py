"""A policy that stands on its own: saved, loaded and asked for actions."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from dynallm.compiled import Flags, Floats
from dynallm.errors import UserError, suggestion
from dynallm.files.sheet import Sheet, sheet_of
from dynallm.files.sources import open_cells
from dynallm.files.states import label_of
from dynallm.files.writing import from_text, write_sheet
from dynallm.mdp.distribution import SUM_TOLERANCE

Chances = dict[str, dict[str, float]]
COLUMNS = ("state", "action", "probability", "steps_left", "known")


@dataclass(frozen=True)
class Policy:
    """The probability of each action in each state, by label.

    Attributes:
        table: The choice in each state.
        endgame: By the steps left before the time limit, this one included, the states whose choice then differs.
        unknown: The states of which nothing was learned. `table` splits them evenly, and `action` refuses them.

    Example:
        >>> policy = Policy({"own": {"rent": 1.0}}, endgame={1: {"own": {"sell": 1.0}}})
        >>> policy.action("own"), policy.action("own", steps_left=1)
        ('rent', 'sell')
    """

    table: Chances
    endgame: dict[int, Chances] = field(default_factory=dict)
    unknown: frozenset[str] = frozenset()

    @classmethod
    def from_matrix(cls, matrix: Floats, states: Sequence[str], actions: Sequence[str]) -> Policy:
        """Labels a states-by-actions matrix of probabilities."""
        return cls(_labelled(matrix, states, actions))

    @classmethod
    def from_marks(
        cls, best: Flags, endgame: Flags, known: Flags, states: Sequence[str], actions: Sequence[str]
    ) -> Policy:
        """Labels a learner's best actions, and in row k of `endgame` those with k + 1 steps left. Ties are split."""
        late = (_labelled(evenly(row & (row != best).any(axis=1)[:, None]), states, actions) for row in endgame)
        return cls(
            _labelled(evenly(best), states, actions),
            {left: table for left, table in enumerate(late, 1) if table},
            frozenset(states[state] for state in np.flatnonzero(~known).tolist()),
        )

    @classmethod
    def load(cls, path: str | Path) -> Policy:
        """Reads a CSV file with the columns state, action and, optionally, probability, steps_left and known.

        In the place of `state`, a study's file has a column for each variable before `action`.
        """
        sheet, states = _sheet_and_states(Path(path))
        actions, _, dated, known = (_texts(sheet, name) for name in COLUMNS[1:])
        tables: dict[int, Chances] = {0: {}}
        first_rows: dict[tuple[int, str], int] = {}
        for row, (chance, steps) in enumerate(zip(*(_numbers(sheet, name) for name in COLUMNS[2:4]), strict=True)):
            if steps < 1 or steps % 1:
                raise sheet.error(row, "steps_left must be a whole number from 1 up, or empty.")
            if known[row].lower() not in ("yes", "no", ""):
                raise sheet.error(row, "known must be yes, no or empty.")
            if actions[row]:  # `dynallm solve` lists terminal states with no action.
                left = int(steps) if dated[row] else 0
                first_rows.setdefault((left, states[row]), row)
                choice = tables.setdefault(left, {}).setdefault(states[row], {})
                choice[actions[row]] = choice.get(actions[row], 0.0) + chance
        for (left, state), row in first_rows.items():
            chances = tables[left][state].values()
            if abs(sum(chances) - 1) > SUM_TOLERANCE or min(chances) < 0:
                raise sheet.error(row, f"the probabilities of state {state!r} are not a distribution.")
        table = tables.pop(0)
        unknown = {state for state, mark in zip(states, known, strict=True) if mark.lower() == "no"}
        return cls(table, tables, frozenset(unknown))

    def save(self, path: str | Path) -> None:
        """Writes the file that `load` and `dynallm solve --policy` read. A column that is not needed is left out."""
        kept = [index for index, needed in enumerate((True, True, True, self.endgame, self.unknown)) if needed]
        rows = (
            (state, action, chance, left or "", "no" if state in self.unknown else "yes")
            for left, table in {0: self.table, **self.endgame}.items()
            for state, choice in table.items()
            for action, chance in choice.items()
        )
        write_sheet(Path(path), [COLUMNS[index] for index in kept], ([row[index] for index in kept] for row in rows))

    def action(self, state: str, random: np.random.Generator | None = None, *, steps_left: int | None = None) -> str:
        """Returns the likeliest action in a state or, given a generator, draws one.

        Args:
            state: The state's label.
            random: The generator to draw with.
            steps_left: The steps before the time limit, this one included. By default the limit is far off.

        Raises:
            UserError: The policy has no such state, or it is among the `unknown`.
        """
        if steps_left is not None and steps_left < 1:
            raise UserError(f"steps_left is {steps_left}, but it counts this step too, so it is 1 or more.")
        if not (choice := self.endgame.get(steps_left or 0, {}).get(state) or self.table.get(state)):
            raise UserError(f"The policy has no action for state {state!r}. {suggestion(str(state), self.table)}")
        if state in self.unknown:
            raise UserError(
                f"The policy does not know what to do in state {state!r}: the run learned nothing about it. "
                "`policy.unknown` holds all such states."
            )
        if random is None:
            return max(choice, key=choice.__getitem__)
        return list(choice)[int(random.multinomial(1, np.array([*choice.values()]) / sum(choice.values())).argmax())]


def evenly(marks: Flags) -> Floats:
    """Returns the probabilities that split each state evenly among its marked actions."""
    return np.asarray(marks / marks.sum(axis=1, keepdims=True).clip(1))


def _labelled(matrix: Floats, states: Sequence[str], actions: Sequence[str]) -> Chances:
    table: Chances = {}
    for state, action in zip(*np.nonzero(matrix), strict=True):
        table.setdefault(states[state], {})[actions[action]] = float(matrix[state, action])
    return table


def _sheet_and_states(path: Path) -> tuple[Sheet, list[str]]:
    cells = open_cells(path, COLUMNS[:2])
    *names, last = cells.header.written or [""]
    if last != "action" or not names or cells.header.count(["state", *COLUMNS[2:]]):
        names = ["state"]
    sheet = sheet_of(cells, cells.header.require([*names, "action"], COLUMNS[2:] if names == ["state"] else ()))
    rows = zip(*(_texts(sheet, name) for name in names), strict=True)
    return sheet, [label_of(dict(zip(names, values, strict=True))) for values in rows]


def _texts(sheet: Sheet, name: str) -> list[str]:
    column = sheet.columns.get(name)
    return [from_text(column.texts[code]) for code in column.codes] if column else [""] * len(sheet.rows)


def _numbers(sheet: Sheet, name: str) -> list[float]:
    """An empty cell, or a column that is not there, reads as 1."""
    if (column := sheet.columns.get(name)) is None:
        return [1.0] * len(sheet.rows)
    column.texts = [text or "1" for text in column.texts]
    return list(sheet.numbers(name)[0].tolist())
