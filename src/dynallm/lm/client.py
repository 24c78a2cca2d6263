"""Asking a model: each question once, within a budget, with a bill."""

import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, fields

from dynallm.errors import Stopped
from dynallm.lm.cache import AnswerCache, key_of
from dynallm.lm.protocol import (
    Answer,
    Choice,
    Completion,
    Embedding,
    LanguageModel,
    Question,
    RemoteModel,
    answer_batch,
)

QUESTIONS_PER_SAVE = 64


@dataclass
class Usage:
    """The bill.

    Attributes:
        calls: The questions that reached the model.
        prompt_tokens: The tokens in their prompts, as a server would bill them, shared prefixes included.
        generated_tokens: The tokens that the model wrote.
        cache_hits: The questions that had been answered before.
        invalid: The answers that could not be used.
        skipped: The planning updates given up after too many invalid answers.
        seconds: The time spent waiting for the model.
        scoring: The ways in which the options of a choice were scored.
        tokens_used: The tokens of the distinct questions, cached or not, counted anew for each batch of seeds.
    """

    calls: int = 0
    prompt_tokens: int = 0
    generated_tokens: int = 0
    cache_hits: int = 0
    invalid: int = 0
    skipped: int = 0
    seconds: float = 0.0
    scoring: list[str] = field(default_factory=list)
    tokens_used: int = 0

    def __add__(self, other: "Usage") -> "Usage":
        total = Usage(*(getattr(self, each.name) + getattr(other, each.name) for each in fields(self)))
        total.scoring = sorted(set(total.scoring))
        return total


@dataclass
class Budget:
    """The most that one command may spend. It is checked before each batch, from an estimate of the batch's tokens."""

    max_calls: int | None = None
    max_tokens: int | None = None
    calls: int = 0
    tokens: int = 0

    def affordable(self, questions: Sequence[Question], cost: Callable[[Question], int]) -> int:
        """Returns how many of the first questions fit, and raises `Stopped` if none does."""
        tokens = self.tokens
        for count, question in enumerate(questions):
            tokens += 0 if self.max_tokens is None else cost(question)
            for spent, most, flag in (
                (self.calls + count + 1, self.max_calls, "calls"),
                (tokens, self.max_tokens, "tokens"),
            ):
                if most is not None and spent > most:
                    if count:
                        return count
                    raise Stopped(f"The budget of {most:,} {flag} is spent (--max-{flag})")
        return len(questions)


class Client:
    """Answers questions from memory, then from the caches, and only then from the model.

    Args:
        model: The back end.
        caches: Where to look, in order. Every answer that is used is written to all of them.
        budget: What may be spent.
    """

    def __init__(self, model: LanguageModel, caches: Sequence[AnswerCache] = (), budget: Budget | None = None) -> None:
        self.model, self.caches, self.budget = model, caches, budget or Budget()
        self._known: dict[Question, Answer] = {}
        self._remote = model if isinstance(model, RemoteModel) else None

    def ask(self, questions: Sequence[Question], usage: Usage | None = None) -> list[Answer]:
        """Returns an answer for each question, and adds the cost to `usage`."""
        usage, identity = usage or Usage(), self.model.identity
        keys = {each: key_of(identity, each) for each in dict.fromkeys(questions) if each not in self._known}
        unanswered = self._recall({key: question for question, key in keys.items()}) if keys else []
        usage.cache_hits += len(questions) - len(unanswered)
        for kind in (Choice, Completion, Embedding):
            waiting = deque(
                sorted((each for each in unanswered if isinstance(each, kind)), key=lambda each: each.prompt)
            )
            while waiting:
                batch = [waiting.popleft() for _ in range(min(len(waiting), QUESTIONS_PER_SAVE))]
                count = self.budget.affordable(batch, self._cost)
                waiting.extendleft(reversed(batch[count:]))
                self._buy({keys[question]: question for question in batch[:count]}, usage)
        answers = [self._known[question] for question in questions]
        usage.invalid += sum(not answer.valid for answer in answers)
        usage.scoring = sorted({*usage.scoring, *(answer.method for answer in answers if answer.method)})
        return answers

    def _recall(self, questions: dict[bytes, Question]) -> list[Question]:
        """Takes what the caches hold, copies it to the earlier ones, and returns the rest."""
        for depth, cache in enumerate(self.caches):
            found = [(key, question, answer) for key, question in questions.items() if (answer := cache.get(key))]
            for earlier in self.caches[:depth] if found else ():
                earlier.put(self.model.identity, found)
            for key, question, answer in found:
                self._known[question] = answer
                del questions[key]
        return list(questions.values())

    def _cost(self, question: Question) -> int:
        return self._remote.most_tokens(question) if self._remote else question.most_tokens

    def _buy(self, questions: dict[bytes, Question], usage: Usage) -> None:
        started, keys = time.perf_counter(), list(questions)
        try:
            for arrived in self._arrivals(list(questions.values())):
                bought = [(keys[index], questions[keys[index]], answer) for index, answer in arrived]
                for _, question, answer in bought:
                    self._known[question] = answer
                    self.budget.calls += 1
                    self.budget.tokens += answer.prompt_tokens + answer.generated_tokens
                    usage.calls += 1
                    usage.prompt_tokens += answer.prompt_tokens
                    usage.generated_tokens += answer.generated_tokens
                # Each cache is written even if another's disk is full, so that nothing paid for is lost.
                with ExitStack() as writes:
                    for cache in self.caches:
                        writes.callback(cache.put, self.model.identity, bought)
        finally:
            usage.seconds += time.perf_counter() - started

    def _arrivals(self, questions: list[Question]) -> Iterator[list[tuple[int, Answer]]]:
        if self._remote:
            yield from ([arrived] for arrived in self._remote.as_answered(questions))
        else:
            yield list(zip(range(len(questions)), answer_batch(self.model, questions), strict=True))
