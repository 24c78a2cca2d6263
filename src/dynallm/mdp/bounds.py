"""Error bounds for discounted problems."""

import numpy as np

from dynallm.compiled import Floats
from dynallm.mdp.choices import Choices


class Rounding:
    """Bounds the floating-point error of one backup."""

    def __init__(self, choices: Choices) -> None:
        self._unit = np.finfo(float).eps * (int(np.diff(choices.first_successor).max()) + 3)
        self._reward = float(max(choices.reward.max(initial=0), -choices.reward.min(initial=0, where=choices.usable())))

    def __call__(self, values: Floats) -> float:
        return float(self._unit * (max(values.max(), -values.min()) + self._reward))


class Bracket:
    """Brackets the optimal values after one backup (MacQueen 1966; Porteus 1971 for rows that may end)."""

    def __init__(self, choices: Choices, gamma: float) -> None:
        usable = choices.usable()
        self._terminal = (
            np.bincount(choices.owners()[usable], minlength=choices.states) == 0 if not usable.all() else None
        )
        ending = choices.ending if self._terminal is None else choices.ending[usable]
        self._tails = [going / (1 - going) for going in (gamma * (1 - ending.max()), gamma * (1 - ending.min()))]
        self._rounding, self._gamma = Rounding(choices), gamma

    def __call__(self, values: Floats, improved: Floats) -> tuple[Floats, float, float]:
        """Returns the middle of the bracket, its half-width, and the part of that which is due to rounding."""
        change = improved - values
        low = min(change.min() * tail for tail in self._tails)
        high = max(change.max() * tail for tail in self._tails)
        middle = improved + (low + high) / 2
        if self._terminal is not None:
            middle[self._terminal] = 0.0
        floor = (self._rounding(values) + self._rounding(middle)) / (1 - self._gamma)
        return middle, float(high - low) / 2 + floor, floor
