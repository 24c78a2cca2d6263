"""Asking about each situation once, and about no more of them than a run may."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from dynallm.compiled import Flags, Floats
from dynallm.roles.asking import Asking
from dynallm.roles.record import Record
from dynallm.roles.role import SituationOptions
from dynallm.roles.transcript import Step, Transcript

# A weight that was given for another state counts this much.
BORROWED = 0.5


@dataclass
class Situations[Result]:
    """A situation is a state, and the latest steps of the route to it. Seeds that meet the same one share a question.

    Attributes:
        record: The run's real steps.
        options: How many situations, and how many steps in each.
        ask: Gets the model's answer about one.
    """

    record: Record
    options: SituationOptions
    ask: Callable[[Transcript], Asking[Result]]
    answered: dict[tuple[int, tuple[Step, ...]], Result] = field(default_factory=dict)

    def transcript(self, state: int) -> Transcript:
        """Returns the present situation."""
        route = self.record.route
        return Transcript(self.record.briefing, state, route[max(len(route) - self.options.recall, 0) :])

    def about(self, state: int) -> Asking[Result | None]:
        """Returns the answer for the present state. With no questions left, it is that state's latest, or None."""
        key = state, (transcript := self.transcript(state)).steps
        if key not in self.answered and len(self.answered) < self.options.situations:
            self.answered[key] = yield from self.ask(transcript)
            self.record.asks_in_new_states = len(self.answered) < self.options.situations
        key = key if key in self.answered else next((each for each in reversed(self.answered) if each[0] == state), key)
        return self.answered.get(key)


class Nearest:
    """Weights for each state and action, where a state that was not asked about borrows from the nearest that was."""

    def __init__(self, record: Record) -> None:
        self.weights, self._codes = np.ones(record.visits.shape), record.briefing.codes
        self._apart = np.full(len(self._codes), np.inf)

    def told(self, state: int, weights: Floats) -> Flags:
        """Takes one state's weights, and returns the states that it is now the nearest to."""
        apart = (self._codes != self._codes[state]).sum(axis=1)
        near, self._apart = apart <= self._apart, np.minimum(apart, self._apart)
        self.weights[near], self.weights[state] = BORROWED * weights, weights
        return np.asarray(near)
