"""The model as the policy."""

import numpy as np

from dynallm.agents.agent import Learner, Start
from dynallm.learning.fixed import FOLLOWER, Follower
from dynallm.learning.temporal_difference import Rates
from dynallm.roles.asking import Asking
from dynallm.roles.decision.reasoning import ReasoningOptions, preferences

EPSILON = 0.1


def llm_policy(start: Start, options: ReasoningOptions) -> Asking[Learner]:
    """Takes the model's likeliest action that no wall has blocked. The control finds all actions equally likely."""
    core, briefing = start.core(), start.briefing
    core.q[:] = yield from preferences(briefing, options)
    rates, on_map = Rates(0.0, EPSILON, briefing.gamma), float(briefing.map_shape is not None)
    return Learner(FOLLOWER, Follower(core, rates, core.q.copy(), np.zeros(start.shape, np.int64), on_map))
