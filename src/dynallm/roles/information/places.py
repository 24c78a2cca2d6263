"""Second opinions on which ninth of the map some words name.

Each way of asking a small model has its own blind spots, and the product of several is far better than any one.
"""

import numpy as np

from dynallm.compiled import Floats
from dynallm.lm import Choice
from dynallm.roles.asking import Asking, prompt

COMPASS = ("north-west", "north", "north-east", "west", "centre", "east", "south-west", "south", "south-east")
SIDES = (
    *("top left corner", "top edge", "top right corner"),
    *("left edge", "centre", "right edge"),
    *("bottom left corner", "bottom edge", "bottom right corner"),
)
BOTH = tuple(f"{compass} ({side})" for compass, side in zip(COMPASS, SIDES, strict=True))


def weigh_places(words: str) -> Asking[Floats]:
    """Returns a weight for each ninth, row by row.

    It asks for the compass point, and also the other way round: how likely the words are as a name for each ninth
    (a noisy channel, as in Min et al. 2022).
    """
    examples = prompt(__file__, "places.txt")
    backwards = examples.render(names=BOTH, backwards=True)
    compass, joint, names_alone = yield [
        Choice(f"{examples.render(names=COMPASS, backwards=False)}{words} =", tuple(f" {name}\n" for name in COMPASS)),
        Choice(backwards, tuple(f"{name} = {words}\n" for name in BOTH)),
        Choice(backwards, tuple(f"{name} =" for name in BOTH)),
    ]
    return np.asarray(
        (compass.probabilities + 1e-6) * (joint.probabilities + 1e-6) / (names_alone.probabilities + 1e-3)
    )
