"""In a world whose rewards are sparse, what an ordinary step pays and from where anything better is in reach."""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import dijkstra

from dynallm.compiled import Flags, Floats
from dynallm.inference.counts import Counts
from dynallm.inference.posterior import Posterior

# A reward that this share of the outcomes pay is no prize, and no route to one takes an edge that is less likely.
ORDINARY_SHARE, MIN_CHANCE = 0.25, 0.05


class Prizes(NamedTuple):
    """What is known of the rewards that beat the ordinary one.

    Attributes:
        ordinary: What a step pays that achieves nothing.
        sought: Whether the rewards are sparse, and no step has won a prize yet.
        episodes_won: The episodes that have ended with one.
        out_of_reach: For each state, whether the rewards are sparse and none is expected from there.
    """

    ordinary: float
    sought: bool
    episodes_won: int
    out_of_reach: Flags

    @classmethod
    def of(cls, posterior: Posterior) -> Prizes:
        """Looks at the steps so far, and at the expected world."""
        counts = posterior.counts
        if (ordinary := _ordinary_reward(counts)) is None:
            return cls(0.0, False, 0, np.zeros(len(posterior.hypotheses.space.codes), bool))
        won = _is_prize(counts.reward, counts.ending, ordinary, 0.0)
        episodes = round(float(counts.times * counts.ending @ won))
        return cls(ordinary, not won.any(), episodes, _without_prize(posterior, ordinary))


def _ordinary_reward(counts: Counts) -> float | None:
    """Returns the best of the rewards that are paid all over the world, and by at least half of the actions tried.

    Where each action has a price of its own, the rewards are not sparse, and nothing suggests a hidden prize.
    """
    rewards, times = np.unique(counts.reward, return_counts=True)
    common, tried = rewards[times >= ORDINARY_SHARE * times.sum()].tolist(), len(np.unique(counts.action))
    return max((x for x in common if 2 * len(np.unique(counts.action[counts.reward == x])) >= tried), default=None)


def _is_prize(reward: Floats, ending: Floats, ordinary: float, margin: float) -> Flags:
    """Where ordinary steps cost, an ending at no more than that cost is a prize too."""
    return (reward > ordinary + margin) | ((ending > 0.5) & (reward >= ordinary - margin) & (ordinary < 0))


def _without_prize(posterior: Posterior, ordinary: float) -> Flags:
    """Marks the states from which nothing better than the ordinary reward is expected, so that nothing is at stake."""
    model, space = posterior.prediction.model, posterior.hypotheses.space
    states, likely = len(space.codes), model.probability >= MIN_CHANCE
    origin = np.repeat(np.arange(states), np.diff(model.first[:: space.actions]))
    prize = likely & _is_prize(model.reward, model.ending, ordinary, posterior.unit / 2)
    if not prize.any():
        return np.ones(states, bool)
    kept = likely & (model.ending <= 0.5)
    back = sparse.csr_array((model.probability[kept], (model.next_state[kept], origin[kept])), (states, states))
    return np.asarray(np.isinf(dijkstra(back, indices=np.unique(origin[prize]), min_only=True)))
