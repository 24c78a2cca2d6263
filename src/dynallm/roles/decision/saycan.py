"""`saycan`: explore what the model says is useful and experience says can be done (Ahn et al. 2022)."""

import numpy as np
from pydantic import Field

from dynallm.roles.decision.reasoning import ReasoningOptions, preferences
from dynallm.roles.information.captions import captions_of
from dynallm.roles.steering import Playing, Steering, Wait

RENEWAL = 0.2


class SayCanOptions(ReasoningOptions):
    """The options of `saycan`."""

    floor: float = Field(0.001, gt=0, le=1, description="The share of exploration that ignores the model.")


def saycan(steering: Steering, options: SayCanOptions) -> Playing:
    """Weighs each untried action by say times can. In the control, the model says the same of every action."""
    say, captions = (yield from preferences(steering.briefing, options)), captions_of(steering.briefing)
    while True:
        outcomes = steering.outcomes
        tries, works = np.zeros((2, len(captions.texts), say.shape[1]))
        pairs = captions.of_state[outcomes["state"]], outcomes["action"]
        np.add.at(tries, pairs, 1)
        np.add.at(works, pairs, steering.worked(outcomes))
        anywhere = (works.sum(axis=0) + 1) / (tries.sum(axis=0) + 1)
        weights = say * ((works + anywhere) / (tries + 1))[captions.of_state]
        steering.guided.explore[:] = (1 - options.floor) * weights / weights.sum(axis=1, keepdims=True)
        steering.guided.explore[:] += options.floor / say.shape[1]
        yield Wait(1 + int(RENEWAL * steering.steps))
