"""Guiding any learner from outside: which actions it takes, and when it stops to be advised."""

from functools import cache
from typing import Any, NamedTuple

import numpy as np

from dynallm.compiled import Floats, Ints, Records, inlined, inner, records
from dynallm.learning.experience import Experience, record
from dynallm.learning.learner import PAUSED, Algorithm, Core, Transition
from dynallm.mdp.sampling import uniform

NEVER = np.iinfo(np.int64).max
LONGEST_TRAIL = 1000


class Guided(NamedTuple):
    """A learner's memory, and the arrays that guide it.

    Attributes:
        core: The learner's own core.
        learner: The learner's memory.
        experience: All real steps, for the guides to read.
        lead: Where a state's row is not all zero, the action is drawn in proportion to it.
        explore: The same, but only when the learner chooses an untried action, and only among the untried ones.
        trail: A ring of the present episode's outcomes, by their age.
        now: Counters, the latest step's outcome, the action that is `suggested` for the next step or -1, and the
            `wake_*` conditions on which to pause before acting.
    """

    core: Core
    learner: Any
    experience: Experience
    lead: Floats
    explore: Floats
    trail: Ints
    now: Records

    @classmethod
    def around(cls, learner: Any, steps: int, gamma: float, max_steps: int) -> Guided:
        """Returns guidance that changes nothing yet."""
        shape: tuple[int, int] = learner.core.q.shape
        now = records(
            1,
            **dict.fromkeys(
                ("steps", "episodes", "age", "max_steps", "outcome", "suggested", "wake_step", "wake_episode"), np.int64
            ),
            **dict.fromkeys(("gamma", "earned", "last_return"), float),
            **dict.fromkeys(("wake_exploring", "exploring", "waiting", "explored"), bool),
        )
        now["gamma"], now["max_steps"], now["wake_step"], now["wake_episode"] = gamma, max_steps, NEVER, NEVER
        now["suggested"] = -1
        arrays = np.zeros(shape), np.zeros(shape), np.zeros(min(max_steps, LONGEST_TRAIL), np.int64)
        return cls(learner.core, learner, Experience.blank(*shape, steps), *arrays, now)


@inner
def _draw(memory: Guided, weights: Floats, state: int, most_visits: int, otherwise: int) -> int:
    total, picked = 0.0, otherwise
    for action in range(weights.shape[1]):
        eligible = memory.core.allowed[state, action] and memory.experience.pairs[state, action].visits <= most_visits
        if eligible and weights[state, action] > 0:
            total += weights[state, action]
            picked = action if uniform(memory.core.random) * total <= weights[state, action] else picked
    return picked


@inner
def _keep_count(memory: Guided, seen: Transition) -> None:
    now = memory.now[0]
    now.outcome, now.explored, now.suggested = record(memory.experience, seen), False, -1
    memory.trail[memory.core.age[0] % len(memory.trail)] = now.outcome
    now.earned += now.gamma**now.age * seen.reward
    now.steps += 1
    now.age += 1
    if seen.terminated or now.age == now.max_steps:
        now.episodes += 1
        now.last_return, now.earned, now.age = now.earned, 0.0, 0


@cache
def guided(algorithm: Algorithm) -> Algorithm:
    """Returns the algorithm that runs another on a `Guided` memory. The other learns from every step, as it would."""
    own_act, own_learn, own_conclude = algorithm

    def act(memory: Guided, state: int) -> int:
        now = memory.now[0]
        now.exploring = False
        now.waiting = now.steps >= now.wake_step or now.episodes >= now.wake_episode
        if now.waiting:
            return PAUSED
        if now.suggested >= 0 and memory.core.allowed[state, now.suggested]:
            return int(now.suggested)
        action = own_act(memory.learner, state)
        if action == PAUSED:
            return PAUSED
        if not memory.experience.pairs[state, action].visits:
            if now.wake_exploring and not now.explored:
                now.waiting = now.exploring = True
                return PAUSED
            action = _draw(memory, memory.explore, state, 0, action)
        return _draw(memory, memory.lead, state, NEVER, action)

    def learn(memory: Guided, seen: Transition) -> bool:
        _keep_count(memory, seen)
        return own_learn(memory.learner, seen)

    def conclude(memory: Guided) -> None:
        own_conclude(memory.learner)

    for function, own in zip((act, learn, conclude), algorithm, strict=True):
        function.__module__, function.__name__ = own.__module__, f"guided_{own.__name__}"
    return Algorithm(inlined(act), inlined(learn), inlined(conclude))
