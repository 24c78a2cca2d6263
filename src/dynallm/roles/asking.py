"""How a role talks to a model.

A role is a generator that yields a list of questions and is sent their answers. Whoever drives it can so advance many
runs in step, and put all their questions in one batch.
"""

from collections.abc import Callable, Generator, Sequence
from functools import cache
from pathlib import Path
from typing import Any, Literal

import jinja2
from jinja2.sandbox import SandboxedEnvironment

from dynallm.lm import Answer, Question

type Asking[Result] = Generator[list[Question], list[Answer], Result]
Tampering = Literal["model", "shuffled", "random"]

# A sandbox, because users bring templates of their own.
TEMPLATES = SandboxedEnvironment(undefined=jinja2.StrictUndefined, trim_blocks=True)
TEMPLATES.filters["one_line"] = lambda text: " ".join(str(text).split())


@cache
def prompt(beside: str, name: str) -> jinja2.Template:
    """Returns the template of this name that lies beside a module's file."""
    return TEMPLATES.from_string(Path(beside).with_name(name).read_text(encoding="utf-8"))


def resume(role: Generator[Any, Any, Any], reply: Any) -> tuple[bool, Any]:
    """Runs a role up to its next pause. Returns whether it has ended, and its result or else what it yields."""
    try:
        return False, role.send(reply)
    except StopIteration as finished:
        return True, finished.value


def together(roles: Sequence[Asking[Any]], mapped: Callable[..., Any] = map) -> Asking[list[Any]]:
    """Advances several roles in step, with one batch of questions a round, and returns their results.

    With a pool's `map` as `mapped`, they advance at the same time between two rounds.
    """
    results: list[Any] = [None] * len(roles)
    replies: dict[int, Any] = dict.fromkeys(range(len(roles)))
    while replies:
        asked: dict[int, list[Question]] = {}
        advanced = mapped(resume, [roles[index] for index in replies], replies.values())
        for index, (ended, value) in zip(replies, advanced, strict=True):
            (results if ended else asked)[index] = value
        answers = iter((yield [question for own in asked.values() for question in own]) if asked else ())
        replies = {index: [next(answers) for _ in own] for index, own in asked.items()}
    return results


def drive[Result](role: Asking[Result], ask: Callable[[list[Question]], list[Answer]]) -> Result:
    """Runs a role to its end."""
    ended, value = resume(role, None)
    while not ended:
        ended, value = resume(role, ask(value))
    result: Result = value
    return result
