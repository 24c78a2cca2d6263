"""Answering a `Completion` through a server."""

import json
from typing import Any, NamedTuple

from dynallm.lm.budget import Bill
from dynallm.lm.protocol import Completion
from dynallm.lm.server.abilities import Abilities
from dynallm.lm.server.endpoint import Endpoint, Messages
from dynallm.lm.server.replies import json_in
from dynallm.lm.server.schemas import under_schema

# Room for the prose around the answer, in a reply whose opening cannot be imposed.
PROSE_TOKENS = 1024


class Writing(NamedTuple):
    """A completion as one server must be asked for it.

    Attributes:
        completion: What was asked.
        endpoint: Where it goes.
        prompt: The text to continue, or the messages.
        max_tokens: The limit, without thinking.
        fields: Those for sampling, the schema and the opening.
        opening: The words that the server is made to begin with.
    """

    completion: Completion
    endpoint: Endpoint
    prompt: str | Messages
    max_tokens: int
    fields: dict[str, Any]
    opening: str | None = None

    @classmethod
    def of(cls, completion: Completion, server: Abilities) -> Writing:
        """Phrases a completion, finding out only what it needs of the server."""
        endpoint = server.continuing if completion.turns is None and not completion.schema else server.chat
        prompt, max_tokens = completion.prompt, completion.max_tokens
        fields: dict[str, Any] = {}
        if completion.temperature:
            fields |= server.sampling(endpoint).fields(completion.temperature, completion.seed or 0)
        if completion.schema and server.follows_schemas:
            fields |= under_schema(json.loads(completion.schema))
        elif completion.schema:
            prompt += f"\n\nReply with JSON that follows this schema: {completion.schema}"
            max_tokens += PROSE_TOKENS
        if completion.turns is None:
            return cls(completion, endpoint, prompt, max_tokens, fields)
        # An earlier reply may have been empty, and Claude refuses an empty message.
        messages = [*((role, text if text.strip() else "...") for role, text in completion.turns), ("user", prompt)]
        opening = completion.opening or ""
        if not opening.strip() or completion.schema:
            return cls(completion, endpoint, messages, max_tokens, fields)
        if server.opening is None:
            # The stop is meant for what follows the opening: it could match in the prose, or at the reply's own fence.
            whole = Completion(completion.prompt, completion.max_tokens)
            return cls(whole, endpoint, messages, 2 * max_tokens + PROSE_TOKENS, fields)
        # Claude refuses an opening that ends in white space, and many chat templates trim it.
        messages.append(("assistant", opening.rstrip()))
        return cls(completion, endpoint, messages, max_tokens, fields | server.opening, opening)

    def text(self, bill: Bill) -> str:
        """Asks the server."""
        text = self.endpoint.request(self.prompt, self.max_tokens, bill, **self.fields).text
        if self.completion.schema:
            text = json_in(text) or text
        if self.opening:
            text = _after(self.opening, text)
        return self.completion.through_stop(text) or text


def _after(opening: str, text: str) -> str:
    """Joins an opening, which was sent without its last white space, to a reply that may or may not repeat it."""
    if text.lstrip().startswith(opening.strip()):
        text = text.lstrip().removeprefix(opening.strip())
    joined = opening.rstrip() + text
    return joined if joined.startswith(opening) else opening + text.lstrip()
