"""Making the reward and the ending agree. They are predicted apart, but prizes and penalties come with endings."""

from typing import NamedTuple

import numpy as np

from dynallm.compiled import Flags, Floats
from dynallm.inference.counts import Counts, lower_median


class Endings(NamedTuple):
    """The ways in which episodes have ended.

    Attributes:
        counts: The data.
        unit: An ordinary difference between rewards.
        failed: The rows that ended at a price which no other step has paid. Any other ending is a success.
    """

    counts: Counts
    unit: float
    failed: Flags

    @classmethod
    def of(cls, counts: Counts, unit: float) -> Endings:
        """Tells failures from successes."""
        dear = min(counts.reward[counts.ending == 0].min(initial=np.inf) - unit, lower_median(counts.reward))
        return cls(counts, unit, (counts.ending > 0) & (counts.reward < dear))

    def most_endings(self, reward: Floats, success: Floats) -> Floats:
        """Bounds the chance of an ending by those of success and of the price, so that failing is never free."""
        ordinary = lower_median(self.counts.reward)
        paid_for = (ordinary - reward) / (ordinary - self.counts.reward[self.failed].max())
        return np.where(reward > ordinary + self.unit, 1, success.clip(0) + 2 * paid_for.clip(0))

    def given_success(self, reward: Floats, success: Floats) -> Floats:
        """Where only successes have paid a prize, pays one with the chance of success, so that it cannot repeat.

        Where all of them have, a likely success pays one too, whichever action has won it before.
        """
        counts, unit = self.counts, self.unit
        prizes, going = counts.reward[(counts.ending > 0) & ~self.failed], counts.reward[counts.ending == 0]
        if not (len(prizes) and len(going) and prizes.max() > going.max() + unit):
            return reward
        success, otherwise = success.clip(0, 1), reward.clip(max=going.max())
        likely = (success > 0.5) & (reward >= going.min() - unit) & (prizes.min() > going.max() + unit)
        least = otherwise + success * (prizes.min() - otherwise) * likely
        return np.asarray(reward.clip(least, going.max() + success * (reward.clip(prizes.min()) - going.max())))
