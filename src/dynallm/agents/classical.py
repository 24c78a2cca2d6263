"""The textbook agents. Their defaults are the thesis's Table 1."""

import numpy as np
from pydantic import Field

from dynallm.agents.agent import Learner, Start
from dynallm.learning import dyna, sweeping, temporal_difference
from dynallm.learning.experience import Experience
from dynallm.learning.heap import Heap
from dynallm.learning.temporal_difference import Rates
from dynallm.settings import Settings


class RateOptions(Settings):
    """The options of every epsilon-greedy learner."""

    alpha: float = Field(0.1, gt=0, le=1, description="The step size.")
    epsilon: float = Field(0.1, ge=0, le=1, description="The chance of a random action.")


class DynaOptions(RateOptions):
    """The options of the Dyna family."""

    planning_steps: int = Field(10, ge=0, le=100_000, description="Planning updates after each real step.")


class DynaPlusOptions(DynaOptions):
    """The options of Dyna-Q+."""

    kappa: float = Field(
        0.001, ge=0, description="The bonus for a pair, per square root of the steps since it was tried."
    )


class SweepingOptions(DynaOptions):
    """The options of prioritized sweeping."""

    threshold: float = Field(1e-4, gt=0, description="The smallest error that is worth an update.")


def _rates(start: Start, options: RateOptions) -> Rates:
    return Rates(options.alpha, options.epsilon, start.briefing.gamma)


def dyna_memory(start: Start, options: DynaOptions) -> dyna.DynaLearner:
    """Returns the blank memory of a Dyna learner."""
    return dyna.DynaLearner(
        start.core(), _rates(start, options), Experience.blank(*start.shape, start.steps), options.planning_steps
    )


def q_learning(start: Start, options: RateOptions) -> Learner:
    """Starts Q-learning."""
    return Learner(temporal_difference.Q_LEARNING, temporal_difference.QLearner(start.core(), _rates(start, options)))


def sarsa(start: Start, options: RateOptions) -> Learner:
    """Starts SARSA."""
    return Learner(
        temporal_difference.SARSA,
        temporal_difference.SarsaLearner(start.core(), _rates(start, options), np.full(2, -1)),
    )


def dyna_q(start: Start, options: DynaOptions) -> Learner:
    """Starts Dyna-Q."""
    return Learner(dyna.DYNA_Q, dyna_memory(start, options))


def dyna_q_plus(start: Start, options: DynaPlusOptions) -> Learner:
    """Starts Dyna-Q+."""
    return Learner(
        dyna.DYNA_Q_PLUS,
        dyna.DynaPlusLearner.blank(start.core(), _rates(start, options), options.planning_steps, options.kappa),
    )


def prioritized_sweeping(start: Start, options: SweepingOptions) -> Learner:
    """Starts prioritized sweeping."""
    memory = dyna_memory(start, options)
    return Learner(
        sweeping.PRIORITIZED_SWEEPING,
        sweeping.SweepingLearner(*memory, options.threshold, Heap.empty(memory.core.q.size)),
    )
