"""Dyna-Q whose action values are linear in features of the state, plus a table."""

from typing import NamedTuple

from dynallm.compiled import Floats, inlined, inner
from dynallm.learning.experience import Experience, familiar_pair, record, replay
from dynallm.learning.learner import Algorithm, Core, Transition
from dynallm.learning.temporal_difference import Rates, epsilon_greedy, q_target

# Off-policy updates of shared weights can diverge. Their share of each update fades over about this many updates for
# each pair, and the table, which cannot diverge, takes over.
FADING_UPDATES = 20.0


class LinearLearner(NamedTuple):
    """The memory of the linear learner. `core.q` is `features @ weights.T + table`, brought up to date as needed.

    Attributes:
        features: A row of length at most 1 for each state.
        share: The part of an update that goes to the weights.
    """

    core: Core
    rates: Rates
    experience: Experience
    planning_steps: int
    features: Floats
    weights: Floats
    table: Floats
    share: Floats


@inner
def _refresh(memory: LinearLearner, state: int) -> None:
    for action in range(len(memory.weights)):
        value = memory.table[state, action]
        for index in range(memory.features.shape[1]):
            value += memory.weights[action, index] * memory.features[state, index]
        memory.core.q[state, action] = value


@inner
def _update(memory: LinearLearner, seen: Transition) -> None:
    _refresh(memory, seen.state)
    _refresh(memory, seen.next_state)
    error = q_target(memory, seen.reward, seen.next_state, seen.terminated) - memory.core.q[seen.state, seen.action]
    step, share = memory.rates.alpha * error, memory.share[0]
    memory.table[seen.state, seen.action] += (1 - share) * step
    for index in range(memory.features.shape[1]):
        memory.weights[seen.action, index] += share * step * memory.features[seen.state, index]
    memory.share[0] *= 1 - 1 / (FADING_UPDATES * memory.table.size)


@inlined
def linear_dyna_q(memory: LinearLearner, seen: Transition) -> bool:
    """A semi-gradient Q-learning update for the real step, and one for each replayed step."""
    record(memory.experience, seen)
    _update(memory, seen)
    for _ in range(memory.planning_steps):
        state, action = familiar_pair(memory.experience, memory.core.random)
        _update(memory, replay(memory.experience, state, action, memory.core.random))
    return False


@inlined
def _act(memory: LinearLearner, state: int) -> int:
    _refresh(memory, state)
    return epsilon_greedy(memory, state)


@inner
def _conclude(memory: LinearLearner) -> None:
    for state in range(len(memory.table)):
        _refresh(memory, state)


LINEAR_DYNA_Q = Algorithm(_act, linear_dyna_q, _conclude)
