"""The errors that a user can act on."""

from collections.abc import Iterable
from difflib import get_close_matches
from pathlib import Path


class UserError(ValueError):
    """A mistake in what the user gave us. The message names the cause and the fix; the command line exits 2."""


class Incomplete(RuntimeError):
    """Not all runs finished. `out` is the results folder that holds those that did."""

    def __init__(self, message: str, out: Path | None = None) -> None:
        super().__init__(message)
        self.out = out


class Stopped(Incomplete):
    """The work stopped cleanly before its end, on a spent budget or a dead server. The same command continues it."""


class RunsFailed(Incomplete):
    """Some runs raised an error. The others are stored and reported, and the same command tries these again."""


def suggestion(given: str, known: Iterable[str]) -> str:
    """Returns a sentence that offers the nearest known name, or lists a few when none is near."""
    names = list(known)
    if close := get_close_matches(given.lower(), names, n=1):
        return f"Did you mean {close[0]!r}?"
    return f"Choose from: {', '.join(names[:30])}{', ...' if len(names) > 30 else ''}."
