"""Second opinions on what a quotation means.

Each way of asking a small model has its own blind spots, and the product of several is far better than any one.
"""

from collections.abc import Sequence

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
PUSHES = ("slip to a side", "push up (north)", "push down (south)", "push left (west)", "push right (east)")


def weigh_places(words: str) -> Asking[Floats]:
    """Returns a weight for each ninth of the map, row by row."""
    return _weigh(
        "places.txt", words, COMPASS, [f"{compass} ({side})" for compass, side in zip(COMPASS, SIDES, strict=True)]
    )


def weigh_pushes(words: str) -> Asking[Floats]:
    """Returns a weight for slipping sideways, and for a push up, down, left and right."""
    return _weigh("pushes.txt", words, PUSHES, PUSHES)


def _weigh(template: str, words: str, names: Sequence[str], long_names: Sequence[str]) -> Asking[Floats]:
    """Asks which name fits the words, and also how likely the words are for each name (Min et al. 2022)."""
    examples = prompt(__file__, template)
    backwards = examples.render(names=long_names, backwards=True)
    direct, joint, names_alone = yield [
        Choice(f"{examples.render(names=names, backwards=False)}{words} =", tuple(f" {name}\n" for name in names)),
        Choice(backwards, tuple(f"{name} = {words}\n" for name in long_names)),
        Choice(backwards, tuple(f"{name} =" for name in long_names)),
    ]
    return np.asarray((direct.probabilities + 1e-6) * (joint.probabilities + 1e-6) / (names_alone.probabilities + 1e-3))
