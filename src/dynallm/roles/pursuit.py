"""Exploring by the roles' advice, while the real rewards have nothing to say."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import dijkstra

from dynallm.compiled import Flags
from dynallm.roles.role import Playing, Wait
from dynallm.roles.skills import Prospects
from dynallm.roles.steering import Steering

# The learner takes over whenever so many steps for each action have brought no new value.
PATIENCE = 3
# No way takes a step that is less likely to work, and a state's steps left count at most so far beyond what is known.
MIN_CHANCE, MAX_AHEAD = 0.05, 1.0
# A state that is more steps from the start counts as no further on.
MAX_DEPTH = 20


def pursuit(steering: Steering) -> Playing:
    """Heads for the try that promises most for each step that it takes, while no step pays more than an ordinary one.

    A try's promise is its weight in the advice, times the chance that it works and brings something new.
    """
    state, met, idle = (yield Wait(0)), set[tuple[int, int]](), 0
    while steering.is_heeded:
        here = set(enumerate(steering.briefing.codes[state].tolist()))
        met, idle = met | here, idle + 1 if here <= met else 0
        patient = idle < PATIENCE * len(steering.briefing.actions)
        if patient and steering.is_advised and not steering.is_led and not steering.rewarded:
            steering.suggest(_first_step(steering, state))
        state = yield Wait(1)


def _first_step(steering: Steering, state: int) -> int:
    """Returns -1 if nothing in reach has any promise."""
    (steps_left, preference), ahead = steering.advice, steering.prospects(state)
    prize = steering.allowed * ahead.promise * (1.0 if preference is None else preference)
    if steps_left is not None:
        best = steps_left[np.append(steering.outcomes["next_state"], state)].min()
        prize *= np.exp((best - steps_left).clip(-30, MAX_AHEAD))[:, None]
    usable = steering.allowed & (ahead.following >= 0) & (ahead.chance >= MIN_CHANCE)
    ways, limit = _ways(ahead, usable), steering.steps_remaining - 0.5
    steps, previous = dijkstra(ways, indices=state, return_predecessors=True, limit=limit)
    if not steering.asks_in_new_states:  # Without a word from the model on each state, the further on the better.
        depth = dijkstra(ways, indices=steering.first_state(state))
        prize *= (1 + np.nan_to_num(depth, posinf=0).clip(max=MAX_DEPTH)[:, None]) ** 2
    rate = prize / (1 + steps[:, None])
    if not rate.max() > 0:
        return -1
    target, action = divmod(int(steering.random.choice(np.flatnonzero(rate >= rate.max() * (1 - 1e-9)))), len(rate.T))
    while target != state:
        target, after = int(previous[target]), target
        action = int(((usable[target] & (ahead.following[target] == after)) * ahead.chance[target]).argmax())
    return action


def _ways(ahead: Prospects, usable: Flags) -> sparse.csr_array:
    """A step that may fail counts as the square of the tries that it needs, since trying again seldom helps."""
    states, chance = len(usable), ahead.chance[usable]
    order = np.argsort(-chance, kind="stable")
    links, first = np.unique((np.nonzero(usable)[0] * states + ahead.following[usable])[order], return_index=True)
    return sparse.csr_array((chance[order[first]] ** -2.0, np.divmod(links, states)), (states, states))
