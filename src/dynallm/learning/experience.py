"""The count model: how often each outcome followed each state-action pair."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from dynallm.compiled import Ints, Records, inlined, records, wide
from dynallm.learning.learner import Transition
from dynallm.mdp.sampling import Stream, below

REWARDS_KEPT_APART = 3
# Room is reserved and not touched, but a system refuses to reserve far more than it has.
MAX_OUTCOMES, MAX_OUTCOMES_PER_PAIR = 2**25, 16


class Experience(NamedTuple):
    """The distinct outcomes seen so far, numbered from 1 and chained by their pair and by their next state.

    Memory follows what was seen; nothing has the size of states by states. Index 0 ends a chain.
    """

    outcomes: Records
    pairs: Records
    last_into: Ints
    size: Ints

    @classmethod
    def blank(cls, states: int, actions: int, steps: int) -> Experience:
        """Returns room for all that `steps` steps can show."""
        index = np.int32
        possible = states * actions * states * 2 * REWARDS_KEPT_APART
        outcomes = records(
            min(steps, possible, max(MAX_OUTCOMES, MAX_OUTCOMES_PER_PAIR * states * actions)) + 1,
            reward=float,
            count=np.int64,
            state=index,
            action=index,
            next_state=index,
            same_pair=index,
            same_next=index,
            terminated=bool,
            scatter=float,
        )
        pairs = records((states, actions), visits=np.int64, last=index)
        return cls(outcomes, pairs, np.zeros(states, index), np.zeros(1, np.int64))

    def seen_after(self, state: int, action: int) -> Iterator[tuple[Transition, int]]:
        """Yields each outcome of a pair with its count."""
        index = self.pairs["last"][state, action]
        while index:
            reward, count, _, _, next_state, index, _, terminated, _ = self.outcomes[index].item()
            yield Transition(state, action, reward, next_state, terminated), count


@inlined
def record(experience: Experience, seen: Transition) -> int:
    """Counts a transition and returns the index of its outcome. Past a few distinct rewards, it keeps their mean."""
    pair = experience.pairs[seen.state, seen.action]
    pair.visits += 1
    index, alike = pair.last, 0
    while index:
        outcome = experience.outcomes[index]
        if outcome.next_state == seen.next_state and outcome.terminated == seen.terminated:
            alike += 1
            if outcome.reward == seen.reward or alike == REWARDS_KEPT_APART:
                outcome.count += 1
                if outcome.reward != seen.reward:  # Welford's update of the mean and the sum of squares.
                    gap = seen.reward - outcome.reward
                    outcome.reward += gap / outcome.count
                    outcome.scatter += gap * (seen.reward - outcome.reward)
                return int(index)
        index = outcome.same_pair
    experience.size[0] += 1
    index = experience.size[0]
    if index == len(experience.outcomes):
        raise MemoryError("The run has seen more distinct transitions than can be kept. Use q-learning or sarsa.")
    outcome = experience.outcomes[index]
    outcome.state, outcome.action, outcome.reward, outcome.next_state, outcome.terminated = seen
    outcome.count, outcome.same_pair, outcome.same_next = 1, pair.last, experience.last_into[seen.next_state]
    pair.last = experience.last_into[seen.next_state] = index
    return int(index)


@inlined
def familiar_pair(experience: Experience, random: Stream) -> tuple[int, int]:
    """Draws a pair to plan with, evenly over the distinct outcomes seen, as the thesis does."""
    outcome = experience.outcomes[1 + below(random, experience.size[0])]
    return wide(outcome.state), wide(outcome.action)


@inlined
def replay(experience: Experience, state: int, action: int, random: Stream) -> Transition:
    """Draws an outcome of a tried pair in proportion to its count."""
    pair = experience.pairs[state, action]
    outcome = experience.outcomes[pair.last]
    left = below(random, pair.visits) - outcome.count
    while left >= 0:
        outcome = experience.outcomes[outcome.same_pair]
        left -= outcome.count
    return Transition(state, action, outcome.reward, wide(outcome.next_state), outcome.terminated)
