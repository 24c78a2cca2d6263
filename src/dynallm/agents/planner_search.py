"""What the roles achieve without a model, so that its gain is not put down to one."""

import numpy as np

from dynallm.agents.agent import Learner, Start
from dynallm.agents.composition import steered
from dynallm.agents.planners import PlannerOptions, planner_offset
from dynallm.agents.stepwise import no_model
from dynallm.roles.asking import drive
from dynallm.roles.role import Playing, Role, RoleOptions, Wait
from dynallm.roles.steering import Steering


def planner_search(start: Start, options: PlannerOptions) -> Learner:
    """Starts `planner-offset` with the roles' search for a first prize, and advice that favours nothing."""
    even = Role("", RoleOptions, _favour_nothing, "actions")
    return drive(steered(planner_offset(start, options), [even], start, RoleOptions()), no_model)


def _favour_nothing(steering: Steering, options: RoleOptions) -> Playing:
    steering.prefer("nothing", np.ones(steering.visits.shape))
    yield Wait()
