"""How well each step of a log was predicted from those before it (Dawid 1984)."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from dynallm.compiled import Flags, Floats, Ints, kernel
from dynallm.inference.backups import Backups
from dynallm.inference.counts import Counts
from dynallm.inference.space import Space
from dynallm.learning.experience import Experience, record
from dynallm.learning.learner import Transition

# The work is fits times pairs. A log with more steps than fits is predicted in blocks that grow by a fixed factor.
MAX_WORK, MIN_FITS, MAX_FITS = 60_000, 10, 60


class Forecasts(NamedTuple):
    """For each step, the chance that was given to its next state, and the reward that was expected."""

    chance: Floats
    reward: Floats


@kernel
def _count(experience: Experience, state: Ints, action: Ints, reward: Floats, after: Ints, ended: Flags) -> None:
    for row in range(len(state)):
        record(experience, Transition(state[row], action[row], reward[row], after[row], ended[row]))


def prequential(
    space: Space, steps: Sequence[Any], predictors: Mapping[str, Callable[[Counts], Backups]]
) -> dict[str, Forecasts]:
    """Returns what each predictor made of each step, knowing only the blocks before it.

    Args:
        space: The world's variables.
        steps: A column for each field of a `Transition`, with at least one step.
        predictors: Each makes a world from some counts.
    """
    columns: list[Any] = [np.array(each, kind) for each, kind in zip(steps, (int, int, float, int, bool), strict=True)]
    state, action, _, next_state, _ = columns
    pair, fits = state * space.actions + action, min(max(MAX_WORK // space.pairs, MIN_FITS), MAX_FITS)
    ends = np.arange(1, len(pair) + 1) if len(pair) <= fits else np.unique(np.geomspace(1, len(pair), fits).round())
    experience = Experience.blank(len(space.codes), space.actions, len(pair))
    found = {name: Forecasts(*np.empty((2, len(pair)))) for name in predictors}
    for block in map(slice, [0, *map(int, ends)], map(int, ends), strict=False):
        counts = Counts.of(experience)
        for name, predictor in predictors.items():
            world = predictor(counts)
            found[name].chance[block] = world.chances(pair[block], next_state[block])
            found[name].reward[block] = world.mean(world.sources.reward)[pair[block]]
        _count(experience, *(each[block] for each in columns))
    return found
