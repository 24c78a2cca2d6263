"""The model's verdict on each action: whether the task needs it, has no use for it, or forbids it."""

from typing import NamedTuple

import numpy as np

from dynallm.compiled import Floats
from dynallm.lm import Choice
from dynallm.roles.asking import Asking
from dynallm.roles.wording import situation, spoken, text_of
from dynallm.worlds import Briefing

DOUBT = 0.01


class Verdicts(NamedTuple):
    """The probability of each verdict, for each action."""

    needed: Floats
    useless: Floats
    forbidden: Floats

    @property
    def weights(self) -> Floats:
        """A factor for exploring each action, which rules none out."""
        return self.needed**2 + DOUBT


def verdicts(briefing: Briefing, start: int) -> Asking[Verdicts]:
    """Asks one closed question for each action."""
    options, first = tuple(f" {each}" for each in Verdicts._fields), situation(briefing, start)
    answers = yield [
        Choice(text_of(__file__, "verdicts.txt", briefing, start=first, action=spoken(each)), options)
        for each in briefing.actions
    ]
    return Verdicts(*np.array([each.probabilities for each in answers]).T)
