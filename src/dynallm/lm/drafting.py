"""Greedy decoding that checks guessed tokens in bulk instead of producing them one at a time."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field

import numpy as np

from dynallm.lm.prefixes import shared_length
from dynallm.lm.readers import Tokens

LONGEST_MATCH = 8


@dataclass
class Decoding:
    """One answer as it grows.

    Attributes:
        prompt: The prompt's tokens.
        limit: The most new tokens.
        draft: The tokens to verify in the next pass.
        complete: Says whether some new tokens already hold all that the caller wants.
    """

    prompt: Tokens
    limit: int
    draft: Tokens
    complete: Callable[[Tokens], bool]
    written: Tokens = field(default_factory=list)
    finished: bool = False

    def accept(self, predicted: Tokens, end_tokens: Collection[int]) -> None:
        """Takes the model's greedy token after each drafted prefix, as far as the draft was right, and one more."""
        for token in predicted[: shared_length(self.draft, predicted) + 1]:
            self.written.append(token)
            if token in end_tokens or len(self.written) == self.limit or self.complete(self.written):
                self.finished = True
                return


def guess(text: Tokens, sources: list[Tokens], most: int) -> Tokens:
    """Guesses how `text` goes on: as the source did at its latest longest match (prompt lookup decoding).

    A wrong token costs as much to read as a right one, so a shorter match earns a shorter guess.
    """
    corpus = np.array([token for source in sources for token in (*source, -1)])
    ends = np.flatnonzero((corpus[:-1] == text[-1]) & (corpus[1:] != -1))
    length = 1
    while length < min(LONGEST_MATCH, len(text)):
        longer = ends[corpus[ends - length] == text[-1 - length]]
        if not longer.size:
            break
        ends, length = longer, length + 1
    if not ends.size:
        return []
    following: Tokens = corpus[ends[-1] + 1 : ends[-1] + 1 + min(most, 2 * length)].tolist()
    return following[: following.index(-1)] if -1 in following else following
