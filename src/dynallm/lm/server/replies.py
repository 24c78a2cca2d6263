"""Reading what a server sends back."""

import json
import math
import re
from typing import Any, NamedTuple

THINKING = re.compile(r"\A\s*<(think|thinking|thought|reasoning)>.*?(</\1>\s*|\Z)", re.DOTALL)


class Position(NamedTuple):
    """A token, its log-probability, and those of the likeliest tokens in its place."""

    token: str
    logprob: float | None
    rivals: dict[str, float]


class Reply(NamedTuple):
    """What a model wrote.

    Attributes:
        text: The text, without any thinking.
        positions: Its tokens, if the server gave log-probabilities.
        prompt_tokens: The length of the prompt, if the server said.
        thought: Whether there was any sign of thinking.
        cut_off: Whether the reply reached its limit.
    """

    text: str
    positions: list[Position]
    prompt_tokens: int | None
    thought: bool
    cut_off: bool


def read_reply(raw: Any, chat: bool) -> Reply:
    """Reads the JSON of a chat or plain completion. It raises a built-in error for any other shape."""
    choice, usage = raw["choices"][0], raw.get("usage") or {}
    if choice.get("error") or choice.get("finish_reason") == "error":
        raise ValueError
    cut_off = choice.get("finish_reason") == "length"
    message = (choice.get("message", {}) if cut_off else choice["message"]) if chat else {"content": choice["text"]}
    text, blocks = THINKING.subn("", message.get("content") or "")
    read, written, total = (int(usage.get(f"{part}_tokens") or 0) for part in ("prompt", "completion", "total"))
    thought = (
        blocks
        or message.get("reasoning")
        or message.get("reasoning_content")
        or (usage.get("completion_tokens_details") or {}).get("reasoning_tokens")
        or total > read + written
    )
    return Reply(text, _positions(choice.get("logprobs") or {}), read or None, bool(thought), cut_off)


def json_in(text: str) -> str | None:
    """Returns the first JSON object or array in a text, which may have prose or a code fence around it."""
    for start in re.finditer(r"[\[{]", text):
        try:
            return text[start.start() : json.JSONDecoder().raw_decode(text, start.start())[1]]
        except ValueError, RecursionError:
            continue
    return None


def _positions(logprobs: Any) -> list[Position]:
    if logprobs.get("content"):
        return [
            Position(
                each["token"],
                each["logprob"],
                _rivals((rival["token"], rival["logprob"]) for rival in each.get("top_logprobs") or ()),
            )
            for each in logprobs["content"]
        ]
    tokens = logprobs.get("tokens") or []
    columns = zip(
        tokens, logprobs.get("token_logprobs") or [], logprobs.get("top_logprobs") or [None] * len(tokens), strict=True
    )
    return [Position(token, logprob, _rivals((rivals or {}).items())) for token, logprob, rivals in columns]


def _rivals(pairs: Any) -> dict[str, float]:
    return {
        token: float(logprob)
        for token, logprob in reversed(list(pairs))
        if logprob is not None and not math.isnan(logprob)
    }
