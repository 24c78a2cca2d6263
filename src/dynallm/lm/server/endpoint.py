"""A server's two endpoints behind one call, with a check that no prompt was cut."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from dynallm.errors import UserError
from dynallm.lm.protocol import CHARACTERS_PER_TOKEN
from dynallm.lm.server.connection import Connection

CONTINUE = "Continue the user's text from where it ends, in the same pattern. Write only the continuation."
THINKING = re.compile(r"\A\s*<(think|thinking|reasoning)>.*?(</\1>\s*|\Z)", re.DOTALL)
SHORT_PROMPT = 600
# Cutting a text in two can add a token or two at the seam.
SEAM_TOKENS = 4


class Position(NamedTuple):
    """A token, its log-probability, and those of the likeliest tokens in its place."""

    token: str
    logprob: float | None
    rivals: dict[str, float]


class Reply(NamedTuple):
    """A reply's text without any thinking, its tokens if the server gave log-probabilities, and its usage."""

    text: str
    positions: list[Position]
    prompt_tokens: int | None
    generated_tokens: int


@dataclass
class Bill:
    """The tokens of all the requests that one question took."""

    prompt_tokens: int = 0
    generated_tokens: int = 0


@dataclass
class Endpoint:
    """One way to phrase requests that a server accepts.

    Attributes:
        connection: The server.
        model: The model's name there.
        chat: Whether to use the chat endpoint, or plain completions.
        fixed: Fields to send with every request.
        thinking: Tokens to allow for a model that thinks before it answers. Such a model takes no temperature.
        limit_field: The name of the field that limits the length.
        overhead: The prompt tokens that the server adds to any text.
    """

    connection: Connection
    model: str
    chat: bool
    fixed: dict[str, Any]
    thinking: int = 0
    limit_field: str = "max_tokens"
    overhead: int = 0
    _whole_length: int = SHORT_PROMPT
    _whole_tokens: int = SHORT_PROMPT // CHARACTERS_PER_TOKEN

    def request(
        self, prompt: str, max_tokens: int, bill: Bill, usable: Callable[[Reply], Any] | None = None, **fields: Any
    ) -> Reply:
        """Continues a prompt: greedily, unless `fields` say otherwise. An unusable reply is asked for again."""
        reply = self._send(prompt, max_tokens, bill, usable, fields)
        if reply.prompt_tokens and (len(prompt) > self._whole_length or reply.prompt_tokens > self._whole_tokens):
            # A server that cuts a prompt counts fewer tokens in it than in its two halves.
            halves = (
                self._send(half, 1, bill, None, {}) for half in (prompt[: len(prompt) // 2], prompt[len(prompt) // 2 :])
            )
            expected = sum(half.prompt_tokens or 0 for half in halves) - self.overhead
            if reply.prompt_tokens < expected - SEAM_TOKENS:
                raise UserError(
                    f"The server {self.connection.url} cut a prompt: it read {reply.prompt_tokens} tokens of at least "
                    f"{expected}. Raise its context length, or shorten the prompt (--set history=N)."
                )
            self._whole_length = max(self._whole_length, len(prompt))
            self._whole_tokens = max(self._whole_tokens, reply.prompt_tokens)
        return reply

    def _send(
        self, prompt: str, max_tokens: int, bill: Bill, usable: Callable[[Reply], Any] | None, fields: dict[str, Any]
    ) -> Reply:
        text = (
            {"messages": [{"role": "user", "content": f"{CONTINUE}\n\n{prompt}"}]} if self.chat else {"prompt": prompt}
        )
        body = {
            "model": self.model,
            **text,
            self.limit_field: max_tokens + self.thinking,
            "temperature": 0,
            **self.fixed,
            **fields,
        }
        if self.thinking and self.limit_field != "max_tokens":
            body = {key: value for key, value in body.items() if key not in ("temperature", "top_p")}

        def parse(raw: Any) -> Reply:
            reply = _read(raw, self.chat)
            bill.prompt_tokens += reply.prompt_tokens or len(prompt) // CHARACTERS_PER_TOKEN
            bill.generated_tokens += reply.generated_tokens
            if usable and not usable(reply):
                raise ValueError
            return reply

        return self.connection.post("/chat/completions" if self.chat else "/completions", body, parse)


def _read(raw: Any, chat: bool) -> Reply:
    choice, usage = raw["choices"][0], raw.get("usage") or {}
    if choice.get("error") or choice.get("finish_reason") == "error":
        raise ValueError
    text = (choice["message"].get("content") or "") if chat else choice["text"]
    logprobs = choice.get("logprobs") or {}
    if logprobs.get("content"):
        positions = [
            Position(
                each["token"],
                each["logprob"],
                _rivals((rival["token"], rival["logprob"]) for rival in each.get("top_logprobs") or ()),
            )
            for each in logprobs["content"]
        ]
    else:
        tokens = logprobs.get("tokens") or []
        columns = zip(
            tokens,
            logprobs.get("token_logprobs") or [],
            logprobs.get("top_logprobs") or [None] * len(tokens),
            strict=True,
        )
        positions = [Position(token, logprob, _rivals((rivals or {}).items())) for token, logprob, rivals in columns]
    read = usage.get("prompt_tokens")
    return Reply(
        THINKING.sub("", text), positions, int(read) if read else None, int(usage.get("completion_tokens") or 0)
    )


def _rivals(pairs: Any) -> dict[str, float]:
    return {
        token: float(logprob)
        for token, logprob in reversed(list(pairs))
        if logprob is not None and not math.isnan(logprob)
    }
