"""`saycan`: do what the model says is useful and experience says can be done (Ahn et al. 2022)."""

from pydantic import Field

from dynallm.roles.decision.acting import adviser
from dynallm.roles.decision.reasoning import ReasoningOptions
from dynallm.roles.role import Playing, Wait
from dynallm.roles.situations import Nearest
from dynallm.roles.steering import Steering


class SayCanOptions(ReasoningOptions):
    """The options of `saycan`."""

    floor: float = Field(0.1, gt=0, le=1, description="The share of the model's probability that is spread evenly.")


def saycan(steering: Steering, options: SayCanOptions) -> Playing:
    """Weighs each action by say times can, in each state that it reaches, until an episode ends well."""
    model, said, state = adviser(steering, options), Nearest(steering), (yield Wait(0))
    while steering.is_heeded:
        if (say := (yield from model.about(state))) is not None:
            said.told(state, (1 - options.floor) * say * len(say) + options.floor)
        # While `pursuit` leads, it multiplies all advice by the chance that an action works.
        can = steering.prospects(state).chance if steering.rewarded else 1.0
        steering.prefer("saycan", said.weights * can)
        state = yield Wait(1)
