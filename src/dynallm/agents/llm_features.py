"""A linear learner on the model's embeddings of the states."""

import numpy as np
from pydantic import Field

from dynallm.agents.agent import Learner, Start
from dynallm.agents.classical import DynaOptions, dyna_memory
from dynallm.learning.linear import LINEAR_DYNA_Q, LinearLearner
from dynallm.roles.asking import Asking
from dynallm.roles.information.features import state_features, unit_rows
from dynallm.roles.steering import RoleOptions


class FeatureOptions(DynaOptions, RoleOptions):
    """The options of `llm-features`."""

    dimensions: int = Field(16, ge=1, le=1024, description="The principal components of the embeddings that are kept.")
    sharing: float = Field(0.1, ge=0, le=1, description="The part of an early update that goes to the shared weights.")


def llm_features(start: Start, options: FeatureOptions) -> Asking[Learner]:
    """Embeds every state's caption once. The control has as many random features."""
    states, actions = start.shape
    if options.control:
        features = unit_rows(start.random().standard_normal((states, min(states, options.dimensions))))
    else:
        features = yield from state_features(start.briefing, options.dimensions)
    arrays = np.zeros((actions, features.shape[1])), np.zeros(start.shape), np.array([options.sharing])
    return Learner(LINEAR_DYNA_Q, LinearLearner(*dyna_memory(start, options), features, *arrays))
