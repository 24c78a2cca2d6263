"""The error that a user can cause and mend."""

from collections.abc import Iterable
from difflib import get_close_matches


class UserError(ValueError):
    """A mistake in what the user gave us. The message names the cause and the fix; the command line exits 2."""


def suggestion(given: str, known: Iterable[str]) -> str:
    """Returns a sentence that offers the nearest known name, or lists a few when none is near."""
    names = list(known)
    if close := get_close_matches(given.lower(), names, n=1):
        return f"Did you mean {close[0]!r}?"
    return f"Choose from: {', '.join(names[:30])}{', ...' if len(names) > 30 else ''}."
