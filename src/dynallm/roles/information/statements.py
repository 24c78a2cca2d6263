"""A small language for partial knowledge, after RLang (Rodriguez-Sanchez et al. 2023).

if shed = open: fetch_spade makes spade = in_hand
if spade = in_hand and depth < 3: do dig_hole
never sit_down
"""

import re
from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from dynallm.compiled import Floats
from dynallm.errors import suggestion
from dynallm.roles.clauses import (
    MAX_CHARACTERS,
    Clause,
    Unreadable,
    changed,
    clauses_in,
    clauses_text,
    differences,
    holds,
    value_of,
)
from dynallm.roles.transcript import Step
from dynallm.roles.wording import place_of
from dynallm.worlds import Briefing
from dynallm.worlds.simulation import identifiers, signature

FORM = re.compile(
    r"(?:(?:if|when) (?P<tests>.+?) ?: ?)?"
    r"(?:(?P<cause>[^:]+?) makes (?P<changes>.+?)|(?P<kind>do not|don['\u2019]t|do|never) (?P<action>.+?))\.?",
    re.IGNORECASE,
)
# The weights in exploring. An action may be advised, but not in this state.
ADVISED, EFFECTIVE, ELSEWHERE, UNADVISED, PROHIBITED = 3.0, 2.0, 0.5, 0.1, 0.001


class Statement(NamedTuple):
    """Where some tests hold, an action is advised, is prohibited, or makes some changes."""

    tests: tuple[Clause, ...]
    kind: Literal["do", "never", "makes"]
    action: int
    changes: tuple[Clause, ...] = ()


def statement_in(line: str, briefing: Briefing) -> Statement:
    """Reads one line, or raises `Unreadable`."""
    if len(line) > MAX_CHARACTERS or not (found := FORM.fullmatch(" ".join(line.split()))):
        raise Unreadable("a rule is `do ACTION`, `never ACTION` or `ACTION makes CHANGES`, after any `if TESTS:`")
    name = found["action"] or found["cause"]
    if (action := place_of(name, briefing.actions)) is None:
        raise Unreadable(f"there is no action {name!r}. {suggestion(name, briefing.actions)}".rstrip(". "))
    tests = clauses_in(found["tests"] or "", briefing)
    if found["kind"]:
        return Statement(tests, "do" if found["kind"].lower() == "do" else "never", action)
    if not (changes := clauses_in(found["changes"], briefing, changes=True)):
        raise Unreadable("it names no change")
    return Statement(tests, "makes", action, changes)


def statement_text(statement: Statement, briefing: Briefing) -> str:
    """Returns the line that reads as a statement."""
    tests, kind, action, changes = statement
    name = briefing.actions[action]
    said = f"{name} makes {clauses_text(changes, briefing)}" if kind == "makes" else f"{kind} {name}"
    return f"if {clauses_text(tests, briefing)}: {said}" if tests else said


def rules_along(briefing: Briefing, steps: Sequence[Step]) -> list[Statement]:
    """Returns a rule for each step, which applies where the variables that it changes are as they were before it.

    A step that changes nothing needs what the one before it made.
    """
    rules = list[Statement]()
    for state, action, following in steps:
        changes = differences(briefing, state, following)
        tests = tuple(each._replace(code=int(briefing.codes[state, each.column])) for each in changes)
        tests = tests or (rules[-1].changes if rules else ())
        rules.append(Statement(tests, "makes" if changes else "do", action, changes))
    return rules


def preference_of(statements: Sequence[Statement], briefing: Briefing) -> Floats | None:
    """Returns each pair's weight in exploring, or None if no statement applies anywhere.

    An effect is worth trying where it would change something. A prohibition comes before all else.
    """
    states = np.arange(len(briefing.states))
    marks = {kind: np.zeros((len(states), len(briefing.actions)), bool) for kind in ("do", "never", "makes")}
    for tests, kind, action, changes in statements:
        useful = changed(changes, briefing, states) != states if changes else True
        marks[kind][:, action] |= holds(tests, briefing.codes) & useful
    if not any(each.any() for each in marks.values()):
        return None
    cases = [marks["never"], marks["do"], marks["makes"], (marks["do"] | marks["makes"]).any(axis=0)]
    return np.select(cases, [PROHIBITED, ADVISED, EFFECTIVE, ELSEWHERE], UNADVISED)


def simulator_of(statements: Sequence[Statement], briefing: Briefing) -> tuple[str, Floats]:
    """Returns the effects as code, and its weight for each part and action: 1 for the variables that they name."""
    names, effects = identifiers(briefing.variables), [each for each in statements if each.kind == "makes"]
    weights = np.zeros((len(names) + 2, len(briefing.actions)))

    def code(clause: Clause, equals: str) -> str:
        sign = equals if clause.operator == "=" else clause.operator
        return f"{names[clause.column]} {sign} {value_of(clause, briefing)!r}"

    lines = [signature(briefing.variables), "    reward = 0", "    done = False"]
    for number, (tests, _, action, changes) in enumerate(effects):
        asked = " and ".join([f"action == {briefing.actions[action]!r}", *(code(each, "==") for each in tests)])
        lines += [f"    {'elif' if number else 'if'} {asked}:", *(f"        {code(each, '=')}" for each in changes)]
        weights[[each.column for each in changes], action] = 1
    return "\n".join([*lines, f"    return {', '.join(names)}, reward, done\n"]), weights
