"""The return of a policy over a limited episode, fast enough to call throughout training."""

from typing import NamedTuple

import numpy as np

from dynallm.compiled import Flags, Floats, Ints, Records, inlined, inner, records, wide
from dynallm.mdp.model import Table
from dynallm.mdp.sampling import Stream, below, start_state, step, uniform

# Once less probability than this is still under way, what it could collect is below the rounding of the total.
NEGLIGIBLE = 1e-18
FAINTEST = 1e-30
# Links to one state are merged if they lie this close together, as they do on a map.
LINKS_SEARCHED = 8


class Occupancy(NamedTuple):
    """Scratch space for `expected_return`.

    Attributes:
        mass: The probability of each state, at this step and the next.
        states: The states that hold some.
        reached: The states that the policy last evaluated can reach. Its return depends on no others.
        rows: For each such state, its expected reward and the span of its links.
        links: The states that the policy leads to, each with its discounted probability.
    """

    mass: Floats
    states: Ints
    reached: Flags
    rows: Records
    links: Records

    @classmethod
    def empty(cls, states: int, outcomes: int) -> Occupancy:
        """Returns scratch space for a table of this size."""
        rows = records(states, reward=float, first=np.int32, end=np.int32)
        links = records(outcomes, weight=float, state=np.int64)
        return cls(np.zeros((2, states)), np.zeros((2, states), np.int32), np.ones(states, bool), rows, links)


@inlined
def _ties(taken: Flags, state: int) -> int:
    ties = 0
    for action in range(taken.shape[1]):
        ties += taken[state, action]
    return ties


@inlined
def _link(table: Table, taken: Flags, gamma: float, scratch: Occupancy, state: int, first: int) -> int:
    """Sums up what the policy does in a state, in the links from `first` on, and returns their end."""
    reward, end, share = 0.0, first, 1 / _ties(taken, state)
    for action in range(taken.shape[1]):
        if not taken[state, action]:
            continue
        pair = state * taken.shape[1] + action
        for outcome in range(table.first[pair], table.first[pair + 1]):
            reward += share * table.probability[outcome] * table.reward[outcome]
            if not table.terminated[outcome]:
                index = max(first, end - LINKS_SEARCHED)
                while index < end and scratch.links[index].state != table.next_state[outcome]:
                    index += 1
                link = scratch.links[index]
                if index == end:
                    link.state, link.weight, end = table.next_state[outcome], 0.0, end + 1
                link.weight += share * table.probability[outcome] * gamma
    row = scratch.rows[state]
    row.reward, row.first, row.end, scratch.reached[state] = reward, first, end, True
    return end


@inner
def expected_return(
    table: Table, taken: Flags, endgame: Flags, gamma: float, horizon: int, scratch: Occupancy
) -> float:
    """Returns the expected return from the start of the policy that picks evenly among the `taken` actions.

    With k + 1 steps left, `endgame[k]` takes the place of `taken`, if there is such a row.
    Probability is pushed forward from the start, so the cost follows the states that the policy can reach.
    """
    mass, states, count = scratch.mass, scratch.states, len(table.start_states)
    for index in range(count):
        states[0, index] = table.start_states[index]
        mass[0, states[0, index]] = table.start_probability[index]
    for state in range(len(taken)):
        scratch.reached[state] = False
    total, now, linked = 0.0, 0, 0
    for age in range(horizon):
        here, there, following, reached, alive = mass[now], mass[1 - now], states[1 - now], 0, 0.0
        left = horizon - age
        late = left <= len(endgame)
        marks = endgame[left - 1] if late else taken
        for index in range(count):
            state = wide(states[now, index])
            if late or not scratch.reached[state]:
                linked = _link(table, marks, gamma, scratch, state, 0 if late else linked)
            row, share = scratch.rows[state], here[state]
            here[state] = 0.0
            total += share * row.reward
            alive += share
            for slot in range(row.first, row.end):
                link = scratch.links[slot]
                flow = share * link.weight
                if flow > FAINTEST:
                    if there[link.state] == 0:
                        following[reached] = link.state
                        reached += 1
                    there[link.state] += flow
        now, count = 1 - now, reached
        if alive * left < NEGLIGIBLE:
            break
    for index in range(count):
        mass[now, states[now, index]] = 0.0
    return total


@inner
def sampled_return(
    table: Table, taken: Flags, endgame: Flags, gamma: float, horizon: int, episodes: int, random: Stream
) -> float:
    """Returns the mean return of the same policy over some sampled episodes."""
    total = 0.0
    for _ in range(episodes):
        state, discount = start_state(table, uniform(random)), 1.0
        for left in range(horizon, 0, -1):
            marks = endgame[left - 1] if left <= len(endgame) else taken
            skip, action = below(random, _ties(marks, state)), 0
            for each in range(taken.shape[1]):
                skip -= marks[state, each]
                action += skip >= 0
            state, reward, terminated = step(table, state, action, uniform(random))
            total += discount * reward
            discount *= gamma
            if terminated:
                break
    return total / episodes
