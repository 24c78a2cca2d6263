"""Finding how a server wants to be asked, from the content of its replies to a few tiny requests.

Only a refusal or a reply shows that something is missing. A busy or failing server stops the search.
"""

import json
from collections.abc import Callable
from itertools import product
from typing import Any

from dynallm.errors import UserError
from dynallm.lm.budget import Bill
from dynallm.lm.server.connection import AbsentError, BrokenError, Connection, RefusedError
from dynallm.lm.server.endpoint import THINKING_TOKENS, Endpoint
from dynallm.lm.server.replies import Reply

PROBE = "One, two, three,"
UNCERTAIN = "Five random words:"
# The lowest limit that OpenRouter passes on to OpenAI's models, and enough for those that refuse 1.
PROBE_TOKENS = 16
# A raw prompt gains at most a start token and a word marker. More than that is a chat template.
RAW_OVERHEAD = 3
# OpenRouter may pass the same request to a provider with log-probabilities, or to one without.
TRIES = 4
DRAWS = 8
# Servers narrow their sampling by default, each with its own fields, and refuse the fields of others.
SAMPLING_FIELDS: tuple[dict[str, Any], ...] = (
    {"top_p": 1, "top_k": 0, "min_p": 0},
    {"top_p": 1, "generation_config": json.dumps({"do_sample": True, "top_k": 0})},  # transformers serve
    {"top_p": 1},
    {},  # Claude refuses top_p beside a temperature.
)
OPENING_FIELDS: tuple[dict[str, Any], ...] = ({"continue_final_message": True, "add_generation_prompt": False}, {})


def find_endpoint(connection: Connection, model: str, chat: bool) -> Endpoint | UserError:
    """Returns the first phrasing that gets text back, or else an error with the server's refusals."""
    # max_tokens comes first, since a server that ignores the newer name would write with no limit.
    limits = ("max_tokens", "max_completion_tokens") if chat else ("max_tokens",)
    efforts = ({"reasoning_effort": "none"}, {}) if chat else ({},)
    temperatures = ({"temperature": 0}, {}) if chat else ({"temperature": 0},)
    refusals: dict[str, str] = {}
    for limit, effort, temperature in product(limits, efforts, temperatures):
        endpoint = Endpoint(connection, model, chat, effort | temperature, limit)
        try:
            reply = endpoint.send([("user", PROBE)], PROBE_TOKENS, Bill())
        except RefusedError as error:
            refusals[limit] = str(error)
            if isinstance(error, AbsentError):
                break
            continue
        if chat and (reply.thought or not reply.text.strip()):
            reply = _allow_thinking(endpoint)
        if not reply.text.strip():
            return UserError(f"{model} on {connection.url} answers with no text. Check --model.")
        _measure(endpoint)
        return endpoint
    return UserError(f"{' '.join(dict.fromkeys(refusals.values()))} Check --base-url and --model.")


def _allow_thinking(endpoint: Endpoint) -> Reply:
    endpoint.thinking, accepted = THINKING_TOKENS, endpoint.fixed
    endpoint.fixed = accepted | {"reasoning_effort": "low"}
    try:
        return endpoint.request(PROBE, PROBE_TOKENS, Bill())
    except RefusedError:
        endpoint.fixed = accepted
        return endpoint.request(PROBE, PROBE_TOKENS, Bill())


def _measure(endpoint: Endpoint) -> None:
    """Finds the lowest limit that the server accepts, and how many tokens it adds to a prompt."""
    try:
        endpoint.overhead = endpoint.send([("user", ",")], 1, Bill()).prompt_tokens
    except RefusedError:
        endpoint.overhead = None
    if endpoint.overhead is None:
        endpoint.least_tokens = PROBE_TOKENS
        endpoint.overhead = endpoint.send([("user", ",")], PROBE_TOKENS, Bill()).prompt_tokens


def is_raw(endpoint: Endpoint) -> bool:
    """Says whether plain completions continue the very text. Ollama's and OpenRouter's wrap it in a chat template."""
    return (endpoint.overhead or 0) <= RAW_OVERHEAD


def works(
    endpoint: Endpoint, shows: Callable[[Reply], Any], max_tokens: int = 1, prompt: str = PROBE, **fields: Any
) -> bool:
    """Says whether the server's replies bear out that it honours some fields."""
    try:
        return any(shows(endpoint.request(prompt, max_tokens, Bill(), **fields)) for _ in range(TRIES))
    except RefusedError:
        return False
    except BrokenError:  # Some servers answer a field that they lack with a 500, and others are down for a while.
        endpoint.request(PROBE, 1, Bill())
    try:
        return bool(shows(endpoint.request(prompt, max_tokens, Bill(), **fields)))
    except BrokenError:
        return False


class Sampling:
    """The fields that make a server draw at random. A server that stays greedy would turn chances into certainties."""

    def __init__(self, endpoint: Endpoint) -> None:
        for self._seeded, self._fields in product((True, False), SAMPLING_FIELDS):  # Gemini refuses a seed.
            drawn = (endpoint.request(UNCERTAIN, 10, Bill(), **self.fields(1, seed)).text for seed in range(DRAWS))
            try:
                first = next(drawn)
                if any(text != first for text in drawn):
                    return
                reason = "It gives the same reply every time."
            except RefusedError as error:
                reason = str(error)
        raise UserError(f"{endpoint.model} on {endpoint.connection.url} cannot sample. {reason}")

    def fields(self, temperature: float, seed: int) -> dict[str, Any]:
        """Returns the fields of one draw. Servers read a seed as 32 bits, and -1 as no seed."""
        return {"temperature": temperature, **self._fields, **({"seed": seed % 2**31} if self._seeded else {})}


def find_opening(endpoint: Endpoint) -> dict[str, Any] | None:
    """Returns the fields with which a server continues an unfinished reply, or None if it cannot.

    Where it does, an opening of one token makes the prompt one token longer. A server that closes the turn and starts
    another adds markup as well.
    """
    if endpoint.thinking:
        return None
    asked = [("user", "Repeat this sentence: The cat sat on the mat.")]
    without = endpoint.send(asked, 1, Bill()).prompt_tokens
    for fields in OPENING_FIELDS if without else ():
        try:
            reply = endpoint.send([*asked, ("assistant", "The")], PROBE_TOKENS, Bill(), **fields)
        except RefusedError, BrokenError:
            continue
        if reply.prompt_tokens == (without or 0) + 1 and reply.text.removeprefix("The").strip():
            return fields
    return None
