"""Getting one sound reply from a server, or a clear reason why not."""

import ipaddress
import os
import time
from collections.abc import Callable
from typing import Any, TypeVar
from urllib.parse import urlsplit

import openai

from dynallm.errors import Stopped, UserError

Parsed = TypeVar("Parsed")
OPENAI = ("https", "api.openai.com")
ATTEMPTS = 6
CLIENT_RETRIES = 2
PAUSE_SECONDS = 0.1
REFUSALS = (400, 404, 405, 413, 415, 422, 501)


class RefusedError(UserError):
    """The server understood a request and will not serve it."""


class FaultyError(Stopped):
    """The server keeps answering a request with an error or with nonsense."""


class Connection:
    """Posts JSON to a server. The key is read from the environment, and appears in no message.

    Args:
        base_url: Where the server's API starts, usually ending in /v1.
        key_variable: The variable that holds the key. By default OPENAI_API_KEY for OpenAI itself, and
            DYNALLM_API_KEY for any other server.
        timeout: The seconds to wait for one reply.
    """

    def __init__(self, base_url: str, key_variable: str | None, timeout: float) -> None:
        try:
            url = urlsplit(base_url)
            sound = (
                url.scheme in ("http", "https") and url.hostname and url.port != 0 and not (url.username or url.query)
            )
        except ValueError:
            sound = False
        if not sound:
            raise UserError(
                "--base-url must look like http://localhost:8000/v1, with no key in it. Put a key in DYNALLM_API_KEY."
            )
        self.url = base_url.rstrip("/")
        at_openai = (url.scheme, url.hostname) == OPENAI
        self._variable = key_variable or ("OPENAI_API_KEY" if at_openai else "DYNALLM_API_KEY")
        self._key = os.environ.get(self._variable, "").strip()
        if not (self._key.isascii() and self._key.isprintable()):
            raise UserError(f"The key in {self._variable} holds a character that no key has. Set it again.")
        self.paid = bool(self._key) or not _is_local(url.hostname or "")
        private: Any = {} if at_openai else {"OpenAI-Organization": openai.omit, "OpenAI-Project": openai.omit}
        self._client = openai.OpenAI(
            base_url=self.url,
            api_key=self._key or "none",
            timeout=timeout,
            max_retries=CLIENT_RETRIES,
            default_headers=private,
        )

    def post(self, path: str, body: dict[str, Any], parse: Callable[[Any], Parsed]) -> Parsed:
        """Returns the parsed reply. A reply that `parse` cannot read is asked for again."""
        unreachable = 0
        for attempt in range(ATTEMPTS):
            time.sleep(PAUSE_SECONDS * attempt)
            try:
                reply: Any = self._client.post(path, body=body, cast_to=object)
                if isinstance(reply, dict) and (error := reply.get("error")):
                    fault = self._judge(error.get("code") if isinstance(error, dict) else None, error)
                else:
                    return parse(reply)
            except UserError:
                raise
            except openai.APIStatusError as error:
                fault = self._judge(error.status_code, error.body)
            except openai.APIConnectionError as error:
                fault, unreachable = (
                    f"{error}",
                    unreachable + (ATTEMPTS // 2 if not isinstance(error, openai.APITimeoutError) else 1),
                )
                if unreachable >= ATTEMPTS:
                    raise Stopped(f"The server {self.url} does not answer ({fault}) Check that it is running") from None
            except (LookupError, TypeError, ValueError, AttributeError):
                fault = "a reply that lacks what was asked for"
        raise FaultyError(f"The server {self.url} keeps failing, last with {fault}")

    def _judge(self, status: Any, detail: Any) -> str:
        """Raises for an error that will not pass, and describes one that may."""
        said = " ".join((str(detail).replace(self._key, "[key]") if self._key else str(detail)).split())[:300]
        if status in (401, 403):
            raise UserError(f"The server {self.url} refused access ({status}). Put a valid key in {self._variable}.")
        if status == 402:
            raise Stopped(f"The server {self.url} wants payment")
        if status in REFUSALS:
            raise RefusedError(
                f"The server {self.url} refused a request ({status}): {said}. Check --base-url and --model."
            )
        return f"{status}: {said}"


def _is_local(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_private
    except ValueError:
        return host == "localhost"
