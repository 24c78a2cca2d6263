"""Potential-based shaping (Ng, Harada and Russell 1999)."""

import numpy as np

from dynallm.compiled import Flags, Floats


def potential_of(steps_left: Floats, usual_reward: float, prize: float, gamma: float) -> Floats:
    """Returns the value of walking so many ordinary steps, and then collecting the prize."""
    kept = gamma**steps_left
    return np.asarray(usual_reward * (steps_left if gamma == 1 else (1 - kept) / (1 - gamma)) + kept * prize)


def shape(q: Floats, untried: Flags, potential: Floats) -> None:
    """Starts each untried pair at its state's potential.

    Before the first step, this is the same as adding gamma phi(s') - phi(s) to every reward, with phi = 0 after an
    ending: the learner takes the same actions and makes the same updates (Wiewiora 2003). It costs nothing a step,
    and the values stay in the units of the real reward.
    """
    np.copyto(q, potential[:, None], where=untried)
