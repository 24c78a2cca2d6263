"""Backward induction over the steps left, with optional optimism."""

import math
from typing import NamedTuple

import numpy as np

from dynallm.compiled import Flags, Floats, Ints, Records, kernel, records
from dynallm.inference.successors import Model

# Backups stop when no longer horizon could change a difference between values by more than this part of a unit.
TOLERANCE = 1e-3
# Beyond so many backups of an edge, and at least so many steps, the policy is taken not to depend on the steps left.
MAX_BACKUPS, MIN_STAGES, MAX_MARKS = 2 * 10**7, 400, 2**26


class Optimism(NamedTuple):
    """What is added to each pair's backup.

    Attributes:
        bonus: A reward.
        deviations: So many standard deviations of the value of its outcome.
        escape: This share of the way to the value of the best state that has been `visited`.
        ceiling: No pair is worth more than this reward at every step left.
        visited: For each state, whether it was ever acted in. Any other may be out of reach.
        stay: If not 0, the pair is worth at least its reward and bonus, and this share of its own state's value.
    """

    bonus: Floats
    deviations: Floats | float = 0.0
    escape: Floats | float = 0.0
    ceiling: float = math.inf
    visited: Flags | bool = True
    stay: Floats | float = 0.0


class Plan(NamedTuple):
    """The action values with all steps left, and the best actions with 1, 2, ... steps left where those may differ."""

    q: Floats
    endgame: Flags

    @classmethod
    def stationary(cls, q: Floats) -> Plan:
        """Returns a plan that does not depend on the steps left."""
        return cls(q, np.zeros((0, *q.shape), bool))


@kernel
def _induct(
    first: Ints,
    edges: Records,
    pairs: Records,
    allowed: Flags,
    limits: tuple[float, float, float],
    horizon: int,
    can_end: bool,
    values: Floats,
    q: Floats,
    marks: Flags,
) -> tuple[int, float]:
    """Returns the stages that it took, and what the last one added to the values."""
    gamma, ceiling, tolerance = limits
    states, actions = q.shape
    top = most = low = high = 0.0
    for stage in range(len(marks)):
        later, now = values[stage % 2], values[1 - stage % 2]
        most = max(ceiling, ceiling + gamma * most)
        best_state, low, high = -np.inf, np.inf, -np.inf
        for state in range(states):
            best, centre = -np.inf, later[state]
            for action in range(actions):
                pair, mean, square = state * actions + action, 0.0, 0.0
                for index in range(first[pair], first[pair + 1]):
                    edge = edges[index]
                    gain = edge.reward + edge.discount * later[edge.next_state] - centre
                    mean += edge.probability * gain
                    square += edge.probability * gain * gain
                own = pairs[pair]
                value = centre + mean + own.bonus + own.deviations * math.sqrt(max(square - mean * mean, 0.0))
                value += own.escape * max(gamma * max(top, centre) - centre - mean + own.reward, 0.0)
                if own.stay:
                    value = max(value, own.reward + own.bonus + gamma * own.stay * centre)
                q[state, action] = value = min(value, most)
                best = max(best, value if allowed[state, action] else -np.inf)
            for action in range(actions):
                marks[stage, state, action] = allowed[state, action] & (q[state, action] == best)
            now[state] = best
            best_state = max(best_state, best if pairs[state * actions].visited else -np.inf)
            low, high = min(low, best - centre), max(high, best - centre)
        top = best_state
        if can_end:  # After an ending, nothing changes.
            low, high = min(low, 0.0), max(high, 0.0)
        if (high - low) * min(horizon - stage - 1, 1 / (1 - gamma)) < tolerance:
            return stage + 1, (low + high) / 2
    return len(marks), (low + high) / 2


def most_stages(horizon: int, pairs: int, edges: int) -> int:
    """Returns the most steps left that a plan tells apart."""
    return min(horizon, max(MIN_STAGES, min(MAX_BACKUPS // edges, MAX_MARKS // pairs)))


def induct(
    model: Model, allowed: Flags, gamma: float, horizon: int, unit: float, optimism: Optimism | None = None
) -> Plan:
    """Solves a model over a limited episode (Bellman 1957), stopping early by the span of the change (Puterman 1994).

    Args:
        model: The world.
        allowed: Which actions each state offers.
        gamma: The discount factor.
        horizon: The steps in an episode.
        unit: An ordinary difference between rewards, for the tolerance.
        optimism: What to add to each backup.
    """
    gamma *= 1 - TOLERANCE / max(horizon, 1000)  # Of two ways that are worth the same, the shorter wins.
    edges = records(len(model.next_state), probability=float, reward=float, discount=float, next_state=np.uint32)
    edges["probability"], edges["reward"], edges["next_state"] = model.probability, model.reward, model.next_state
    edges["discount"] = gamma * (1 - model.ending)
    pairs = records(
        allowed.size, **dict.fromkeys(("bonus", "deviations", "escape", "reward", "stay"), float), visited=bool
    )
    if optimism:
        pairs["bonus"], pairs["deviations"], pairs["escape"] = optimism[:3]
        pairs["visited"][:: allowed.shape[1]] = optimism.visited
        pairs["stay"] = optimism.stay
        pairs["reward"] = model.by_pair(model.reward)
    q, marks = np.empty(allowed.shape), np.empty((most_stages(horizon, allowed.size, len(edges)), *allowed.shape), bool)
    limits = gamma, optimism.ceiling if optimism else math.inf, TOLERANCE * unit
    stages, gain = _induct(
        model.first, edges, pairs, allowed, limits, horizon, bool(model.ending.any()), np.zeros((2, len(q))), q, marks
    )
    q += gain * gamma * (1 - gamma ** (horizon - stages)) / (1 - gamma)
    differing = np.flatnonzero((marks[:stages] != marks[stages - 1]).any(axis=(1, 2)))
    return Plan(q, marks[: differing.max(initial=-1) + 1])
