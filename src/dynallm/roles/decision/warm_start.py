"""`warm-start`: the model plays the first episodes (Duong et al. 2025)."""

import numpy as np
from pydantic import Field

from dynallm.roles.decision.reasoning import ReasoningOptions, preferences
from dynallm.roles.steering import Playing, Steering, Wait

FLOOR = 0.1
# The model has no memory, so an action's weight is cut each time it is taken, or it would walk into one wall for good.
REPEATING, FAILING = 0.3, 0.01


class WarmStartOptions(ReasoningOptions):
    """The options of `warm-start`."""

    episodes: int = Field(10, ge=1, le=1_000_000, description="The episodes that the model plays. They are real steps.")


def warm_start(steering: Steering, options: WarmStartOptions) -> Playing:
    """Draws actions from the model's probabilities, and then hands over. The control plays at random."""
    chances = yield from preferences(steering.briefing, options)
    guided = steering.guided
    guided.lead[:] = weights = (1 - FLOOR) * chances + FLOOR / chances.shape[1]
    while guided.now["episodes"][0] < options.episodes:
        yield Wait(1)
        seen = steering.latest
        row = weights[seen["state"]]
        row[seen["action"]] *= REPEATING if steering.worked(seen) else FAILING
        row[:] = guided.lead[seen["state"]] = np.maximum(row / row.sum(), 1e-9)
    guided.lead[:] = 0
