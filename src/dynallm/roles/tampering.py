"""Spoilt answers, for ablations."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from dynallm.lm import Answer
from dynallm.roles.asking import Asking, Tampering, resume
from dynallm.roles.wording import spoken
from dynallm.worlds import Briefing


def tampered[Result](
    role: Asking[Result], how: Tampering, random: np.random.Generator, briefing: Briefing | None = None
) -> Asking[Result]:
    """Shuffles the scores of each answer, or replaces them with noise.

    Given a briefing, it also swaps the digits, the actions and each variable's labels in what the model writes: by one
    permutation an answer if they are `shuffled`, and by a new draw at every mention if `random`.
    """

    def spoilt(answer: Answer) -> Answer:
        noise = 3 * random.standard_normal(len(answer.scores)) if how == "random" else random.permutation(answer.scores)
        text = _swapped(answer.text, briefing, how, random) if briefing and answer.text else answer.text
        return replace(answer, scores=tuple(noise.tolist()), text=text)

    ended, value = resume(role, None)
    while not ended:
        answers = yield value
        ended, value = resume(role, answers if how == "model" else list(map(spoilt, answers)))
    result: Result = value
    return result


def _swapped(text: str, briefing: Briefing, how: Tampering, random: np.random.Generator) -> str:
    labels = [each.values for each in briefing.variables if not each.is_range]
    kinds: list[Sequence[object]] = [briefing.actions, *labels]
    kinds += [range(10)] * (len(labels) < len(briefing.variables))
    swaps: dict[str, list[str]] = {}
    for names in kinds:
        order = random.permutation(len(names)).tolist()
        for form in (spoken, str):
            written = [form(name) for name in names]
            swaps |= {
                name: written if how == "random" else [written[to]] for name, to in zip(written, order, strict=True)
            }
    mentioned = sorted((name for name in swaps if name and name in text), key=len, reverse=True)
    pattern = rf"(?<!\w)(?:{'|'.join(map(re.escape, mentioned)) or '(?!)'})(?!\w)"
    return re.sub(pattern, lambda found: swaps[found[0]][random.integers(len(swaps[found[0]]))], text)
