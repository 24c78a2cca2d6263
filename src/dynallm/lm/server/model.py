"""The back end for a server."""

import math
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from functools import cached_property, partial
from typing import Any

from dynallm.lm.budget import Bill, Budget
from dynallm.lm.protocol import Answer, Choice, Embedding, Question
from dynallm.lm.server.abilities import Abilities
from dynallm.lm.server.connection import Connection
from dynallm.lm.server.endpoint import MESSAGE_TOKENS
from dynallm.lm.server.metering import Call
from dynallm.lm.server.methods import Method, find_method
from dynallm.lm.server.writing import Writing


class ServerModel:
    """A model on an OpenAI-compatible server. The server is first called when a question arrives.

    Args:
        name: The model's name on the server.
        base_url: Where the server's API starts.
        key_variable: The environment variable that holds the key, in place of the default one.
        concurrency: The most requests in flight.
        timeout: The seconds to wait for one reply.
        samples: The draws for each choice, if the server gives no log-probabilities.
    """

    def __init__(
        self,
        name: str,
        base_url: str,
        key_variable: str | None = None,
        concurrency: int = 8,
        timeout: float = 120,
        samples: int = 16,
    ) -> None:
        self._connection = Connection(base_url, key_variable, timeout)
        self._abilities = Abilities(self._connection, name)
        self._concurrency, self._samples = concurrency, samples
        self.identity = {"name": name, "server": self._connection.url, "samples": str(samples)}
        self.paid, self.key_route = self._connection.paid, self._connection.key_route

    def withhold_key(self) -> None:
        """Calls the server without its key from now on."""
        self._connection.withhold_key()
        self.key_route = None

    def charge(self, budget: Budget, bill: Bill) -> None:
        """Holds every later request to a budget, and adds it to a bill, whether or not it leads to an answer."""
        self._connection.meter.budget, self._connection.meter.bill = budget, bill

    def scoring_method(self) -> str:
        """Returns the name of the way in which choices are scored."""
        return self._method.name

    def score(self, choices: Sequence[Question]) -> list[Answer]:
        """Answers a batch, in order."""
        return [answer for _, answer in sorted(self.as_answered(choices), key=lambda arrived: arrived[0])]

    generate = embed = score

    def as_answered(self, questions: Sequence[Question]) -> Iterator[tuple[int, Answer]]:
        """Yields each question's index and answer as it arrives. Before raising, it yields those under way."""
        tasks = [self._task(question) for question in questions]  # Discovery happens here, and not in every thread.
        abandoned, pool = self._connection.meter.abandoned, ThreadPoolExecutor(self._concurrency)
        waiting = {pool.submit(task): index for index, task in enumerate(tasks)}

        def wind_up() -> None:
            abandoned.set()
            pool.shutdown(cancel_futures=True)
            abandoned.clear()

        try:
            for future in as_completed(list(waiting)):
                yield waiting.pop(future), future.result()
        except Exception, KeyboardInterrupt:
            wind_up()
            for each, index in waiting.items():
                if not each.cancelled() and not each.exception():
                    yield index, each.result()
            raise
        finally:
            wind_up()

    def most_tokens(self, question: Question) -> int:
        """Returns a generous estimate of what a question costs here."""
        if isinstance(question, Embedding):
            return question.most_tokens
        if isinstance(question, Choice):
            endpoint, requests = self._method.endpoint, self._method.requests(len(question.options))
        else:
            endpoint, requests = Writing.of(question, self._abilities).endpoint, 1
        return requests * (question.most_tokens + (endpoint.overhead or 0) + endpoint.thinking)

    @cached_property
    def _method(self) -> Method:
        return find_method(self._abilities, self._samples)

    def _task(self, question: Question) -> Callable[[], Answer]:
        if isinstance(question, Embedding):
            return partial(self._embed, question)
        if isinstance(question, Choice):
            return partial(_score, self._method, question)
        return partial(_write, Writing.of(question, self._abilities))

    def _embed(self, text: Embedding) -> Answer:
        body, bill = {"model": self.identity["name"], "input": text.prompt, "encoding_format": "float"}, Bill()
        call = Call(Bill(len(text.prompt.encode()) + MESSAGE_TOKENS), Bill(text.most_tokens), bill, _vector)
        return Answer(scores=self._connection.post("/embeddings", body, call), **vars(bill))


def _score(method: Method, choice: Choice) -> Answer:
    bill = Bill()
    scores = method.scorer(method.endpoint, choice, bill)
    even = (0.0,) * len(choice.options)
    return Answer(scores=tuple(scores) or even, method=method.name, valid=bool(scores), **vars(bill))


def _write(writing: Writing) -> Answer:
    bill = Bill()
    return Answer(writing.text(bill), **vars(bill))


def _vector(reply: Any) -> tuple[float, ...]:
    vector = tuple(map(float, reply["data"][0]["embedding"]))
    if not vector or not all(map(math.isfinite, vector)):
        raise ValueError
    return vector
