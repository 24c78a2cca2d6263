"""How a role talks to a model.

A role is a generator that yields a list of questions and is sent their answers. Whoever drives it can so advance many
runs in step, and put all their questions in one batch.
"""

from collections.abc import Callable, Generator, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any, Literal, TypeVar

import jinja2
import numpy as np
from jinja2.sandbox import SandboxedEnvironment

from dynallm.lm import Answer, Question

Result = TypeVar("Result")
Asking = Generator[list[Question], list[Answer], Result]
Tampering = Literal["model", "shuffled", "random"]

# A sandbox, because users bring templates of their own.
TEMPLATES = SandboxedEnvironment(undefined=jinja2.StrictUndefined, trim_blocks=True)
TEMPLATES.filters["one_line"] = lambda text: " ".join(str(text).split())


@cache
def prompt(beside: str, name: str) -> jinja2.Template:
    """Returns the template of this name that lies beside a module's file."""
    return TEMPLATES.from_string(Path(beside).with_name(name).read_text(encoding="utf-8"))


def together(roles: Sequence[Asking[Any]]) -> Asking[list[Any]]:
    """Advances several roles in step, with one batch of questions a round, and returns their results."""
    results: list[Any] = [None] * len(roles)
    replies: dict[int, Any] = dict.fromkeys(range(len(roles)))
    while replies:
        asked: dict[int, list[Question]] = {}
        for index, reply in replies.items():
            try:
                asked[index] = roles[index].send(reply)
            except StopIteration as finished:
                results[index] = finished.value
        answers = iter((yield [question for own in asked.values() for question in own]) if asked else ())
        replies = {index: [next(answers) for _ in own] for index, own in asked.items()}
    return results


def drive(role: Asking[Result], ask: Callable[[list[Question]], list[Answer]]) -> Result:
    """Runs a role to its end."""
    try:
        questions = next(role)
        while True:
            questions = role.send(ask(questions))
    except StopIteration as finished:
        result: Result = finished.value
        return result


def tampered(role: Asking[Result], how: Tampering, random: np.random.Generator) -> Asking[Result]:
    """Shuffles the scores of each choice among its options, or replaces them with noise. For ablations."""
    changes: dict[Tampering, Callable[[tuple[float, ...]], Any]] = {
        "model": np.array,
        "shuffled": random.permutation,
        "random": lambda scores: 3 * random.standard_normal(len(scores)),
    }
    try:
        questions = next(role)
        while True:
            answers = yield questions
            questions = role.send(
                [replace(answer, scores=tuple(changes[how](answer.scores).tolist())) for answer in answers]
            )
    except StopIteration as finished:
        result: Result = finished.value
        return result
