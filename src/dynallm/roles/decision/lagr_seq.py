"""`lagr-seq`: the model completes a partial solution, and a bandit learns when to ask (Karimpanal et al. 2023)."""

from collections import defaultdict
from collections.abc import Generator
from typing import Any

import numpy as np

from dynallm.roles.asking import Asking
from dynallm.roles.role import Playing, SituationOptions, Wait
from dynallm.roles.situations import Nearest, Situations
from dynallm.roles.steering import Steering
from dynallm.roles.transcript import Planned, Transcript, favoured

STEP_SIZE, EPSILON, MAX_STEPS = 0.5, 0.02, 3
# The bandit has a value for each length of the partial solution, in bands this wide.
BAND = 3
# A later step of a completion is not played if the real steps give it less promise than this.
MIN_PROMISE = 0.02


def lagr_seq(steering: Steering, options: SituationOptions) -> Playing:
    """At each new state, decides whether to have the route so far completed, and then plays the completion.

    Asking earns 1 if the completion ends the episode well or leads to a new state, and -1 if not. Not asking earns 0.
    Where a completion breaks off, the model's other choices at that point steer the exploring.
    """

    def ask(transcript: Transcript) -> Asking[list[Planned]]:
        promise = steering.prospects(transcript.state).promise[transcript.state]
        return transcript.plan(MAX_STEPS, steering.known_steps, promise)

    model, said, state = Situations(steering, options, ask), Nearest(steering), (yield Wait(0))
    worth = defaultdict[int, float](float)
    counts = steering.notes["queries"] = {"asked": 0, "useful": 0, "skipped": 0}
    while steering.is_heeded and counts["asked"] < options.situations:
        band = len(steering.route) // BAND
        if steering.visits[state].any():
            state = yield Wait(1)
        elif worth[band] >= 0 or steering.random.random() < EPSILON:
            state, useful = yield from _played(steering, said, state, (yield from model.about(state)) or [])
            worth[band] += STEP_SIZE * ((1 if useful else -1) - worth[band])
            counts["asked"] += 1
            counts["useful"] += useful
        else:
            counts["skipped"] += 1
            steering.asks_in_new_states = False
            state = yield Wait(1)
    steering.asks_in_new_states = False


def _played(
    steering: Steering, said: Nearest, state: int, rest: list[Planned]
) -> Generator[Wait, Any, tuple[int, bool]]:
    """Plays a completion up to a step that fails. Returns the state after that, and whether it reached a new one."""
    episode, useful = steering.episodes, False
    for place in range(len(rest)):
        said.told(state, favoured(rest, np.arange(len(rest))[:, None] >= place)[0])
        steering.prefer("lagr-seq", said.weights)
        if place == 0 or steering.prospects(state).promise[state, rest[place].action] > MIN_PROMISE:
            steering.suggest(rest[place].action)
        state = yield Wait(1)
        new = steering.episodes == episode and not steering.visits[state].any()
        useful |= new or steering.succeeded
        if not new or steering.latest["action"] != rest[place].action:
            break
    return state, useful
