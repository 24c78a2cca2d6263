"""The answers for all states at once, kept until the log has something new to say."""

from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from dynallm.compiled import Floats, Ints
from dynallm.files.arrays import load_arrays
from dynallm.study.log import Log

if TYPE_CHECKING:
    from dynallm.study.view import View

# An outlook is kept while the log has grown by less than this share, so below 1,000 steps never,
MAX_GROWTH = 0.001
# and while the new steps would move no value by more than this share of its interval.
MAX_SHIFT = 0.1


def most_tried_best(scores: Floats, visits: Ints) -> Ints:
    """Returns the action, along the last axis, with the highest score. Of equal ones it is the one taken most."""
    return np.asarray(np.where(scores == scores.max(axis=-1, keepdims=True), visits, -1).argmax(axis=-1))


class Outlook(NamedTuple):
    """Arrays by state and action, from the first steps of a log.

    Attributes:
        basis: A digest of all but the log that decides them.
        token: That of the last tell that they hold.
        steps: The length of the log after it.
        visits: The tries of each pair.
        action: For each state, the action that a planner would take. Empty for another agent, which is asked itself.
    """

    basis: str
    token: str
    steps: int
    value: Floats
    low: Floats
    high: Floats
    probability_best: Floats
    visits: Ints
    action: Ints

    @classmethod
    def of(cls, view: View, basis: str, token: str) -> Outlook:
        """Plans, and works out the intervals."""
        action = view.learner.act_everywhere() if view.learner.learner.planner else np.empty(0, np.int64)
        return cls(basis, token, view.rows.size, *view.values, view.visits, action)

    def may_last(self, steps: int) -> bool:
        """Says whether it could hold for a log of this length."""
        return steps - self.steps <= MAX_GROWTH * self.steps

    def lasts_through(self, later: Log, gamma: float) -> bool:
        """Says whether some further steps are about as expected, by their temporal-difference errors."""
        pair = later.state, later.action
        if not (self.visits[pair].all() and np.isfinite(self.value[pair]).all()):
            return False
        error = later.reward + gamma * ~later.terminated * self.value[later.next_state].max(axis=1) - self.value[pair]
        which = np.unique(np.ravel_multi_index(pair, self.visits.shape), return_inverse=True)[1]
        shift = np.bincount(which, error)[which] / (self.visits[pair] + np.bincount(which)[which])
        return bool((np.abs(shift) <= MAX_SHIFT * (self.high[pair] - self.low[pair])).all())

    @classmethod
    def load(cls, path: Path) -> Outlook | None:
        """Reads a saved one, if there is one."""
        return cls._make(saved) if (saved := load_arrays(path, cls._fields)) else None
