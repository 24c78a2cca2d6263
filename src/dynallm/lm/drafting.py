"""Decoding that checks guessed tokens in bulk instead of producing them one at a time."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field
from itertools import islice

import numpy as np

from dynallm.lm.prefixes import Tokens
from dynallm.lm.protocol import Answer, Completion
from dynallm.lm.sampling import Candidates, Sampler

LONGEST_MATCH = 16
# No token is drafted with less than this chance of being right.
HOPELESS = 0.05
# A pass costs as much as this many tiles of tokens before it reads any.
FIXED_TILES = 2
NONE = -1


@dataclass
class Decoding:
    """One answer as it grows.

    Attributes:
        prompt: The prompt's tokens.
        hint: The asker's guess at the answer.
        question: What was asked.
        spell: Turns its new tokens into the text of the answer.
        sampler: How its tokens are drawn.
        first: The tokens that it may begin with, or none for any.
        draft: The tokens to verify in the next pass.
    """

    prompt: Tokens
    hint: Tokens
    question: Completion
    spell: Callable[[Tokens], str]
    sampler: Sampler
    first: Tokens
    draft: Tokens = field(default_factory=list)
    written: Tokens = field(default_factory=list)
    finished: bool = False

    @property
    def room(self) -> int:
        """The most tokens that may still be written."""
        return self.question.max_tokens - len(self.written)

    def answer(self) -> Answer:
        """Returns what was written, up to the end of the question's `stop`."""
        text = self.spell(self.written)
        return Answer(self.question.through_stop(text) or text, (), len(self.prompt), len(self.written))

    def accept(self, candidates: Candidates, rows: list[int], end_tokens: Collection[int]) -> None:
        """Draws a token after each drafted prefix, as far as the draft was right, and one more."""
        for row, drafted in zip(rows, [*self.draft, None], strict=True):
            if self.first and not self.written:
                token = candidates.draw_among(self.first, row, self.sampler)
            else:
                token = candidates.draw(row, self.sampler, len(self.written))
            self.written.append(token)
            stopped = bool(self.question.stop and self.question.through_stop(self.spell(self.written)))
            self.finished = stopped or token in end_tokens or self.room <= 0
            if self.finished or token != drafted:
                return


def redraft(groups: list[list[Decoding]], tile: int, most: int) -> None:
    """Drafts the likeliest tokens for a pass that reads at most `most`, and pays for whole tiles of them."""
    # Answers with the same text so far get the same draft, and so share their tokens.
    alike: dict[tuple[int, ...], list[Decoding]] = {}
    offers = []
    for group in groups:
        for each in (each for each in group if not each.finished):
            same = alike.setdefault((*each.prompt, *each.written), [])
            same.append(each)
            each.draft = same[0].draft if len(same) > 1 else []
            if len(same) == 1:
                sources = [other.prompt[-LONGEST_MATCH:] + other.written for other in group if other is not each]
                sources.append(each.prompt[-LONGEST_MATCH:] + each.hint)
                guessed = islice(guess(each.prompt + each.written, sources), min(each.room - 1, most))
                offers += [(chance, token, each.draft) for chance, token in guessed]
    offers.sort(key=lambda offer: -offer[0])
    # A wrong token wastes its row, and a right one saves its answer's share of a pass.
    worth = 1 / (1 + FIXED_TILES * tile * len(groups) / len(alike))
    rows = len(alike) + sum(chance >= worth for chance, *_ in offers)
    for _, token, draft in offers[: max(0, min(most, rows + -rows % tile) - len(alike))]:
        draft.append(token)
    for each in (each for same in alike.values() for each in same):
        each.draft = each.draft[: each.room - 1]


def guess(text: Tokens, sources: list[Tokens]) -> Iterator[tuple[float, int]]:
    """Yields the tokens that may follow a text, each with a rough chance that all so far are right.

    Wherever the text's end occurs before, or in a source, what follows it has a vote that grows with the length of
    the match. This is prompt lookup decoding, scored by frequency as in SuffixDecoding (Oliaro et al. 2024).
    """
    corpus = [*text, NONE]
    for source in sources:
        corpus += [*source, NONE]
    array = np.fromiter(corpus, np.int64, len(corpus))
    ends = np.flatnonzero(array == text[-1])
    back = np.arange(min(LONGEST_MATCH, len(text)))
    lengths = (array[ends[:, None] - back] == array[len(text) - 1 - back]).cumprod(1).sum(1)
    matches, chance = list(zip((ends + 1).tolist(), lengths.tolist(), strict=True)), 1.0
    while matches := [(place, length) for place, length in matches if corpus[place] != NONE]:
        votes: Counter[int] = Counter()
        for place, length in matches:
            votes[corpus[place]] += length
        [(token, won)] = votes.most_common(1)
        matches = [(place + 1, min(length + 1, LONGEST_MATCH)) for place, length in matches if corpus[place] == token]
        longest = max(length for _, length in matches)
        chance *= won / votes.total() * (1 - 1 / longest)
        if chance < HOPELESS:
            return
        yield chance, token
