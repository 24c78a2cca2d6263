"""The return of a policy over a limited episode, fast enough to call throughout training."""

from typing import NamedTuple

import numpy as np

from dynallm.compiled import Flags, Floats, Ints, inlined, inner
from dynallm.mdp.model import Table
from dynallm.mdp.sampling import Stream, below, start_state, step, uniform

# Once less probability than this is still under way, what it could collect is below the rounding of the total.
NEGLIGIBLE = 1e-18
FAINTEST = 1e-200


class Occupancy(NamedTuple):
    """Scratch space for `expected_return`.

    Attributes:
        mass: The probability of each state, at this step and the next.
        states: The states that hold some.
        reached: The states that the policy last evaluated can reach. Its return depends on no others.
    """

    mass: Floats
    states: Ints
    reached: Flags

    @classmethod
    def empty(cls, states: int) -> "Occupancy":
        """Returns scratch space for a problem of this size."""
        return cls(np.zeros((2, states)), np.zeros((2, states), np.int32), np.ones(states, bool))


@inlined
def _ties(taken: Flags, state: int) -> int:
    ties = 0
    for action in range(taken.shape[1]):
        ties += taken[state, action]
    return ties


@inner
def expected_return(table: Table, taken: Flags, gamma: float, horizon: int, scratch: Occupancy) -> float:
    """Returns the expected return from the start of the policy that picks evenly among the `taken` actions.

    Probability is pushed forward from the start, so the cost follows the states that the policy can reach.
    """
    mass, states = scratch.mass, scratch.states
    count, actions = len(table.start_states), taken.shape[1]
    for index in range(count):
        states[0, index] = table.start_states[index]
        mass[0, states[0, index]] = table.start_probability[index]
    for state in range(len(taken)):
        scratch.reached[state] = False
    total, now = 0.0, 0
    for age in range(horizon):
        reached, alive = 0, 0.0
        for state in states[now, :count]:
            scratch.reached[state], ties = True, _ties(taken, state)
            share, mass[now, state] = mass[now, state] / ties, 0.0
            for action in range(actions):
                if not taken[state, action]:
                    continue
                for outcome in range(table.first[state * actions + action], table.first[state * actions + action + 1]):
                    flow, following = share * table.probability[outcome], table.next_state[outcome]
                    total += flow * table.reward[outcome]
                    if not table.terminated[outcome] and flow * gamma > FAINTEST:
                        if mass[1 - now, following] == 0:
                            states[1 - now, reached] = following
                            reached += 1
                        mass[1 - now, following] += flow * gamma
                        alive += flow * gamma
        now, count = 1 - now, reached
        if alive * (horizon - age) < NEGLIGIBLE:
            break
    for state in states[now, :count]:
        mass[now, state] = 0.0
    return total


@inner
def sampled_return(table: Table, taken: Flags, gamma: float, horizon: int, episodes: int, random: Stream) -> float:
    """Returns the mean return of the same policy over some sampled episodes."""
    total = 0.0
    for _ in range(episodes):
        state, discount = start_state(table, uniform(random)), 1.0
        for _ in range(horizon):
            skip, action = below(random, _ties(taken, state)), 0
            for each in range(taken.shape[1]):
                skip -= taken[state, each]
                action += skip >= 0
            state, reward, terminated = step(table, state, action, uniform(random))
            total += discount * reward
            discount *= gamma
            if terminated:
                break
    return total / episodes
