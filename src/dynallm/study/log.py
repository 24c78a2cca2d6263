"""Real steps: as they were measured, and as an agent sees them."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from dynallm.compiled import Flags, Floats, Ints
from dynallm.errors import UserError
from dynallm.files.minari import frame_of, is_dataset
from dynallm.files.sheet import Sheet, parse_flag, read_sheet
from dynallm.files.sources import Source
from dynallm.files.steps import Steps, read_steps
from dynallm.study.problem import Problem
from dynallm.study.scales import Numbers, Parse, as_number

# The columns that say when a step was taken.
STAMPS = ("episode", "date", "datetime", "timestamp", "time", "day", "step", "id")
MAX_REWARD = 1e100


class Log(NamedTuple):
    """Steps in the order in which they were told, by the indices of a briefing. Episodes may be interleaved."""

    state: Ints
    action: Ints
    reward: Floats
    next_state: Ints
    terminated: Flags
    episode: Ints

    @property
    def first(self) -> Flags:
        """Which steps open an episode."""
        first = np.zeros(len(self.episode), bool)
        first[np.unique(self.episode, return_index=True)[1]] = True
        return first


class Rows(NamedTuple):
    """Steps with their measurements as they were given. A state is a row of the numbers of `study.scales`."""

    before: Floats
    action: Floats
    reward: Floats
    after: Floats
    terminated: Flags
    truncated: Flags
    episode: Ints

    @property
    def size(self) -> int:
        """The number of steps."""
        return len(self.reward)

    def take(self, rows: Ints | slice) -> Rows:
        """Returns some of them."""
        return Rows._make(column[rows] for column in self)

    def then(self, later: Rows) -> Rows:
        """Returns these, followed by others."""
        return Rows._make(map(np.concatenate, zip(self, later, strict=True)))

    def indexed(self, problem: Problem) -> Log:
        """Returns them as an agent sees them."""
        state, next_state = problem.states(self.before), problem.states(self.after)
        return Log(state, problem.actions.codes(self.action), self.reward, next_state, self.terminated, self.episode)


class Reading(NamedTuple):
    """What is told at once.

    Attributes:
        rows: The steps. Their episodes are numbered from 0.
        name: The file, or "" for a data frame, or None for a single step.
        lines: Each step's row in it.
        stamp: Those of its first step's cells that say when it was taken, by column.
        unfinished: Whether its last row is no step yet, for want of a next state.
    """

    rows: Rows
    name: str | None
    lines: Ints
    stamp: dict[str, str]
    unfinished: bool = False


def read_step(
    problem: Problem, state: Any, action: Any, reward: Any, next_state: Any, terminated: bool, truncated: bool
) -> Reading:
    """Checks a single step. One that ends the episode needs no next state."""
    terminated, truncated = (
        bool(_read(*each)) for each in (("terminated", _flag, terminated), ("truncated", _flag, truncated))
    )
    given = {"state": state, "action": action, "reward": reward, "next state": state if terminated else next_state}
    if missing := [name for name, value in given.items() if value is None]:
        raise UserError(f"The step has no {missing[0]}. Give its state, action, reward and next state, or else a log.")
    before = problem.numbers(state, "The state")
    after = before if next_state is None else problem.numbers(next_state, "The next state")
    parts = before, _read("action", problem.actions.number, action), _read("reward", _reward, reward), after
    rows = Rows._make(np.array([each]) for each in (*parts, terminated, truncated, 0))
    return Reading(rows, None, np.zeros(1, int), {})


def _read(name: str, read: Callable[[Any], float], given: Any) -> float:
    try:
        return float(read(given))
    except ValueError as error:
        raise UserError(f"The {name} {error}") from None


def _flag(given: Any) -> bool:
    return given is not None and parse_flag(str(given).strip())


def _reward(given: Any) -> float:
    if abs(reward := as_number(given)) > MAX_REWARD:
        raise ValueError(f"{reward:g} is beyond the limit of {MAX_REWARD:g}. Use a larger unit.")
    return reward


def read_log(problem: Problem, source: Source) -> Reading:
    """Checks a whole log. Steps are ordered by the rows that complete them, so new rows only add at the end."""
    name = str(source) if isinstance(source, str | Path) else ""
    if is_dataset(source):
        labels = {key: each.labels for key, each in problem.scales.items() if not isinstance(each, Numbers)}
        source = frame_of(source, list(problem.scales), labels | {"action": problem.actions.labels})
    steps = read_steps(source, list(problem.scales), STAMPS)
    sheet = steps.sheet
    if steps.probability is not None:
        raise UserError(f"{sheet.name} has a column 'probability', so it is a table. A log needs none: remove it.")
    if abs(steps.reward[largest := int(np.abs(steps.reward).argmax())]) > MAX_REWARD:
        raise sheet.error(largest, f"the reward is beyond the limit of {MAX_REWARD:g}. Use a larger unit.")
    action = sheet.parsed("action", problem.actions.number).astype(float)
    before, after = _states(problem, steps)
    truncated, named = sheet.flags("truncated"), sheet.columns.get("episode")
    rows = Rows(before, action, steps.reward, after, steps.terminated, truncated, np.zeros(len(action), np.int64))
    rows = rows._replace(episode=_episodes(rows, named.codes if named else None))
    order = np.argsort(steps.reached, kind="stable")
    stamp = {key: each.texts[each.codes[order[0]]] for key in STAMPS if (each := sheet.columns.get(key))}
    stamp = {key: text for key, text in stamp.items() if key not in problem.scales}
    unfinished = steps.in_order and not steps.terminated[order[-1]]
    return Reading(rows.take(order), name, sheet.rows[order], stamp, unfinished)


def read_states(problem: Problem, states: Any) -> Floats:
    """Checks several states: a list, a data frame or a file."""
    if isinstance(states, list | tuple):
        names = ["The state"] if len(states) == 1 else [f"State {at + 1}" for at in range(len(states))]
        return np.array(list(map(problem.numbers, states, names, strict=False))).reshape(-1, len(problem.scales))
    sheet = read_sheet(states, list(problem.scales))
    return _numbers(problem, sheet, "", sheet.notation(*_numeric(problem)).parse)


def _states(problem: Problem, steps: Steps) -> tuple[Floats, Floats]:
    sheet, numeric = steps.sheet, _numeric(problem)
    parse = sheet.notation("reward", *numeric, *(f"next_{name}" for name in numeric)).parse
    before = _numbers(problem, sheet, "", parse)
    if not steps.in_order:
        return before, _numbers(problem, sheet, "next_", parse)
    columns = {name: sheet.columns[f"next_{name}"] for name in problem.scales}
    return before, _numbers(problem, replace(sheet, rows=steps.reached, columns=columns), "", parse)


def _numeric(problem: Problem) -> list[str]:
    return [name for name, scale in problem.scales.items() if isinstance(scale, Numbers)]


def _numbers(problem: Problem, sheet: Sheet, prefix: str, parse: Parse) -> Floats:
    columns = [sheet.parsed(prefix + name, partial(each.number, parse=parse)) for name, each in problem.scales.items()]
    if (states := problem.states(numbers := np.array(columns, float).T)).min() < 0:
        raise sheet.error(row := int(states.argmin()), problem.unlisted(numbers[row]))
    return numbers


def _episodes(rows: Rows, named: Ints | None) -> Ints:
    """An episode ends with a step that says so. Without names for them, it also ends where the state jumps."""
    order = np.arange(rows.size) if named is None else np.argsort(named, kind="stable")
    jumps = (rows.after[:-1] != rows.before[1:]).any(axis=1) if named is None else np.diff(named[order]) != 0
    episode = np.zeros(rows.size, np.int64)
    episode[order[1:]] = np.cumsum(jumps | (rows.terminated | rows.truncated)[order[:-1]])
    return episode
