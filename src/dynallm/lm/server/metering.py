"""What happens around each attempt at a request. The `openai` client decides when to make another."""

import re
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass
from threading import Event, Lock
from typing import Any

import httpx2
import openai

from dynallm.errors import Stopped
from dynallm.lm.budget import Bill, Budget

# Too many requests, or an overloaded server. These pass with time, and say nothing about the request.
BUSY = (429, 503, 529)
RATE_LIMIT = re.compile(r"rate.?limit", re.IGNORECASE)
# The model may have worked, and been paid, before a gateway gave up.
TIMED_OUT = (408, 504, 524)
BAD_GATEWAY = 502
MAX_FAULTS = 6
# OpenAI's 400 for a reply that reached its limit while the model was thinking.
CUT_SHORT = "could not finish the message"
PLAIN_HEADERS = {"Accept": "application/json", "Content-Type": "application/json", "User-Agent": "dynallm"}


@dataclass
class Call:
    """A request, through all its attempts.

    Attributes:
        most: The most that one attempt can cost.
        guess: What to bill if the server reports no usage.
        bill: Where to add each attempt's tokens.
        parse: Reads a reply, and raises if it is unsound.
        parsed: What `parse` returned.
        attempts: Those made so far.
        faults: The attempts that failed for another reason than a busy server.
        unsound: What was wrong with the last reply, if its status was 200.
    """

    most: Bill
    guess: Bill
    bill: Bill
    parse: Callable[[Any], Any]
    parsed: Any = None
    attempts: int = 0
    faults: int = 0
    unsound: str = ""


CALL: ContextVar[Call] = ContextVar("call")


class MeteredClient(openai.DefaultHttpxClient):
    """Holds each attempt to the budget, and gives an unsound reply a status that the `openai` client retries.

    It follows no redirect, which would send the prompt and the headers to an address that the user never gave.

    Args:
        own_headers: The only headers to send beside the plain ones. The `openai` client takes others from its
            environment variables, which do not say what server they are for.
    """

    def __init__(self, own_headers: dict[str, str]) -> None:
        super().__init__(follow_redirects=False)
        self.budget, self.bill, self.abandoned = Budget(), Bill(), Event()
        self.only_headers, self._adding = PLAIN_HEADERS | own_headers, Lock()

    def send(self, request: httpx2.Request, **options: Any) -> httpx2.Response:
        """Makes one attempt at the current call."""
        call = CALL.get()
        if call.attempts and self.abandoned.is_set():
            raise Stopped("The request was abandoned")
        request = httpx2.Request(
            request.method,
            request.url,
            headers=self.only_headers,
            content=request.read(),
            extensions=request.extensions,
        )
        spent = held = call.most.prompt_tokens + call.most.generated_tokens
        self.budget.hold(held)
        call.attempts, call.unsound = call.attempts + 1, ""
        try:
            response = super().send(request, **options)
            response.read()
            spent = self._judge(call, response, held)
        except httpx2.RequestError as error:
            never_sent = isinstance(error, httpx2.ConnectError | httpx2.ConnectTimeout)
            spent, call.faults = 0 if never_sent else held, call.faults + 1 + never_sent
            if call.faults >= MAX_FAULTS:
                raise openai.APIConnectionError(message=str(error) or type(error).__name__, request=request) from error
            raise
        finally:
            self.budget.settle(held, spent)
        if (
            response.is_error and not call.unsound and RATE_LIMIT.search(response.text)
        ):  # Some say it with a 400 or 403.
            response.status_code = BUSY[0]
        call.faults += response.is_error and response.status_code not in BUSY
        if call.faults >= MAX_FAULTS or (response.is_error and "insufficient_quota" in response.text):
            response.headers["x-should-retry"] = "false"
        return response

    def _judge(self, call: Call, response: httpx2.Response, held: int) -> int:
        """Parses and bills a reply, and returns what it counts for in the budget: all that was held, if in doubt."""
        if not response.is_success:
            if CUT_SHORT in response.text.lower():
                self._add(call, Bill(call.guess.prompt_tokens, call.most.generated_tokens))
                return held
            return held if response.status_code in TIMED_OUT else 0
        used = None
        try:
            reply = response.json()
            used = _usage(reply)
            if error := reply.get("error"):  # OpenRouter has sent its status before the provider fails.
                code = error.get("code") if isinstance(error, dict) else None
                response.status_code = code if isinstance(code, int) and 400 <= code < 600 else BAD_GATEWAY
            else:
                call.parsed = call.parse(reply)
        except LookupError, TypeError, ValueError, AttributeError:
            response.status_code, call.unsound = BAD_GATEWAY, "a reply that lacks what was asked for"
        if used or response.is_success:
            self._add(call, used or call.guess)
        if used:
            return used.prompt_tokens + used.generated_tokens
        return 0 if response.status_code in BUSY else held

    def _add(self, call: Call, used: Bill) -> None:
        with self._adding:
            for bill in (call.bill, self.bill):
                bill.prompt_tokens += used.prompt_tokens
                bill.generated_tokens += used.generated_tokens


def _usage(reply: Any) -> Bill | None:
    usage = reply.get("usage") or {}
    prompt, written, total = (int(usage.get(f"{part}_tokens") or 0) for part in ("prompt", "completion", "total"))
    # Gemini counts thinking in the total alone.
    return Bill(prompt, max(written, total - prompt, 0)) if prompt > 0 else None
