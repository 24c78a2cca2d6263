"""What the training loop needs from a learner."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from dynallm.compiled import Flags, Floats, Ints, inlined
from dynallm.mdp.sampling import Stream, below, stream

# What `act` returns to pause.
PAUSED = -1


class Core(NamedTuple):
    """The part of its memory that every learner has, as its field `core`.

    Attributes:
        q: Action values. The policy that is evaluated is greedy in them.
        allowed: Each action counts as allowed until a visit to its state shows otherwise.
        random: The learner's own random numbers.
        trust: The weight of each kind of belief, recorded at every evaluation. Empty for most learners.
        age: One number, set before each `act`: the steps already taken in this episode.
    """

    q: Floats
    allowed: Flags
    random: Stream
    trust: Floats
    age: Ints

    @classmethod
    def blank(cls, states: int, actions: int, seed: np.random.SeedSequence, beliefs: int = 0) -> Core:
        """Returns the core of a learner that has seen nothing."""
        shape = states, actions
        return cls(np.zeros(shape), np.ones(shape, bool), stream(seed), np.zeros(beliefs), np.zeros(1, np.int64))


class Transition(NamedTuple):
    """One step. `terminated` is a true ending; a time limit is not one."""

    state: int
    action: int
    reward: float
    next_state: int
    terminated: bool


class Algorithm(NamedTuple):
    """Three functions that Numba can compile, each taking the learner's memory first.

    Attributes:
        act: Returns the action to take in a state, or `PAUSED` to be asked again after the learner's `consult`.
        learn: Takes a real `Transition`. Returns True to pause for the learner's `consult`.
        conclude: Brings `core.q` up to date before an evaluation. It must not change what the learner does next.
    """

    act: Callable[[Any, int], int]
    learn: Callable[[Any, Transition], bool]
    conclude: Callable[[Any], None]


@inlined
def already_current(memory: Any) -> None:
    """The `conclude` of a learner that acts on `core.q` itself."""


@inlined
def best_value(q: Floats, allowed: Flags, state: int) -> float:
    """Returns the greatest value among a state's allowed actions."""
    top = -np.inf
    for action in range(q.shape[1]):
        top = max(top, q[state, action] if allowed[state, action] else -np.inf)
    return top


@inlined
def any_action_above(q: Floats, allowed: Flags, state: int, least: float, random: Stream) -> int:
    """Draws evenly among the allowed actions whose value is at least `least`."""
    count = picked = 0
    for action in range(q.shape[1]):
        eligible = allowed[state, action] & (q[state, action] >= least)
        count += eligible
        picked = action if eligible else picked
    if count > 1:
        skip = below(random, count)
        for action in range(q.shape[1]):
            eligible = allowed[state, action] & (q[state, action] >= least)
            picked = action if eligible & (skip == 0) else picked
            skip -= eligible
    return picked
