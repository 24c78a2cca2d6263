"""An MDP from a CSV table of transitions."""

import re
import unicodedata
from pathlib import Path

import numpy as np

from dynallm.compiled import Ints
from dynallm.errors import UserError
from dynallm.mdp.distribution import SUM_TOLERANCE
from dynallm.mdp.model import MDP, check_size, index_of
from dynallm.mdp.spreadsheet import Sheet, read_sheet

COLUMNS = ("state", "action", "next_state", "probability", "reward")
INVISIBLE = re.compile(r"[\s\x00-\x1f\u200b-\u200f\ufeff]|\.$")
YES, NO = {"true", "yes", "y", "t", "x", "1", "1.0", "1,0"}, {"false", "no", "n", "f", "", "0", "0.0", "0,0"}


def from_csv(path: str | Path, *, gamma: float = 1.0, start: str | None = None) -> MDP:
    """Reads the columns state, action, next_state, probability, reward and, optionally, terminal.

    A state with no rows of its own is terminal. An action with no rows in a state is not allowed there.

    Args:
        path: The file.
        gamma: The discount factor.
        start: The label of the start state. By default, the state of the first row.
    """
    sheet = read_sheet(Path(path), COLUMNS, ["terminal"])
    states: dict[str, int] = {}
    actions: dict[str, int] = {}
    state, following, action = (
        _numbered(sheet, name, labels)
        for name, labels in (("state", states), ("next_state", states), ("action", actions))
    )
    check_size(len(states), len(actions), len(state))
    first = int(state[0]) if start is None else index_of(start, states, "state")
    _refuse_near_twins(sheet, list(states), state, following, first)
    probability, reward = sheet.numbers("probability", "reward")
    if (faulty := (probability < 0) | (probability > 1)).any():
        raise sheet.error(int(faulty.argmax()), "the probability is not between 0 and 1. Write it as 0.8 or 80%.")
    terminated = sheet.parsed("terminal", _flag) if "terminal" in sheet.columns else False
    pair = state * len(actions) + action
    totals = np.bincount(pair, probability)
    if (faulty := (np.abs(totals - 1) > SUM_TOLERANCE)[pair]).any():
        row = int(faulty.argmax())
        raise sheet.error(
            row,
            f"the probabilities of action {list(actions)[action[row]]!r} in state {list(states)[state[row]]!r} sum to "
            f"{totals[pair[row]]:.7g}, not 1. Look for a missing or repeated row, and write a third as 1/3.",
        )
    del sheet, state, action
    mdp = MDP.from_outcomes(
        pair,
        following,
        probability,
        reward,
        terminated,
        states=list(states),
        actions=list(actions),
        gamma=gamma,
        start=first,
    )
    if not mdp.allowed[first].any():
        raise UserError(f"{path}: the start {start!r} has no rows of its own. Start somewhere else.")
    return mdp


def _numbered(sheet: Sheet, name: str, labels: dict[str, int]) -> Ints:
    def number(label: str) -> np.int32:
        if not label:
            raise ValueError("is empty. Fill it in on every row.")
        return np.int32(labels.setdefault(label, len(labels)))

    return np.asarray(sheet.parsed(name, number))


def _flag(text: str) -> bool:
    if text.lower() not in YES | NO:
        raise ValueError(f"{text!r} is neither true nor false.")
    return text.lower() in YES


def _refuse_near_twins(sheet: Sheet, labels: list[str], state: Ints, following: Ints, start: int) -> None:
    """A label typed in two ways would split a state in two, and one half would be terminal or out of reach."""
    whole = (np.bincount(state, minlength=len(labels)) > 0) & (
        (np.bincount(following, minlength=len(labels)) > 0) | (np.arange(len(labels)) == start)
    )
    spellings: dict[str, int] = {}
    for index, label in enumerate(labels):
        twin = spellings.setdefault(INVISIBLE.sub("", unicodedata.normalize("NFKC", label).casefold()), index)
        if twin != index and not (whole[twin] and whole[index]):
            raise sheet.error(
                int(((state == index) | (following == index)).argmax()),
                f"the states {label!r} and {labels[twin]!r} differ only in case, spacing or a dot. Spell them alike.",
            )
