"""The back end for a server."""

import json
import math
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from functools import cached_property
from typing import Any

from dynallm.errors import UserError
from dynallm.lm.protocol import Answer, Choice, Embedding, Question
from dynallm.lm.server.connection import Connection
from dynallm.lm.server.discovery import Method, find_endpoint, find_method
from dynallm.lm.server.endpoint import Bill, Endpoint
from dynallm.lm.server.scoring import under_schema

EASY = Choice("sky: blue\n" * 6 + "sky:", (" blue\n", " red\n"))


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
        self._concurrency, self._samples = concurrency, samples
        self.identity = {"name": name, "server": self._connection.url, "samples": str(samples)}
        self.paid = self._connection.paid

    def score(self, choices: Sequence[Question]) -> list[Answer]:
        """Answers a batch, in order."""
        return [answer for _, answer in sorted(self.as_answered(choices), key=lambda arrived: arrived[0])]

    generate = embed = score

    def as_answered(self, questions: Sequence[Question]) -> Iterator[tuple[int, Answer]]:
        """Yields each question's index and answer as it arrives. Before raising, it yields those under way."""
        for question in questions:
            self.most_tokens(question)  # Discovery happens here, once, and not in every thread.
        with ThreadPoolExecutor(self._concurrency) as pool:
            waiting = {pool.submit(self._answer, question): index for index, question in enumerate(questions)}
            try:
                for future in as_completed(list(waiting)):
                    yield waiting.pop(future), future.result()
            except (Exception, KeyboardInterrupt):
                pool.shutdown(cancel_futures=True)
                yield from (
                    (index, each.result())
                    for each, index in waiting.items()
                    if not each.cancelled() and not each.exception()
                )
                raise
            finally:
                pool.shutdown(cancel_futures=True)

    def most_tokens(self, question: Question) -> int:
        """Returns a generous estimate of what a question costs here."""
        if isinstance(question, Choice):
            return (question.most_tokens + self._method.endpoint.overhead) * self._method.requests(
                len(question.options)
            )
        if isinstance(question, Embedding):
            return question.most_tokens
        return question.most_tokens + self._writer(question.schema).overhead

    def _answer(self, question: Question) -> Answer:
        if isinstance(question, Embedding):
            body = {"model": self.identity["name"], "input": question.prompt, "encoding_format": "float"}
            return self._connection.post("/embeddings", body, lambda reply: _vector(reply, question))
        bill = Bill()
        if isinstance(question, Choice):
            scores = self._method.scorer(self._method.endpoint, question, bill)
            even = (0.0,) * len(question.options)
            return Answer(scores=tuple(scores) or even, method=self._method.name, valid=bool(scores), **vars(bill))
        if question.schema:
            fields = under_schema(json.loads(question.schema))
            text = (
                self._writer(question.schema)
                .request(question.prompt, question.max_tokens, bill, lambda reply: [json.loads(reply.text)], **fields)
                .text
            )
        else:
            text = self._writer(None).request(question.prompt, question.max_tokens, bill).text
        return Answer(question.through_stop(text) or text, **vars(bill))

    def _writer(self, schema: str | None) -> Endpoint:
        endpoint = self._chat if schema or isinstance(self._plain, UserError) else self._plain
        if isinstance(endpoint, UserError):
            raise endpoint
        return endpoint

    @cached_property
    def _plain(self) -> Endpoint | UserError:
        return find_endpoint(self._connection, self.identity["name"], chat=False)

    @cached_property
    def _chat(self) -> Endpoint | UserError:
        return find_endpoint(self._connection, self.identity["name"], chat=True)

    @cached_property
    def _method(self) -> Method:
        writer = self._writer(None)
        method = find_method(
            None if writer.chat else writer,
            lambda: None if isinstance(self._chat, UserError) else self._chat,
            self._samples,
        )
        if not method.scorer(method.endpoint, EASY, Bill()):
            raise UserError(
                f"{self.identity['name']} on {self._connection.url} answers even an easy question with none of its "
                "options. Use a stronger model, or a server that gives log-probabilities."
            )
        return method


def _vector(reply: Any, question: Embedding) -> Answer:
    vector = tuple(map(float, reply["data"][0]["embedding"]))
    if not vector or not all(map(math.isfinite, vector)):
        raise ValueError
    return Answer(
        scores=vector, prompt_tokens=int((reply.get("usage") or {}).get("prompt_tokens") or question.most_tokens)
    )
