"""`llm-reward`: the model suggests goals for the present state, and achieving one is rewarded (Du et al. 2023)."""

from typing import Literal

import numpy as np
from pydantic import Field

from dynallm.compiled import Floats
from dynallm.roles.asking import Asking
from dynallm.roles.information.features import embedded, unit_rows
from dynallm.roles.role import Playing, SituationOptions, Wait
from dynallm.roles.situations import Nearest, Situations
from dynallm.roles.steering import Steering
from dynallm.roles.transcript import Transcript
from dynallm.roles.wording import situation, spoken, world_in_words

# What any action is hoped to pay, suggested or not.
UNSUGGESTED = 0.02
# Each goal pays this much of the one that is ranked above it.
NEXT_BEST = 0.5


class GoalOptions(SituationOptions):
    """The options of `llm-reward`."""

    goals: int = Field(5, ge=1, le=100, description="The goals that are suggested for each state.")
    signal: Literal["score", "similarity"] = Field(
        "score",
        description="Ranks goals by their probability, or by the cosine of their embedding and the task's.",
    )


def llm_reward(steering: Steering, options: GoalOptions) -> Playing:
    """Asks for goals in each new state, until an episode ends well. A goal is to make one of the actions take effect.

    A goal pays once on a route, as in the paper, so the pay along the route to a state is a potential. A state that has
    not been reached has the potential of the nearest one that has.
    """
    briefing, model = steering.briefing, Situations(steering, options, lambda each: _suggested(each, options))
    pay, hope, earned = dict[int, Floats](), Nearest(steering), np.zeros(len(briefing.codes))
    state = yield Wait(0)
    while steering.is_heeded and len(pay) < options.situations:
        if state not in pay and (goals := (yield from model.about(state))) is not None:
            route, pay[state] = steering.route, goals
            achieved = {step.action: pay[step.state][step.action] for step in reversed(route) if step.state in pay}
            earned[hope.told(state, goals + UNSUGGESTED)] = sum(achieved.values())
            steering.prefer("llm-reward", hope.weights)
            steering.shape("llm-reward", -earned)
            best = np.argsort(-goals, kind="stable")[: np.count_nonzero(goals)]
            if not route:
                steering.show("Goals at the start", ", ".join(spoken(briefing.actions[each]) for each in best))
        state = yield Wait(1)


def _suggested(transcript: Transcript, options: GoalOptions) -> Asking[Floats]:
    """Returns what it pays to make each action take effect. One that the route has used is suggested last."""
    briefing = transcript.briefing
    if options.signal == "score":
        scores = yield from transcript.next_action()
    else:
        told = f"{world_in_words(briefing)['task']} {situation(briefing, transcript.state)}"
        vectors = unit_rows((yield from embedded([told, *map(spoken, briefing.actions)])))
        scores = vectors[1:] @ vectors[0] - 2 * np.isin(
            np.arange(len(briefing.actions)), [each.action for each in transcript.steps]
        )
    ranks = np.argsort(np.argsort(-scores, kind="stable"))
    return np.where(ranks < min(options.goals, (len(scores) + 1) // 2), NEXT_BEST**ranks, 0.0)
