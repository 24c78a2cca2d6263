"""Gauss-Seidel value iteration, outwards from where the value comes from."""

import numpy as np

from dynallm.compiled import Flags, Floats, Ints, kernel
from dynallm.errors import UserError
from dynallm.mdp.choices import Choices
from dynallm.mdp.graph import Predecessors, routes_to

MAX_SWEEPS = 100_000
# Values flow outwards, so a band of states settles with little help from those beyond it. Sweeping one band until it
# is quiet keeps it in the processor's cache, and spares the far states from chasing values that still move.
BAND_DEPTH = 24


class NotConvergedError(UserError):
    """An iterative method ran out of iterations."""

    def __init__(self, method: str) -> None:
        super().__init__(f"{method} converges too slowly on this problem. Use the method 'policy-iteration'.")


class Sweeper:
    """Sweeps a problem's states in order of their distance from an ending or, failing that, from the best reward."""

    def __init__(
        self, choices: Choices, gamma: float, predecessors: Predecessors, max_sweeps: int = MAX_SWEEPS
    ) -> None:
        usable = choices.usable()
        sources = usable & (choices.ending > 0)
        routes = routes_to(sources if sources.any() else choices.reward == choices.reward.max(), usable, predecessors)
        self._distance = np.where(routes.distance < 0, routes.distance.max() + 1, routes.distance)
        # Within a band, states keep their breadth-first order.
        self._order = np.concatenate([routes.order, np.flatnonzero(routes.distance < 0)], dtype=np.int32)
        self._bands = np.searchsorted(self._distance[self._order], np.arange(self._distance.max() + 2))
        self._choices, self._gamma, self._predecessors = choices, gamma, predecessors
        self._backups_left = max_sweeps * max(choices.states, 100)

    def first_guess(self) -> Floats:
        """Returns values that err on the low side, from where the sweeps converge soonest."""
        choices, gamma = self._choices, self._gamma
        owns = np.diff(choices.first) > 0
        best = np.maximum.reduceat(choices.reward, choices.first[:-1][owns])
        cost = min(0.0, float(np.median(best[best > -np.inf])))
        steps = 2.0 * np.arange(1, len(self._bands))
        guess: Floats = (cost * (steps if gamma == 1 else (1 - gamma**steps) / (1 - gamma)))[self._distance]
        return guess

    def settle(self, values: Floats, threshold: float) -> None:
        """Updates the values in place until no backup would move one by more than the threshold."""
        stale = np.ones(len(values), bool)
        while stale.any():
            for depth in range(0, len(self._bands) - 1, BAND_DEPTH // 2):
                band = self._order[self._bands[depth] : self._bands[min(depth + BAND_DEPTH, len(self._bands) - 1)]]
                self._backups_left -= _sweep(
                    self._choices, self._gamma, self._predecessors, band, threshold, stale, values
                )
            if self._backups_left < 0:
                raise NotConvergedError("Value iteration")


@kernel
def _sweep(
    choices: Choices,
    gamma: float,
    predecessors: Predecessors,
    band: Ints,
    threshold: float,
    stale: Flags,
    values: Floats,
) -> int:
    backups = 0
    for _ in range(BAND_DEPTH):
        before = backups
        for state in band:
            if not stale[state]:
                continue
            backups += 1
            top = -np.inf
            for choice in range(np.uint32(choices.first[state]), np.uint32(choices.first[state + 1])):
                away = stay = 0.0
                for k in range(
                    np.uint32(choices.first_successor[choice]), np.uint32(choices.first_successor[choice + 1])
                ):
                    if choices.successor[k] == state:
                        stay += choices.probability[k]
                    else:
                        away += choices.probability[k] * values[np.uint32(choices.successor[k])]
                value = choices.reward[choice] + gamma * away
                # A self-loop is solved for at once, where iterating would only approach it.
                top = max(top, value / max(1 - gamma * stay, 1e-300) if stay else value)
            top = top if top > -np.inf else 0.0
            if abs(top - values[state]) > threshold:
                values[state] = top
                for k in range(np.uint32(predecessors.first[state]), np.uint32(predecessors.first[state + 1])):
                    stale[np.uint32(predecessors.owner[np.uint32(predecessors.choice[k])])] = True
            stale[state] = False
        if backups == before:
            break
    return backups
