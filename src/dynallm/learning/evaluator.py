"""Evaluating a learner's policy on the true table."""

from typing import NamedTuple

import numpy as np

from dynallm.compiled import Flags, Floats, inner, kernel
from dynallm.learning.learner import Core, best_value
from dynallm.mdp import sampling
from dynallm.mdp.episodes import Occupancy, expected_return, sampled_return
from dynallm.mdp.model import Table


class Evaluator(NamedTuple):
    """What evaluating on a table needs.

    `rollouts` is 0 for the exact expected return. `taken` and `endgame` hold the policy, as `expected_return` takes it.
    """

    gamma: float
    horizon: int
    rollouts: int
    random: sampling.Stream
    taken: Flags
    endgame: Flags
    scratch: Occupancy

    @classmethod
    def blank(
        cls, core: Core, outcomes: int, gamma: float, horizon: int, rollouts: int, seed: np.random.SeedSequence
    ) -> Evaluator:
        """Returns an evaluator that has not seen a policy yet, for tables with at most this many outcomes."""
        return cls(
            gamma,
            horizon,
            rollouts,
            sampling.stream(seed),
            np.zeros(core.q.shape, bool),
            np.zeros((0, *core.q.shape), bool),
            Occupancy.empty(len(core.q), outcomes),
        )


@inner
def mark_greedy(q: Floats, allowed: Flags, taken: Flags, watched: Flags) -> bool:
    """Marks each state's best allowed actions, and returns whether that changed a watched state."""
    changed = False
    for state in range(len(q)):
        top = best_value(q, allowed, state)
        for action in range(q.shape[1]):
            best = allowed[state, action] & (q[state, action] == top)
            changed |= watched[state] & (best != taken[state, action])
            taken[state, action] = best
    return changed


@kernel
def restrict(endgame: Flags, allowed: Flags, greedy: Flags) -> None:
    """Keeps the marks of allowed actions only. A state that is left with none takes those of `greedy`."""
    for row in range(len(endgame)):
        for state in range(len(allowed)):
            kept = False
            for action in range(allowed.shape[1]):
                endgame[row, state, action] &= allowed[state, action]
                kept |= endgame[row, state, action]
            for action in range(0 if kept else allowed.shape[1]):
                endgame[row, state, action] = greedy[state, action]


@kernel
def evaluate_exactly(table: Table, snapshots: Floats, evaluator: Evaluator, returns: Floats, first: int) -> None:
    """Sets `returns` from `first` on to those of the snapshots' greedy policies, with ties split evenly."""
    gamma, horizon, _, _, taken, endgame, scratch = evaluator
    for index in range(len(snapshots)):
        if mark_greedy(snapshots[index], table.allowed, taken, scratch.reached):
            returns[first + index] = expected_return(table, taken, endgame, gamma, horizon, scratch)
        else:
            returns[first + index] = returns[first + index - 1]


@kernel
def evaluate_by_rollouts(table: Table, snapshots: Floats, evaluator: Evaluator, returns: Floats, first: int) -> None:
    """Does the same with the mean of sampled episodes."""
    gamma, horizon, rollouts, random, taken, endgame, scratch = evaluator
    for index in range(len(snapshots)):
        mark_greedy(snapshots[index], table.allowed, taken, scratch.reached)
        returns[first + index] = sampled_return(table, taken, endgame, gamma, horizon, rollouts, random)
