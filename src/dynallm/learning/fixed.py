"""Following preferences that come from outside."""

from typing import NamedTuple

from dynallm.compiled import Floats, Ints, inlined
from dynallm.learning.learner import Algorithm, Core, Transition, already_current
from dynallm.learning.temporal_difference import Rates, epsilon_greedy


class Follower(NamedTuple):
    """The memory of a policy that learns nothing but which moves are blocked.

    Attributes:
        preference: From 0 to 1 for each pair.
        bumps: For each pair, the tries that went nowhere, less the others.
        penalty: What a pair loses while most of its tries went nowhere. 0 where staying put is no failure.
    """

    core: Core
    rates: Rates
    preference: Floats
    bumps: Ints
    penalty: float


@inlined
def note_bump(memory: Follower, seen: Transition) -> bool:
    """Puts a blocked move behind all others."""
    pair = seen.state, seen.action
    memory.bumps[pair] += 1 if seen.next_state == seen.state else -1
    memory.core.q[pair] = memory.preference[pair] - memory.penalty * (memory.bumps[pair] > 0)
    return False


FOLLOWER = Algorithm(epsilon_greedy, note_bump, already_current)
