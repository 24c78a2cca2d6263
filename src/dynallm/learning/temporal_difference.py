"""Q-learning and SARSA, and the update rule that the Dyna family shares with them."""

from typing import Any, NamedTuple

import numpy as np

from dynallm.compiled import Ints, inlined
from dynallm.learning.learner import Algorithm, Core, Transition, already_current, any_action_above, best_value
from dynallm.mdp.sampling import uniform


class Rates(NamedTuple):
    """The step size, the chance of a random action, and the discount."""

    alpha: float
    epsilon: float
    gamma: float


class QLearner(NamedTuple):
    """The memory of Q-learning."""

    core: Core
    rates: Rates


class SarsaLearner(NamedTuple):
    """The memory of SARSA. `promised` is the state and action that the last update counted on, or -1."""

    core: Core
    rates: Rates
    promised: Ints


@inlined
def epsilon_greedy(memory: Any, state: int) -> int:
    """With chance epsilon any allowed action, the best included; otherwise a best one, with ties broken at random."""
    core = memory.core
    least = -np.inf if uniform(core.random) < memory.rates.epsilon else best_value(core.q, core.allowed, state)
    return any_action_above(core.q, core.allowed, state, least, core.random)


@inlined
def move_towards(memory: Any, state: int, action: int, target: float) -> None:
    """Q(s, a) += alpha (target - Q(s, a))."""
    memory.core.q[state, action] += memory.rates.alpha * (target - memory.core.q[state, action])


@inlined
def q_target(memory: Any, reward: float, next_state: int, terminated: bool) -> float:
    """Returns r + gamma max Q(s', a'), over the allowed actions."""
    return float(
        reward
        + (0.0 if terminated else memory.rates.gamma * best_value(memory.core.q, memory.core.allowed, next_state))
    )


@inlined
def q_learning(memory: Any, seen: Transition) -> bool:
    """Watkins and Dayan (1992)."""
    move_towards(memory, seen.state, seen.action, q_target(memory, seen.reward, seen.next_state, seen.terminated))
    return False


@inlined
def sarsa(memory: SarsaLearner, seen: Transition) -> bool:
    """Rummery and Niranjan (1994): the target uses the action that will really be taken."""
    target = seen.reward
    if not seen.terminated:
        action = epsilon_greedy(memory, seen.next_state)
        memory.promised[0], memory.promised[1] = seen.next_state, action
        target += memory.rates.gamma * memory.core.q[seen.next_state, action]
    move_towards(memory, seen.state, seen.action, target)
    return False


@inlined
def _keep_promise(memory: SarsaLearner, state: int) -> int:
    kept, memory.promised[0] = memory.promised[0] == state, -1
    return int(memory.promised[1]) if kept else epsilon_greedy(memory, state)


Q_LEARNING = Algorithm(epsilon_greedy, q_learning, already_current)
SARSA = Algorithm(_keep_promise, sarsa, already_current)
