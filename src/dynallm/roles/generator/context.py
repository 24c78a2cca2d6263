"""Predicting where an untried move leads, from the cells that the agent has found in line with it."""

from itertools import takewhile

import numpy as np

from dynallm.compiled import Flags, Floats
from dynallm.learning.planning.beliefs import CELL_KINDS, FLOOR, UNKNOWN
from dynallm.lm import Choice, Question
from dynallm.roles.asking import Asking, prompt

LEAST_PROBABILITY = 0.01


def predict_lines(description: str, wanted: Flags, context: Floats) -> Asking[None]:
    """Fills in the wanted rows of `Beliefs.context`.

    A question names kinds of cell and no coordinates, so it serves every place and seed where the same run of cells
    is found, and a larger map costs no more tokens.
    """
    lines = np.flatnonzero(wanted)
    answers = yield [_question(description, line) for line in lines.tolist()]
    context[lines, FLOOR:] = [np.maximum(answer.probabilities, LEAST_PROBABILITY) for answer in answers]
    wanted[:] = False


def _question(description: str, line: int) -> Question:
    nearest_first = takewhile(lambda kind: kind != UNKNOWN, np.unravel_index(line, (len(CELL_KINDS),) * 3))
    cells = [CELL_KINDS[kind] for kind in nearest_first][::-1]
    text = prompt(__file__, "context.txt").render(description=description, cells=cells)
    return Choice(text, tuple(f" {kind}" for kind in CELL_KINDS[FLOOR:]))
