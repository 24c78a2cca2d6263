"""`lagr-seq`: a bandit learns when the model is worth asking (Karimpanal et al. 2023)."""

import numpy as np

from dynallm.roles.decision.reasoning import ReasoningOptions, adviser_for
from dynallm.roles.steering import Playing, Steering, Wait

STEP_SIZE, EPSILON = 0.1, 0.1


def lagr_seq(steering: Steering, options: ReasoningOptions) -> Playing:
    """Decides whether to ask each time the learner explores. The control always asks.

    A suggestion is tried first, and was useful if it led somewhere new without harm. Skipping is worth 0. The bandit
    has a value for each number of actions already tried in the state, since later suggestions are the poorer ones.
    """
    adviser, guided = (yield from adviser_for(steering.briefing)), steering.guided
    worth_of_asking = np.zeros(len(steering.briefing.actions))
    counts = steering.notes["queries"] = {"asked": 0, "useful": 0, "skipped": 0}
    while True:
        state = yield Wait(exploring=True)
        untried = guided.core.allowed[state] & (guided.experience.pairs["visits"][state] == 0)
        context = int(np.count_nonzero(guided.experience.pairs["visits"][state]))
        if not (options.control or worth_of_asking[context] >= 0 or steering.random.random() < EPSILON):
            counts["skipped"] += 1
            yield Wait(1)
            continue
        (chances,) = yield from adviser.policy(options.reasoning, [state])
        guided.lead[state, np.argmax(chances * untried)] = 1
        yield Wait(1)
        guided.lead[state] = 0
        seen = steering.latest
        new = not seen["same_next"] and not guided.experience.pairs["visits"][seen["next_state"]].any()
        useful = bool(new and steering.worked(seen))
        worth_of_asking[context] += STEP_SIZE * ((1 if useful else -1) - worth_of_asking[context])
        counts["asked"] += 1
        counts["useful"] += useful
