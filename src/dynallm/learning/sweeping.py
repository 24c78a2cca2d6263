"""Prioritized sweeping (Moore and Atkeson 1993; Sutton and Barto 2018, section 8.4)."""

from typing import NamedTuple

import numpy as np

from dynallm.compiled import inlined
from dynallm.learning import heap
from dynallm.learning.experience import Experience, record
from dynallm.learning.learner import Algorithm, Core, Transition, already_current
from dynallm.learning.temporal_difference import Rates, epsilon_greedy, move_towards, q_target


class SweepingLearner(NamedTuple):
    """The memory of prioritized sweeping. The queue holds pairs whose error is above `threshold`."""

    core: Core
    rates: Rates
    experience: Experience
    planning_steps: int
    threshold: float
    queue: heap.Heap


@inlined
def _expected_target(memory: SweepingLearner, state: int, action: int) -> float:
    pair = memory.experience.pairs[state, action]
    total, index = 0.0, pair.last
    while index:
        outcome = memory.experience.outcomes[index]
        total += outcome.count * q_target(memory, outcome.reward, outcome.next_state, outcome.terminated)
        index = outcome.same_pair
    return float(total / pair.visits)


@inlined
def _enqueue(memory: SweepingLearner, state: int, action: int) -> None:
    error = np.abs(_expected_target(memory, state, action) - memory.core.q[state, action])
    if error > memory.threshold:
        heap.raise_to(memory.queue, state * memory.core.q.shape[1] + action, error)


@inlined
def prioritized_sweeping(memory: SweepingLearner, seen: Transition) -> bool:
    """Updates the pairs with the largest errors, towards their expected target under the counts."""
    record(memory.experience, seen)
    _enqueue(memory, seen.state, seen.action)
    for _ in range(memory.planning_steps + 1):  # The real step's update, and as many more as Dyna-Q makes.
        if not memory.queue.size[0]:
            break
        state, action = divmod(heap.pop(memory.queue), memory.core.q.shape[1])
        move_towards(memory, state, action, _expected_target(memory, state, action))
        _enqueue(memory, state, action)
        index = memory.experience.last_into[state]
        while index:
            before = memory.experience.outcomes[index]
            _enqueue(memory, before.state, before.action)
            index = before.same_next
    return False


PRIORITIZED_SWEEPING = Algorithm(epsilon_greedy, prioritized_sweeping, already_current)
