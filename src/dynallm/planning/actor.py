"""Following a plan in compiled code, and pausing when it is out of date."""

import math
from typing import NamedTuple

import numpy as np

from dynallm.compiled import Flags, Floats, Ints, Records, inlined, kernel, records
from dynallm.inference.counts import Counts
from dynallm.inference.successors import Model
from dynallm.learning.experience import Experience, record
from dynallm.learning.learner import PAUSED, Algorithm, Core, Transition, already_current, any_action_above, best_value
from dynallm.mdp.sampling import Stream, below
from dynallm.planning.induction import Plan, most_stages

# A plan for so many pairs is worth making at every step. An edge takes a share of the work that a pair does.
PAIRS_PER_STEP, EDGE_WORK = 4000, 0.25


class Schedule(NamedTuple):
    """When a plan is out of date.

    Attributes:
        expiry: For each pair, the visits at which the plan no longer holds for it.
        on_reuse: The steps from now after which an expired pair is not taken again without a new plan.
        on_expiry: Those after which any expired pair calls for one.
        due: Those after which one is made in any case.
    """

    expiry: Floats
    on_reuse: float
    on_expiry: float
    due: float

    @classmethod
    def doubling(cls, counts: Counts, model: Model, patience: float) -> Schedule:
        """A pair expires when its visits have doubled, as in UCRL2 (Jaksch, Ortner and Auer 2010)."""
        steps, work = counts.visits.sum(), len(counts.visits) + EDGE_WORK * len(model.reward)
        least, wait = min(math.ceil(work / PAIRS_PER_STEP), steps / 2), patience * steps
        expiry = np.maximum(2 * counts.visits, 1)
        return cls(expiry, max(least, wait / 8), max(least, wait), max(least, 6 * wait))


class Actor(NamedTuple):
    """The memory of an agent that plans from time to time.

    Attributes:
        core: Its `q` is the policy that is reported, which explores nothing.
        experience: All real steps.
        q: The values that it acts on.
        endgame: Its action in each state with 1, 2, ... steps left.
        expiry: For each pair, the visits at which the plan no longer holds for it.
        now: The `steps` so far, the `horizon`, the rows of `endgame` in use as `stages`, whether any pair has
            `expired`, and the steps of the `Schedule`.
    """

    core: Core
    experience: Experience
    q: Floats
    endgame: Ints
    expiry: Floats
    now: Records

    @classmethod
    def blank(cls, core: Core, steps: int, horizon: int) -> Actor:
        """Returns an actor that pauses for its first plan."""
        shape: tuple[int, int] = core.q.shape
        counters = dict.fromkeys(("steps", "horizon", "stages", "on_reuse", "on_expiry", "due"), np.int64)
        now = records(1, **counters, expired=bool)
        now["horizon"] = horizon
        endgame = np.zeros((most_stages(horizon, core.q.size, core.q.size), shape[0]), np.int32)
        return cls(core, Experience.blank(*shape, steps), np.zeros(shape), endgame, np.zeros(shape), now)

    def follow(self, plan: Plan, schedule: Schedule) -> None:
        """Takes a new plan."""
        now = self.now[0]
        self.q[:], self.expiry[:] = plan.q, schedule.expiry.reshape(self.q.shape)
        _choose(plan.endgame, self.core.random, self.endgame)
        now["stages"], now["expired"] = len(plan.endgame), False
        now["on_reuse"], now["on_expiry"], now["due"] = (now["steps"] + max(1, int(gap)) for gap in schedule[1:])

    def expire(self) -> None:
        """Calls for a new plan before the next step."""
        self.now["due"] = 0


@kernel
def _choose(marks: Flags, random: Stream, actions: Ints) -> None:
    """Picks a marked action for each stage and state, going round from one drawn for that state."""
    count = marks.shape[2]
    for state in range(marks.shape[1]):
        start = below(random, count)
        for stage in range(len(marks)):
            action = start
            for _ in range(count):
                if marks[stage, state, action]:
                    break
                action = action + 1 if action + 1 < count else 0
            actions[stage, state] = action


@inlined
def act(actor: Actor, state: int) -> int:
    """Takes the plan's action for the steps left."""
    now, allowed = actor.now[0], actor.core.allowed
    if now.steps >= now.due or (now.expired and now.steps >= now.on_expiry):
        return PAUSED
    left = now.horizon - actor.core.age[0] % now.horizon
    action = int(actor.endgame[left - 1, state]) if left <= now.stages else -1
    while True:
        if action < 0 or not allowed[state, action] or actor.q[state, action] == -np.inf:
            action = any_action_above(actor.q, allowed, state, best_value(actor.q, allowed, state), actor.core.random)
        if actor.experience.pairs[state, action].visits < actor.expiry[state, action]:
            return action
        if now.steps >= now.on_reuse:
            return PAUSED
        if actor.expiry[state, action] > 1 or actor.q[state, action] == -np.inf:
            return action
        actor.q[state, action] = -np.inf  # Its first try has spent its bonus, and it is too soon for a new plan.


@inlined
def observe(actor: Actor, seen: Transition) -> bool:
    """Counts a real step."""
    now = actor.now[0]
    record(actor.experience, seen)
    now.steps += 1
    now.expired |= actor.experience.pairs[seen.state, seen.action].visits >= actor.expiry[seen.state, seen.action]
    now.expired |= seen.terminated
    return False


ACTOR = Algorithm(act, observe, already_current)
