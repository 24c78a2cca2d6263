"""Values that depend on the steps left, by backward induction."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from dynallm.compiled import Floats, Ints
from dynallm.mdp.choices import greedy
from dynallm.mdp.model import MDP

# The gaps of one problem take at most this many numbers, or those of two time steps if that is more.
MAX_GAPS = 2**24
# Relative to the largest value, a difference below this is rounding.
ROUNDING = 1e-13


class Gaps(NamedTuple):
    """What each action loses to the optimum: V*(s) - Q*(s, a), with the steps that are left.

    Attributes:
        loss: A row for each of some numbers of steps left, and a column for each state-action pair.
        rows: The row that applies after each number of steps in an episode. The last also applies from there on.
    """

    loss: Floats
    rows: Ints

    @classmethod
    def unknown(cls) -> Gaps:
        """Returns the gaps of a world without a table."""
        return cls(np.zeros((0, 0)), np.zeros(0, np.int64))

    @classmethod
    def of(cls, mdp: MDP, horizon: int, cut_off: bool = True, most: int = MAX_GAPS) -> Gaps:
        """Returns the gaps in episodes of this length or, unless `cut_off`, with this many steps always left.

        They are exact where all rows fit in `most` numbers. Otherwise rows are kept at geometrically spaced numbers of
        steps left, and each also stands for those just below it.
        """
        choices, room = mdp.choices, max(2, most // mdp.allowed.size)
        kept = np.arange(1, horizon + 1) if horizon <= room else np.unique(np.geomspace(1, horizon, room).round())
        kept = kept if cut_off else kept[-1:]
        loss, row = np.empty((len(kept), mdp.allowed.size)), 0
        onward, values = choices.matrix(), np.zeros(choices.states)
        for left in range(1, horizon + 1):
            improved, _ = greedy(choices, values, mdp.gamma)
            noise = ROUNDING * np.abs(improved).max()
            settled = np.abs(improved - values).max() <= noise
            if settled or left == kept[row]:
                gaps = improved.repeat(len(mdp.actions)) - choices.reward - mdp.gamma * (onward @ values)
                loss[row], row = np.where(mdp.allowed.ravel() & (gaps > noise), gaps, 0.0), row + 1
            if settled:
                break
            values = improved
        rows = np.searchsorted(kept, np.arange(horizon, 0, -1) if cut_off else [horizon])
        return cls(loss[:row], np.minimum(rows, row - 1))


def limited_values(mdp: MDP, policy: Callable[[int], Floats], horizon: int) -> Floats:
    """Returns each state's expected return within the horizon.

    Args:
        mdp: The problem.
        policy: From the steps left, this one included, to the probabilities of the actions, states by actions.
        horizon: The number of steps.
    """
    onward, reward = mdp.choices.matrix(), np.where(mdp.allowed.ravel(), mdp.choices.reward, 0.0)
    values: Floats = np.zeros(len(mdp.states))
    for left in range(1, horizon + 1):
        q = (reward + mdp.gamma * (onward @ values)).reshape(mdp.allowed.shape)
        values = np.einsum("sa,sa->s", policy(left), q)
    return values
