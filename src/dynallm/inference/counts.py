"""The sufficient statistics of a log."""

from typing import NamedTuple

import numpy as np

from dynallm.compiled import Floats, Ints
from dynallm.learning.experience import Experience

# Hypotheses are judged by how they carry over to other pairs, so no one pair may outvote the rest.
MAX_LENT = 20


class Counts(NamedTuple):
    """A row for each distinct (state, action, next state), in that order.

    Attributes:
        pair: `state * actions + action`.
        action: The action.
        next_state: The next state.
        times: How often it happened.
        lent: How many of those count as evidence about other pairs.
        reward: The mean reward.
        scatter: The rewards' sum of squares around that mean.
        ending: The share that ended the episode.
        visits: For each pair of the world, how often it was tried.
        varied: Whether any pair has led to two different states.
    """

    pair: Ints
    action: Ints
    next_state: Ints
    times: Floats
    lent: Floats
    reward: Floats
    scatter: Floats
    ending: Floats
    visits: Floats
    varied: bool

    @classmethod
    def of(cls, experience: Experience) -> Counts:
        """Sums up all that was seen. The order in which it was seen does not matter."""
        states, actions = experience.pairs.shape
        seen = experience.outcomes[1 : experience.size[0] + 1]
        repeats, rewards = seen["count"], seen["reward"]
        keys = (seen["state"].astype(np.int64) * actions + seen["action"]) * states + seen["next_state"]
        keys, row = np.unique(keys, return_inverse=True)
        pair, next_state = np.divmod(keys, states)
        action, visits = pair % actions, experience.pairs["visits"].ravel().astype(float)
        times = sums(row, repeats, len(keys))
        reward = sums(row, repeats * rewards, len(keys)) / times
        scatter = sums(row, seen["scatter"] + repeats * (rewards - reward[row]) ** 2, len(keys))
        ending = sums(row, repeats * seen["terminated"], len(keys)) / times
        # Until an action has shown chance, a repeat says nothing new. Rounding the running total keeps rare outcomes.
        varied = np.bincount(action[1:][pair[1:] == pair[:-1]], minlength=actions) > 0
        most = np.where(varied, MAX_LENT, 1)[action]
        lent = np.diff(np.rint(np.cumsum(times * np.minimum(1, most / visits[pair]))), prepend=0)
        return cls(pair, action, next_state, times, lent, reward, scatter, ending, visits, bool(varied.any()))


def sums(group: Ints, values: Floats | Ints, size: int) -> Floats:
    """Adds values up by group."""
    return np.bincount(group, values, size).astype(float, copy=False)


def lower_median(values: Floats) -> float:
    """Returns a median that is one of the values, or 0 if there are none."""
    middle = (len(values) - 1) // 2
    return float(np.partition(values, middle)[middle]) if len(values) else 0.0


def unit_of(rewards: Floats, can_end: bool, times: Floats | None = None) -> float:
    """Returns what is at stake in an ordinary step, or 0 if all rewards are alike. An ending pays 0 from then on.

    That is the lower quartile of the distinct rewards' distances from the median. Where those are rare prizes, it is
    their mean distance, counting each once or so many `times`, or what an ordinary step costs.
    """
    usual = lower_median(rewards)
    gaps = np.sort(np.abs(np.unique(np.append(rewards, [0.0] * can_end)) - usual))
    if not len(gaps := gaps[gaps > 1e-9 * abs(usual)]):
        return 0.0
    distances = np.abs(rewards - usual)
    mean = max(distances.mean(), np.average(distances, weights=times), abs(usual) * can_end)
    return float(min(gaps[(len(gaps) - 1) // 4], mean))
