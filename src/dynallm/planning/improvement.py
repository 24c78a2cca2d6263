"""What a policy gains over the behaviour in a log, with no need for that behaviour's probabilities."""

from typing import NamedTuple

import numpy as np

from dynallm.compiled import Floats, Ints
from dynallm.inference.backups import Backups
from dynallm.inference.residuals import draw_errors, draw_exceptions
from dynallm.inference.shrinkage import chain_of
from dynallm.planning.draws import draws_for, policy_values
from dynallm.planning.uncertainty import TAIL, quantile

# A verdict rests on the lowest twentieth of the draws.
MIN_DRAWS = 40


class Estimate(NamedTuple):
    """A number and its 90% interval."""

    value: float
    low: float
    high: float

    @classmethod
    def of(cls, value: float, draws: Floats) -> Estimate:
        """Bounds a value by draws of it."""
        return cls(value, min(float(quantile(draws, TAIL)), value), max(float(quantile(draws, 1 - TAIL)), value))


class Improvement(NamedTuple):
    """The expected returns of the advised policy and of the logged behaviour, and their difference.

    Attributes:
        advised: The policy's return.
        logged: The behaviour's.
        gain: The first less the second.
        probability_better: The chance that the gain is above 0.
    """

    advised: Estimate
    logged: Estimate
    gain: Estimate
    probability_better: float

    @property
    def better(self) -> bool:
        """Whether the policy is better with 95% certainty."""
        return self.gain.low > 0


def improvement(world: Backups, policy: Ints, starts: Ints) -> Improvement:
    """Evaluates the policy in draws of the world, and the behaviour in draws of the log's own Markov chain.

    The latter needs no hypothesis, and no step that was not seen. The two are drawn independently, so that an error of
    the world cannot cancel out of the gain.

    Args:
        world: The expected world, which must have data.
        policy: The action in each state.
        starts: The states to start from, each as often as it counts.
    """
    start, draws = np.bincount(starts, minlength=len(policy)) / len(starts), max(draws_for(world), MIN_DRAWS)
    random = np.random.default_rng(0)
    # Where episodes start is known only from those in the log.
    shift = random.multinomial(len(starts), start, draws) / len(starts) - start

    def evaluated(within: Backups, action: Ints, exceptions: Floats | float) -> tuple[float, Floats]:
        taken = np.eye(within.space.actions)[action]
        values = policy_values(within, taken)[:, 0]
        drawn = start @ policy_values(within, taken, draw_errors(within, values, draws) + exceptions)
        return float(start @ values), random.permutation(drawn) + shift @ values

    advised = evaluated(world, policy, draw_exceptions(world, draws))
    logged = evaluated(chain_of(world), 0 * policy, 0.0)
    gains = advised[1] - logged[1]
    gain = Estimate.of(advised[0] - logged[0], gains)
    return Improvement(Estimate.of(*advised), Estimate.of(*logged), gain, float((gains > 0).mean()))
