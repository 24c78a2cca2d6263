"""Sampling many simulators. Few are right, but they are wrong in different places."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from dynallm.lm import Completion
from dynallm.roles.asking import Asking
from dynallm.roles.simulators.guessing import with_guesses
from dynallm.roles.simulators.prompts import WRITING, followed_up, question
from dynallm.roles.simulators.replies import Simulator, code_in, simulator_of
from dynallm.worlds import Briefing
from dynallm.worlds.simulation import ProgramError

Reject = Callable[[str, str], None]
SEEDS_PER_DRAW = 1000


def write_simulators(
    briefing: Briefing, count: int = 6, draw: int = 0, template: Path | None = None, reject: Reject | None = None
) -> Asking[list[Simulator]]:
    """Asks for `count` programs, and returns those that run and differ.

    Args:
        briefing: The world.
        count: How many to ask for. A larger count extends a smaller one.
        draw: Which set of samples this is. Runs with the same draw ask the same questions.
        template: A user's file in place of the built-in chat.
        reject: Is told of each answer that cannot be used, and why.
    """
    seeds = range(SEEDS_PER_DRAW * draw, SEEDS_PER_DRAW * draw + count)
    asked = [question(template or WRITING, briefing, sample, seed) for sample, seed in enumerate(seeds)]
    found, again = yield from answered(asked, briefing, reject)
    mended, _ = yield from answered(again, briefing, reject)
    return distinct(found + mended)


def answered(
    asked: list[Completion], briefing: Briefing, reject: Reject | None
) -> Asking[tuple[list[Simulator], list[Completion]]]:
    """Returns the programs that run and, for each of the others, the question that sends it back with its error."""
    found, again = [], []
    for each, answer in zip(asked, (yield [*asked]) if asked else (), strict=True):
        code = ""
        try:
            code = code_in(answer.text)
            found.append(simulator_of(code := with_guesses(code, briefing), briefing))
        except ProgramError as error:
            if reject:
                reject(answer.text, str(error))
            line = "".join(code.split("\n")[error.line - 1 : error.line]).strip() if error.line else ""
            message = f"That fails{f' at `{line}`' if line else ''}: {error.cause}. Write the corrected function."
            again.append(followed_up(each, f"```python\n{code}```" if code else answer.text or "...", message))
    return found, again


def distinct(simulators: Sequence[Simulator]) -> list[Simulator]:
    """Keeps the first of any simulators that have the same paths."""
    kept: list[Simulator] = []
    for each in simulators:
        if not any(all(map(np.array_equal, each.paths, other.paths, strict=False)) for other in kept):
            kept.append(each)
    return kept
