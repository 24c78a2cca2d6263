"""Beliefs about what has not been tried, as arrays, and the record that decides how far each kind is trusted."""

from typing import Any, NamedTuple

import numpy as np

from dynallm.compiled import Floats, inlined, inner
from dynallm.learning.planning.lattice import Lattice

BELIEF_KINDS = ("effects", "chance", "goal", "hazards", "context")
EFFECTS, CHANCE, GOAL, HAZARDS, CONTEXT = range(len(BELIEF_KINDS))

CELL_KINDS = ("unknown", "floor", "wall", "hazard")
UNKNOWN, FLOOR, WALL, HAZARD = range(len(CELL_KINDS))
# A line is the kinds of the three cells that lead up to an unknown one, as base-4 digits, nearest first.
LINES = len(CELL_KINDS) ** 3

MOST_LOG_ODDS = 8.0


class Beliefs(NamedTuple):
    """What an outside source expects. The neutral beliefs expect nothing, and leave the planner as it is.

    Attributes:
        effects: For each action, the probability that each of the lattice's moves is the one it intends.
        scatter: For each intended move, the probability of each move that really happens.
        goal: The probability that each state is the goal.
        hazard: For each state, a factor on the odds that it is a hazard.
        context: For each line, the probability of each kind of cell coming next. Zeros until it has been asked.
        detour: For each state, the steps of detour that are worth taking to stay out of it while it is unknown.
        remaining: For each state, the steps by which the hope in an action of unknown effect is delayed.
        aims: Whether the reported policy heads for the likeliest goal until one is found.
        consults: Whether to pause after a surprise, so that the source can fill in `context`.
    """

    effects: Floats
    scatter: Floats
    goal: Floats
    hazard: Floats
    context: Floats
    detour: Floats
    remaining: Floats
    aims: bool
    consults: bool

    @classmethod
    def neutral(cls, lattice: Lattice, actions: int) -> "Beliefs":
        """Returns beliefs that say nothing."""
        states, moves = lattice.target.shape
        blank_context = np.zeros((LINES, len(CELL_KINDS)))
        return cls(
            np.zeros((actions, moves)),
            np.eye(moves),
            np.full(states, 1 / states),
            np.ones(states),
            blank_context,
            np.zeros(states),
            np.zeros(states),
            False,
            False,
        )


@inlined
def score(planner: Any, kind: int, believed: float, otherwise: float) -> None:
    """Weighs a kind of belief by Bayes' rule.

    Args:
        planner: The learner's memory.
        kind: Which beliefs.
        believed: The probability that they gave the outcome before it arrived.
        otherwise: The probability that the planner gave it without them.
    """
    planner.core.trust[kind] = reweighed(planner.core.trust[kind], believed, otherwise)


@inner
def reweighed(trust: float, believed: float, otherwise: float) -> float:
    """Returns the posterior weight. It is bounded, so that neither a good nor a bad record is final."""
    log_odds = np.log(trust / (1 - trust)) + np.log(max(believed, 1e-9) / max(otherwise, 1e-9))
    return float(1 / (1 + np.exp(-min(max(log_odds, -MOST_LOG_ODDS), MOST_LOG_ODDS))))
