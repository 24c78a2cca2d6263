"""Asking a model: each question once, within a budget, with a bill."""

import time
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, fields

from dynallm.errors import UserError
from dynallm.lm.budget import Bill, Budget
from dynallm.lm.cache import AnswerCache, key_of
from dynallm.lm.protocol import Answer, Choice, Completion, Embedding, LanguageModel, Question, answer_batch
from dynallm.lm.remote import RemoteModel

__all__ = ["Budget", "Client", "Usage"]

QUESTIONS_PER_SAVE = 64


@dataclass
class Usage:
    """The bill.

    Attributes:
        calls: The questions that reached the model.
        prompt_tokens: The tokens in their prompts, as a server would bill them, shared prefixes included. On a server,
            those of every request.
        generated_tokens: The tokens that the model wrote, thinking included.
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

    def __add__(self, other: Usage) -> Usage:
        total = Usage(*(getattr(self, each.name) + getattr(other, each.name) for each in fields(self)))
        total.scoring = sorted(set(total.scoring))
        return total


class Client:
    """Answers questions from memory, then from the caches, and only then from the model.

    A server decides how choices are scored, and may change. The method on file is assumed until the server has to be
    asked, so that a filled cache calls nothing, and a client never returns scores by two methods.

    Args:
        model: The back end.
        caches: Where to look, in order. Every answer that is used is written to all of them.
        budget: What may be spent.
        record: The one of `caches` that belongs to a results folder, whose scoring method may not change.
    """

    def __init__(
        self,
        model: LanguageModel,
        caches: Sequence[AnswerCache] = (),
        budget: Budget | None = None,
        record: AnswerCache | None = None,
    ) -> None:
        self.model, self.caches, self.budget = model, caches, budget or Budget()
        self._known: dict[Question, Answer] = {}
        self._remote = model if isinstance(model, RemoteModel) else None
        self._record = record
        on_file = {cache: cache.scoring(model.identity, infer=bool(self._remote)) for cache in caches}
        self._scoring = next(filter(None, on_file.values()), None)
        self._committed = bool(record and on_file[record])
        self._confirmed = False

    def ask(self, questions: Sequence[Question], usage: Usage | None = None) -> list[Answer]:
        """Returns an answer for each question, and adds the cost to `usage`."""
        usage = usage or Usage()
        new = [each for each in dict.fromkeys(questions) if each not in self._known]
        found, unanswered = self._look_up(new)
        if self._remote and not self._confirmed and any(isinstance(each, Choice) for each in unanswered):
            self._confirm_scoring(self._remote, usage)
            found, unanswered = self._look_up(new)
        for depth, answered in enumerate(found):
            self._keep(answered, self.caches[:depth], later=True)
        usage.cache_hits += len(questions) - len(unanswered)
        for kind in (Choice, Completion, Embedding):
            waiting = deque(
                sorted((each for each in unanswered if isinstance(each, kind)), key=lambda each: each.prompt)
            )
            while waiting:
                batch = [waiting.popleft() for _ in range(min(len(waiting), QUESTIONS_PER_SAVE))]
                with self._billing(usage):
                    count = self._affordable(batch)
                    waiting.extendleft(reversed(batch[count:]))
                    self._buy(batch[:count], usage)
        answers = [self._known[question] for question in questions]
        usage.invalid += sum(not answer.valid for answer in answers)
        usage.scoring = sorted({*usage.scoring, *(answer.method for answer in answers if answer.method)})
        return answers

    def flush(self) -> None:
        """Writes the answers that were copied from one cache to another, which is otherwise left until it closes."""
        for cache in self.caches:
            cache.flush()

    def _look_up(self, questions: list[Question]) -> tuple[list[dict[Question, Answer]], list[Question]]:
        """Returns the answers that each cache is the first to hold, and the questions that none holds."""
        found = []
        for cache in self.caches:
            found.append({question: answer for question in questions if (answer := self._stored(cache, question))})
            questions = [question for question in questions if question not in found[-1]]
        return found, questions

    def _stored(self, cache: AnswerCache, question: Question) -> Answer | None:
        answer = cache.get(key_of(self.model.identity, question, self._scoring))
        if answer or not (self._scoring and isinstance(question, Choice)):
            return answer
        # Release 0.2.0 left the method out of the key. A replay takes whatever its folder used.
        answer = cache.get(key_of(self.model.identity, question))
        return answer if answer and (answer.method == self._scoring or not self._remote) else None

    def _confirm_scoring(self, remote: RemoteModel, usage: Usage) -> None:
        self.budget.within_calls(1)
        with self._billing(usage):
            method = remote.scoring_method()
        for cache in self.caches:
            if cache is not self._record:
                cache.note_scoring(remote.identity, method)
        if self._committed and method != self._scoring:
            raise UserError(
                f"These results were scored by the method {self._scoring!r}, but {remote.identity['name']} is now "
                f"scored by {method!r}, and the two may not be mixed. Choose another --out."
            )
        self._scoring, self._confirmed = method, True

    def _keep(self, answered: dict[Question, Answer], caches: Sequence[AnswerCache], later: bool = False) -> None:
        identity, scoring = self.model.identity, self._scoring
        self._known |= answered
        if scoring and not self._committed and any(isinstance(question, Choice) for question in answered):
            if self._record:
                self._record.note_scoring(identity, scoring)
            self._committed = True
        if answered and caches:
            entries = [(key_of(identity, each, scoring), each, answer) for each, answer in answered.items()]
            # Each cache is written even if another's disk is full, so that nothing paid for is lost.
            with ExitStack() as writes:
                for cache in caches:
                    writes.callback(cache.put, identity, entries, later)

    @contextmanager
    def _billing(self, usage: Usage) -> Iterator[None]:
        started, bill = time.perf_counter(), Bill()
        if self._remote:
            self._remote.charge(self.budget, bill)
        try:
            yield
        finally:
            usage.seconds += time.perf_counter() - started
            usage.prompt_tokens += bill.prompt_tokens
            usage.generated_tokens += bill.generated_tokens

    def _affordable(self, questions: list[Question]) -> int:
        questions = questions[: self.budget.within_calls(len(questions))]
        if self._remote:
            # Each request is held to the budget anyway. The estimate keeps many from being left half answered.
            return max(1, self.budget.within_tokens(questions, self._remote.most_tokens))
        if count := self.budget.within_tokens(questions, lambda question: question.most_tokens):
            return count
        raise self.budget.refusal(questions[0].most_tokens)

    def _buy(self, questions: list[Question], usage: Usage) -> None:
        if self._remote:
            for index, answer in self._remote.as_answered(questions):
                self._count({questions[index]: answer}, usage)
            return
        answers = answer_batch(self.model, questions)
        usage.prompt_tokens += sum(answer.prompt_tokens for answer in answers)
        usage.generated_tokens += sum(answer.generated_tokens for answer in answers)
        self.budget.settle(0, sum(answer.prompt_tokens + answer.generated_tokens for answer in answers))
        self._count(dict(zip(questions, answers, strict=True)), usage)

    def _count(self, bought: dict[Question, Answer], usage: Usage) -> None:
        self.budget.calls += len(bought)
        usage.calls += len(bought)
        self._keep(bought, self.caches)
