"""An episode as a numbered list of actions and their effects, which the model continues, as in Ahn et al. (2022).

Each step only adds to the text, so all the questions of a run share what has been read.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from dynallm.compiled import Flags, Floats
from dynallm.lm import Choice
from dynallm.roles.asking import Asking
from dynallm.roles.clauses import Clause, changed, clauses_text, differences
from dynallm.roles.wording import MAX_LISTED, openings, situation, spoken, text_of
from dynallm.worlds import Briefing

FAILED, DONE, AT_THE_START = "not possible yet", "done.", "At the start:"
# An action keeps this much of its probability each time that a plan has used it, and so does a return to a value.
REPEATING = 0.3
# A planned step changes a number by at most so much.
NEAR = 2
# Each step of a plan counts this much of the one before it, and any action has this weight besides.
LATER, UNPLANNED = 0.5, 0.1


class Step(NamedTuple):
    """An action, real or imagined, and the states before and after it."""

    state: int
    action: int
    next_state: int


class Planned(NamedTuple):
    """A step of a plan, and the model's probability for each action at that point."""

    action: int
    changes: tuple[Clause, ...]
    chances: Floats


@dataclass(frozen=True)
class Transcript:
    """The steps that led to a state. The model is told the first state and each change, and so the present one.

    Attributes:
        request: A sentence to put after the task.
    """

    briefing: Briefing
    state: int
    steps: tuple[Step, ...] = ()
    request: str = ""

    def then(self, action: int, following: int) -> Transcript:
        """Returns it one step later."""
        return replace(self, state=following, steps=(*self.steps, Step(self.state, action, following)))

    def text(self, with_values: bool = False) -> str:
        """Returns all that has happened. A model that is to name effects is also shown the variables' values."""
        briefing = self.briefing
        steps = [(spoken(briefing.actions[a]), self._said(differences(briefing, s, to))) for s, a, to in self.steps]
        start = situation(briefing, self.steps[0].state if self.steps else self.state)
        return text_of(
            __file__, "transcript.txt", briefing, start=start, steps=steps, request=self.request, values=with_values
        )

    def next_action(self, aside: str = "") -> Asking[Floats]:
        """Returns the probability of each action, after any words that interrupt the list."""
        (answer,) = yield [Choice(self._open(aside), openings(tuple(self.briefing.actions), " ("))]
        return answer.probabilities

    def plan(self, length: int, known: Mapping[int, Step], first: Floats | float = 1.0) -> Asking[list[Planned]]:
        """Has the model go on for some steps, or until it is done. `first` weighs the actions of the first step.

        It chooses each action, and then what that changes, unless the action has a `known` real step.
        """
        later, actions, plan = self, tuple(self.briefing.actions), list[Planned]()
        weights, chances = np.ones(len(actions)), (yield from self.next_action())
        while True:
            action = int(((chances + 1e-9) * (1.0 if plan else first)).argmax())
            changes = effect_of(self.briefing, known[action]) if action in known else (yield from later._effect(action))
            plan.append(Planned(action, changes, chances))
            if len(plan) == length:
                return plan
            later, weights[action] = later.imagined(plan[-1:], known), weights[action] * REPEATING
            (answer,) = yield [Choice(later._open(), openings((*actions, DONE), " ("))]
            if answer.probabilities[-1] > 0.5:  # What the last action does is to end the task.
                return [*plan[:-1], plan[-1]._replace(changes=())]
            chances = answer.probabilities[:-1] * weights + 1e-12
            chances /= chances.sum()

    def imagined(self, plan: Sequence[Planned], known: Mapping[int, Step]) -> Transcript:
        """Returns it after a plan. An action with a `known` real step does what it did there."""
        later = self
        for action, changes, _ in plan:
            changes = effect_of(self.briefing, known[action]) if action in known else changes
            following = int(changed(changes, self.briefing, np.array([later.state]))[0])
            later = later.then(action, later.state if following < 0 else following)
        return later

    def _effect(self, action: int) -> Asking[tuple[Clause, ...]]:
        """Chooses among the new values of one variable: any of its first labels, or a number close by."""
        briefing, here, possible = self.briefing, np.array([self.state]), list[Clause]()
        for column, (variable, code) in enumerate(zip(briefing.variables, briefing.codes[self.state], strict=True)):
            near = range(max(code - NEAR, 0), code + NEAR + 1) if variable.is_range else range(MAX_LISTED)
            possible += [Clause(column, "=", each) for each in near if each != code and each < len(variable.values)]
        if not (possible := [each for each in possible if changed([each], briefing, here)[0] >= 0]):
            return ()
        options = openings(tuple(self._said((each,)) for each in possible), ")")
        lead = f"{self._open(with_values=True)} {spoken(briefing.actions[action])}"
        (answer,) = yield [Choice(lead, tuple(f" ({each[1:]}" for each in options))]
        passed = briefing.codes[[step.state for step in self.steps]]
        odds = [REPEATING if code in passed[:, column] else 1.0 for column, _, code in possible]
        return (possible[int((answer.probabilities * odds).argmax())],)

    def _open(self, aside: str = "", with_values: bool = False) -> str:
        return f"{self.text(with_values)}{aside} {len(self.steps) + 1}."

    def _said(self, changes: tuple[Clause, ...]) -> str:
        return (
            "; ".join(clauses_text([each], self.briefing, True).replace(" = ", ": ", 1) for each in changes) or FAILED
        )


def likely_start(briefing: Briefing) -> Asking[int]:
    """Returns the state in which the model expects the task to begin, for use before any has been seen."""
    text, codes = "".join(Transcript(briefing, 0).text(with_values=True).rpartition(AT_THE_START)[:2]), list[int]()
    for variable in briefing.variables:
        text += f"{';' * bool(codes)} {spoken(variable.name)}:"
        values = tuple(map(str, variable.values[:MAX_LISTED]))
        (answer,) = yield [Choice(text, openings(values, ";"))]
        codes.append(int(answer.probabilities.argmax()))
        text += f" {spoken(values[codes[-1]])}"
    return int((briefing.codes != codes).sum(axis=1).argmin())


def favoured(plan: Sequence[Planned], pending: Flags) -> Floats:
    """Returns each pair's weight in exploring, given for each step of a plan the states that have it still ahead.

    It is the model's probability for the action at those steps, of which the earlier count more.
    """
    shares = pending * LATER ** (pending.cumsum(axis=0) - 1).clip(0)
    chances = np.array([each.chances for each in plan])
    return np.asarray(len(chances.T) * shares.T @ chances + UNPLANNED)


def effect_of(briefing: Briefing, step: Step) -> tuple[Clause, ...]:
    """Returns what a step did, in a form that carries over: the amounts that it added, and the labels that it set."""
    return tuple(
        Clause(each.column, "+=", each.code - int(briefing.codes[step.state, each.column]))
        if briefing.variables[each.column].is_range
        else each
        for each in differences(briefing, step.state, step.next_state)
    )
