"""`rafa`: reason for the future, act for now (Liu et al. 2024)."""

from dataclasses import dataclass, field

import numpy as np
from pydantic import Field

from dynallm.compiled import Floats, Ints
from dynallm.roles.asking import together
from dynallm.roles.decision.reasoning import ReasoningOptions, preferences
from dynallm.roles.generator.priors import aims_from
from dynallm.roles.information.rules import read_effects
from dynallm.roles.reward.scores import by_score
from dynallm.roles.steering import Playing, Steering, Wait

# The model leads for at most this many times the map's rows plus columns, however badly it does.
MOST_LEAD = 10


class RafaOptions(ReasoningOptions):
    """The options of `rafa`."""

    depth: int = Field(4, ge=1, le=6, description="The moves that the tree looks ahead.")
    breadth: int = Field(4, ge=1, le=8, description="The actions proposed at each node of the tree.")


@dataclass
class Tree:
    """The model's three parts, and the memory of surprises.

    Attributes:
        proposals: Each state's actions, the model's favourite first.
        simulated: The state that each pair is expected to lead to.
        critic: The estimated steps from each state to the goal.
        closed: The states that turned out to be walls or hazards.
        goals: The states where an episode ended well.
    """

    proposals: Ints
    simulated: Ints
    critic: Floats
    closed: set[int] = field(default_factory=set)
    goals: set[int] = field(default_factory=set)

    def search(self, state: int, depth: int, breadth: int) -> tuple[float, int]:
        """Returns the steps to the goal along the best branch, and its first action, or -1 if there is none."""
        if state in self.goals or not depth:
            return 0.0 if state in self.goals else float(self.critic[state]), -1
        leads = ((action, int(self.simulated[state, action])) for action in self.proposals[state].tolist())
        proposed = [(action, to) for action, to in leads if to != state and to not in self.closed][:breadth]
        branches = ((1 + self.search(to, depth - 1, breadth)[0], action) for action, to in proposed)
        steps, action = min(branches, key=lambda branch: branch[0], default=(np.inf, -1))
        return max(steps, float(self.critic[state])), action


def rafa(steering: Steering, options: RafaOptions) -> Playing:
    """Plans a shallow tree, takes its first action, and plans again, until an episode succeeds with no surprise.

    The learner then goes on alone. In the control it does so from the start.
    """
    if options.control:
        return
    briefing, lead, visits = steering.briefing, steering.guided.lead, steering.guided.experience.pairs["visits"]
    chances, effects, critic = yield from together(
        [preferences(briefing, options), read_effects(briefing), by_score(briefing)]
    )
    tree = Tree(np.argsort(-chances, axis=1, kind="stable"), aims_from(effects, steering.lattice), critic)
    state, surprised = (yield Wait(0)), False
    for _ in range(MOST_LEAD * sum(briefing.map_shape or ())):
        tree.critic[state], action = tree.search(state, options.depth, options.breadth)
        lead[state, action] = action >= 0
        following = yield Wait(1)
        lead[state], seen = 0, steering.latest
        aimed, reached = int(tree.simulated[state, seen["action"]]), int(seen["next_state"])
        worked = bool(steering.worked(seen))
        surprised |= not worked or reached != aimed
        if reached != aimed and seen["count"] > max(1, visits[state, seen["action"]] / 2):
            tree.simulated[state, seen["action"]] = reached if worked else state  # Once may be chance.
        if not worked and not visits[aimed].any():
            tree.closed.add(aimed)
        elif worked:
            tree.closed.discard(reached)
        if worked and seen["terminated"]:
            if reached in tree.goals and not surprised:
                return
            tree.goals.add(reached)
            surprised = False
        state = following
