"""`envgen`: the model sets up practice where the learner is weak (Zala et al. 2024)."""

import numpy as np
from pydantic import Field

from dynallm.compiled import Floats
from dynallm.learning.practice import practise
from dynallm.learning.temporal_difference import QLearner, Rates
from dynallm.lm import Choice
from dynallm.roles.asking import Asking, prompt
from dynallm.roles.information.captions import Captions, captions_of
from dynallm.roles.steering import Playing, RoleOptions, Steering, Wait

PRACTICE_EVERY, PRACTICE_GROWTH = 10, 0.02
EPISODE_LENGTH = 4
PRACTICE_RATE = 0.5
PLACES_LISTED = 4
# This share of the practice starts anywhere, since the weaknesses move between two cycles.
ANYWHERE = 0.5


class EnvGenOptions(RoleOptions):
    """The options of `envgen`."""

    practice: int = Field(5, ge=1, le=10_000, description="Practice episodes for each real step.")


def envgen(steering: Steering, options: EnvGenOptions) -> Playing:
    """Practises in the count model, from starts that the model picks anew each time the real steps have doubled.

    The control picks them at random.
    """
    guided, captions = steering.guided, captions_of(steering.briefing)
    learner = QLearner(guided.core, Rates(PRACTICE_RATE, 0.0, steering.briefing.gamma))
    steering.notes["practice_steps"], cycle = 0, 0
    while True:
        yield Wait(gap := max(PRACTICE_EVERY, int(PRACTICE_GROWTH * steering.steps)))
        known = np.unique(steering.outcomes["state"])
        if steering.steps >= cycle:
            cycle, chosen = 2 * steering.steps, np.zeros(len(captions.texts))
            if options.control:
                chosen[captions.of_state[steering.random.choice(known)]] = 1
            else:
                yield from _choose(steering, captions, chosen)
        weights = chosen[captions.of_state[known]]
        weights = (1 - ANYWHERE) * weights / weights.sum() + ANYWHERE / len(known)
        starts = steering.random.choice(known, min(gap * options.practice, 100 * len(known)), p=weights).astype(
            np.int64
        )
        steering.notes["practice_steps"] += practise(learner, guided.experience, starts, EPISODE_LENGTH)


def _choose(steering: Steering, captions: Captions, chosen: Floats) -> Asking[None]:
    """A place's weakness is its share of the Bellman error on the real steps."""
    outcomes, core = steering.outcomes, steering.guided.core
    after = np.where(core.allowed, core.q, -np.inf)[outcomes["next_state"]].max(axis=1)
    targets = outcomes["reward"] + steering.briefing.gamma * np.where(outcomes["terminated"], 0.0, after)
    errors = np.abs(targets - core.q[outcomes["state"], outcomes["action"]]) + 1e-12
    weakness = np.bincount(captions.of_state[outcomes["state"]], errors)
    listed = np.sort(np.argsort(-weakness, kind="stable")[: min(PLACES_LISTED, np.count_nonzero(weakness))])
    if len(listed) == 1:
        chosen[listed] = 1
        return
    places = [(captions.texts[index], 10 * round(10 * weakness[index] / weakness[listed].sum())) for index in listed]
    text = prompt(__file__, "envgen.txt").render(task=steering.briefing.description, places=places)
    (answer,) = yield [Choice(text, tuple(f" {place}\n" for place, _ in places))]
    chosen[listed] = answer.probabilities
