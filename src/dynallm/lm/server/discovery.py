"""Finding what a server can do, from the content of its replies to a few tiny requests."""

import json
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from dynallm.errors import UserError
from dynallm.lm.server import scoring
from dynallm.lm.server.connection import Connection, FaultyError, RefusedError
from dynallm.lm.server.endpoint import Bill, Endpoint, Reply

PROBE = "One, two, three,"
THINKING_TOKENS = 8192
# Servers narrow their sampling by default, each with its own fields, and refuse the fields of others.
SAMPLING_FIELDS: tuple[dict[str, Any], ...] = (
    {"top_k": 0, "min_p": 0},
    {},
    {
        "generation_config": json.dumps({"do_sample": True, "top_k": 0})
    },  # transformers serve ignores the temperature without it.
)


class Method(NamedTuple):
    """A way to score that works on this server, and the most requests that it takes for a number of options."""

    name: str
    endpoint: Endpoint
    scorer: scoring.Scorer
    requests: Callable[[int], int]


def find_endpoint(connection: Connection, model: str, chat: bool) -> Endpoint | UserError:
    """Returns the first phrasing that gets text back, or else the server's last refusal."""
    phrasings = [Endpoint(connection, model, chat, {})]
    if chat:
        phrasings = [
            Endpoint(connection, model, chat, fixed, thinking, field)
            for fixed, thinking in (({"reasoning_effort": "none"}, 0), ({}, 0), ({}, THINKING_TOKENS))
            for field in ("max_tokens", "max_completion_tokens")
        ]
    refusal = UserError(f"{model} on {connection.url} answers with no text. Check --model.")
    for endpoint in phrasings:
        try:
            if endpoint.request(PROBE, 8, Bill()).text.strip():
                endpoint.overhead = endpoint.request(",", 1, Bill()).prompt_tokens or 0
                return endpoint
        except RefusedError as error:
            refusal = error
    return refusal


def find_method(plain: Endpoint | None, chat: Callable[[], Endpoint | None], samples: int) -> Method:
    """Returns the most exact way to score that the server's replies bear out."""
    if plain and _works(plain, partial(scoring.echoed, PROBE), echo=True, logprobs=1):
        return Method("continuations", plain, scoring.by_continuations, lambda options: options)
    if plain and _works(plain, scoring.has_rivals, logprobs=scoring.TOP):
        return Method("next tokens", plain, scoring.by_next_tokens, lambda options: options)
    talking = chat()
    if (
        talking
        and not talking.thinking
        and _works(talking, scoring.has_rivals, logprobs=True, top_logprobs=scoring.TOP)
    ):
        return Method("labels", talking, scoring.by_labels, lambda options: 2)
    structured = talking and _works(talking, lambda reply: "zebra" in reply.text, 30, **scoring.among(["zebra"]))
    endpoint = talking if structured else plain or talking
    assert endpoint is not None
    for fields in ({"temperature": 1, "top_p": 1, **extra} for extra in SAMPLING_FIELDS):
        if _samples(endpoint, fields):
            return Method(
                f"{samples} samples", endpoint, partial(scoring.by_samples, samples, fields), lambda options: samples
            )
    raise UserError(
        f"The server {endpoint.connection.url} cannot score options: it has no log-probabilities or sampling."
    )


def _works(endpoint: Endpoint, shows: Callable[[Reply], Any], max_tokens: int = 1, **fields: Any) -> bool:
    try:
        return any(shows(endpoint.request(PROBE, max_tokens, Bill(), **fields)) for _ in range(3))
    except RefusedError:
        return False
    except FaultyError:  # Some servers answer a field that they lack with a 500.
        endpoint.request(PROBE, 1, Bill())  # Raises again if the server is simply down.
        return False


def _samples(endpoint: Endpoint, fields: dict[str, Any]) -> bool:
    """A server that stays greedy would turn every chance into a certainty."""
    try:
        drawn = (endpoint.request("Five random words:", 10, Bill(), seed=seed, **fields).text for seed in range(8))
        first = next(drawn)
        return any(text != first for text in drawn)
    except RefusedError:
        return False
