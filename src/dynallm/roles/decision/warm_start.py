"""`warm-start`: the model plays the first episodes (Duong et al. 2025)."""

from pydantic import Field

from dynallm.roles.decision.reasoning import ReasoningOptions, preferences
from dynallm.roles.steering import Playing, Steering, Wait

FLOOR = 0.2


class WarmStartOptions(ReasoningOptions):
    """The options of `warm-start`."""

    episodes: int = Field(10, ge=1, le=1_000_000, description="The episodes that the model plays. They are real steps.")


def warm_start(steering: Steering, options: WarmStartOptions) -> Playing:
    """Draws actions from the model's probabilities, and then hands over. The control plays at random."""
    chances = yield from preferences(steering.briefing, options)
    steering.guided.lead[:] = (1 - FLOOR) * chances + FLOOR / chances.shape[1]
    yield Wait(episodes=options.episodes)
    steering.guided.lead[:] = 0
