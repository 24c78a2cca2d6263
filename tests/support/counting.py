"""Counts from a list of steps, and what a posterior makes of them."""

from dynallm.compiled import kernel
from dynallm.inference.counts import Counts
from dynallm.learning.experience import Experience, record
from dynallm.learning.learner import Transition

count_step = kernel(record)


def counted(steps, briefing):
    experience = Experience.blank(len(briefing.states), len(briefing.actions), len(steps))
    for state, action, reward, following, *ended in steps:
        count_step(
            experience, Transition(int(state), int(action), float(reward), int(following), bool(ended and ended[0]))
        )
    return Counts.of(experience)


def forecast(found, state, action):
    model, pair = found.prediction.model, state * found.hypotheses.space.actions + action
    own = slice(*model.first[pair : pair + 2])
    return dict(zip(model.next_state[own], model.probability[own], strict=True)), model.by_pair(model.reward)[pair]
