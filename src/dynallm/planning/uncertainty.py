"""How sure the action values are."""

from typing import NamedTuple

import numpy as np

from dynallm.compiled import Flags, Floats
from dynallm.inference.posterior import Posterior
from dynallm.inference.residuals import draw_errors, draw_exceptions
from dynallm.planning.draws import backed_up, draws_for, expected_world, optimal_values, policy_values

# The chance that is left on either side of an interval.
TAIL = 0.05
# Errors are drawn large enough for an interval to hold under a wrong hypothesis. What is borrowed from other pairs
# usually errs by this share of that, which is what decides the chance of being best.
USUAL_SIZE = 0.5


class ActionValues(NamedTuple):
    """For each state and action, the optimal value, its 90% interval, and the chance that the action is best there.

    A forbidden action has the value minus infinity.
    """

    value: Floats
    low: Floats
    high: Floats
    probability_best: Floats


def action_values(posterior: Posterior, allowed: Flags, stated: Floats | None = None) -> ActionValues:
    """Solves many draws of the world. The result depends on nothing but the arguments.

    The values are the `stated` ones, such as a planner's cautious estimates, or else those of the expected world.

    The upper end is from each draw's own optimum. That gains from every error, so the lower end is from following, in
    each draw, the policy that is best by those values, which the optimum cannot fall short of.
    """
    world = expected_world(posterior)
    mean = backed_up(world, later := optimal_values(world, allowed, later=True))[..., 0]
    value = np.where(allowed, mean if stated is None else stated, -np.inf)
    errors, best = draw_errors(world, later[:, 0], draws_for(world)), np.eye(allowed.shape[1])[value.argmax(axis=1)]
    wider = errors + draw_exceptions(world, errors.shape[1])
    low = quantile(backed_up(world, policy_values(world, best, wider, later=True), wider), TAIL)
    optimal = backed_up(world, optimal_values(world, allowed, errors, later=True), errors)
    low, high = np.where(allowed, [np.minimum(low, value), np.maximum(quantile(optimal, 1 - TAIL), value)], -np.inf)
    size = 1 - (1 - USUAL_SIZE) * world.borrowed.reshape(allowed.shape).mean(axis=1)[:, None, None]
    optimal = value[..., None] + size * (optimal - mean[..., None])
    wins = optimal == optimal.max(axis=1, keepdims=True)
    return ActionValues(value, low, high, (wins / wins.sum(axis=1, keepdims=True)).mean(axis=2))


def quantile(draws: Floats, share: float) -> Floats:
    """Returns what one more draw, along the last axis, falls below with a given chance."""
    return np.asarray(np.quantile(draws, share, axis=-1, method="weibull"))
