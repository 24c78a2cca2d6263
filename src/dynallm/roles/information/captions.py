"""States in words."""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from dynallm.compiled import Ints
from dynallm.worlds import Briefing

BANDS = 5
MOST_CAPTIONS = 2000


class Captions(NamedTuple):
    """The distinct captions, and the index of each state's."""

    texts: list[str]
    of_state: Ints


@lru_cache(maxsize=4)
def captions_of(briefing: Briefing, exact: bool = False) -> Captions:
    """A state's caption is its label or, on a map, its place and its other features.

    Unless `exact`, a place is one of five rows and five columns laid over the map, so that a larger map raises no
    more questions, and one world's answers serve another.
    """
    if briefing.map_shape is None or briefing.features is None:
        return Captions([" ".join(label.split()) for label in briefing.states], np.arange(len(briefing.states)))
    numbers = briefing.features.astype(np.int64)
    if not exact:
        numbers[:, :2] = 1 + np.rint(numbers[:, :2] * (BANDS - 1) / np.maximum(np.array(briefing.map_shape) - 1, 1))
    distinct, of_state = np.unique(numbers, axis=0, return_inverse=True)
    named = (enumerate(zip(briefing.feature_names, row, strict=True)) for row in distinct.tolist())
    texts = [", ".join(f"{name} {value}" for index, (name, value) in row if index < 2 or value) for row in named]
    return Captions(texts, of_state)


def lacks_few_captions(briefing: Briefing, options: Any, exact: bool = False) -> str | None:
    """For those that ask about every caption."""
    count = len(captions_of(briefing, exact).texts)
    return f"at most {MOST_CAPTIONS:,} states to ask about, and there are {count:,}" if count > MOST_CAPTIONS else None
