"""The model as the policy."""

from dynallm.agents.agent import Learner, Start
from dynallm.learning.temporal_difference import Q_LEARNING, QLearner, Rates
from dynallm.roles.asking import Asking
from dynallm.roles.decision.reasoning import ReasoningOptions, preferences

EPSILON = 0.1


def llm_policy(start: Start, options: ReasoningOptions) -> Asking[Learner]:
    """Takes the model's likeliest action, and learns nothing. The control finds all actions equally likely."""
    core = start.core()
    core.q[:] = yield from preferences(start.briefing, options)
    return Learner(Q_LEARNING, QLearner(core, Rates(0.0, EPSILON, start.briefing.gamma)))
