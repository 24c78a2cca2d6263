"""Dyna (Sutton 1990): after each real step, learn from steps that a model imagines."""

from typing import NamedTuple

import numpy as np

from dynallm.compiled import Ints, Records, inlined, kernel, records
from dynallm.learning.experience import Experience, familiar_pair, record, replay
from dynallm.learning.learner import Algorithm, Core, Transition, already_current
from dynallm.learning.temporal_difference import Rates, epsilon_greedy, q_learning
from dynallm.mdp.sampling import Stream, below


class DynaLearner(NamedTuple):
    """The memory of Dyna-Q, and of Dyna with a language model."""

    core: Core
    rates: Rates
    experience: Experience
    planning_steps: int


@inlined
def learn_from_real_step(memory: DynaLearner, seen: Transition) -> bool:
    """Counts the step, updates Q, and pauses so that an outside model can plan."""
    record(memory.experience, seen)
    q_learning(memory, seen)
    return True


@inlined
def dyna_q(memory: DynaLearner, seen: Transition) -> bool:
    """Plans with outcomes drawn from the counts. As in the thesis, it does not on the step that ends an episode."""
    learn_from_real_step(memory, seen)
    if not seen.terminated:
        for _ in range(memory.planning_steps):
            state, action = familiar_pair(memory.experience, memory.core.random)
            q_learning(memory, replay(memory.experience, state, action, memory.core.random))
    return False


def pairs_to_plan(memory: DynaLearner, count: int) -> list[tuple[int, int]]:
    """Draws planning pairs as Dyna-Q does, for a model that answers outside the compiled loop."""
    pairs = np.empty((count, 2), np.int64)
    _draw_pairs(memory.experience, memory.core.random, pairs)
    return [(state, action) for state, action in pairs.tolist()]


@kernel
def _draw_pairs(experience: Experience, random: Stream, pairs: Ints) -> None:
    for pair in pairs:
        pair[0], pair[1] = familiar_pair(experience, random)


class DynaPlusLearner(NamedTuple):
    """The memory of Dyna-Q+: each pair's latest outcome and when it was seen, and the states visited."""

    core: Core
    rates: Rates
    planning_steps: int
    kappa: float
    latest: Records
    visited: Ints
    totals: Records

    @classmethod
    def blank(cls, core: Core, rates: Rates, planning_steps: int, kappa: float) -> DynaPlusLearner:
        """Returns a learner that has seen nothing."""
        latest = records(core.q.shape, reward=float, step=np.int64, next_state=np.int64, terminated=bool, known=bool)
        totals = records(1, steps=np.int64, visited=np.int64)
        return cls(core, rates, planning_steps, kappa, latest, np.zeros(len(core.q), np.int64), totals)


@inlined
def dyna_q_plus(memory: DynaPlusLearner, seen: Transition) -> bool:
    """Sutton and Barto (2018, section 8.3): plans with a bonus of kappa sqrt(steps since the pair was tried).

    An untried action of a visited state is modelled as staying put with no reward.
    """
    totals, core = memory.totals[0], memory.core
    totals.steps += 1
    q_learning(memory, seen)
    if not memory.latest[seen.state, 0].known:
        memory.visited[totals.visited] = seen.state
        totals.visited += 1
        for pair in memory.latest[seen.state]:
            pair.known, pair.next_state = True, seen.state
    pair = memory.latest[seen.state, seen.action]
    pair.reward, pair.next_state, pair.terminated, pair.step = (
        seen.reward,
        seen.next_state,
        seen.terminated,
        totals.steps,
    )
    for _ in range(memory.planning_steps):
        state, action = memory.visited[below(core.random, totals.visited)], below(core.random, core.q.shape[1])
        while not core.allowed[state, action]:
            action = below(core.random, core.q.shape[1])
        pair = memory.latest[state, action]
        reward = pair.reward + memory.kappa * np.sqrt(totals.steps - pair.step)
        q_learning(memory, Transition(state, action, reward, pair.next_state, pair.terminated))
    return False


DYNA_Q = Algorithm(epsilon_greedy, dyna_q, already_current)
DYNA_Q_PLUS = Algorithm(epsilon_greedy, dyna_q_plus, already_current)
DYNA_WITH_OUTSIDE_MODEL = Algorithm(epsilon_greedy, learn_from_real_step, already_current)
