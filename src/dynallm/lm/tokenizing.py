"""From questions to tokens, and from tokens back to text."""

from functools import cached_property
from typing import Any

from dynallm.errors import UserError
from dynallm.lm.chat import chat_tokens
from dynallm.lm.drafting import Decoding
from dynallm.lm.prefixes import Tokens, shared_length
from dynallm.lm.protocol import Completion
from dynallm.lm.sampling import Sampler

TAIL = 4


class Tokenizing:
    """A transformers tokenizer, applied to questions."""

    def __init__(self, tokenizer: Any) -> None:
        self._tokenizer = tokenizer
        self._extensions: dict[int, Tokens] = {}

    def encode(self, texts: list[str], special: bool = True) -> list[Tokens]:
        """Returns each text's tokens, with those that the model expects around a text if `special`."""
        tokens: list[Tokens] = self._tokenizer(texts, add_special_tokens=special, verbose=False)["input_ids"]
        return tokens

    def decoding(self, completion: Completion) -> Decoding:
        """Returns an answer that is yet to be written."""
        if completion.schema:
            raise UserError("A model in this process cannot follow a JSON schema. Serve it, and use --base-url.")
        opening = completion.opening or ""
        if completion.turns is None:
            [prompt] = self.encode([completion.prompt + opening])
        else:
            prompt = self._continued(chat_tokens(self._tokenizer, completion), opening)
        drafted = self._continued(prompt, completion.draft) if completion.draft else []
        # Token healing: an opening may end inside a token, such as a newline with its indentation. So its last token
        # is taken back, and the model writes one that begins with it.
        taken = [prompt.pop()] if opening and len(prompt) > 1 else []
        # Some tokenizers drop the space that a text begins with, so the answer is decoded behind a letter.
        lead = self.encode(["a"], special=False)[0] if opening else []
        known = len(self._decode(lead + taken))
        return Decoding(
            prompt,
            drafted[len(prompt) :],
            completion,
            lambda written: opening + self._decode(lead + written)[known:],
            Sampler.seeded(completion.temperature, completion.seed, prompt),
            self._beginning_with(taken[0]) if taken else [],
        )

    def _continued(self, tokens: Tokens, text: str) -> Tokens:
        """Encodes the text behind the last few tokens, since a text's first token depends on what it follows."""
        tail = self._tokenizer.decode(tokens[-TAIL:], clean_up_tokenization_spaces=False)
        before, after = self.encode([tail, tail + text], special=False)
        shared = shared_length(before, after)
        return tokens[: len(tokens) - (len(before) - shared)] + after[shared:]

    def _decode(self, tokens: Tokens) -> str:
        return str(self._tokenizer.decode(tokens, skip_special_tokens=True, clean_up_tokenization_spaces=False))

    @cached_property
    def _vocabulary(self) -> dict[str, int]:
        special = self._tokenizer.get_added_vocab()
        return {piece: token for piece, token in self._tokenizer.get_vocab().items() if piece not in special}

    def _beginning_with(self, token: int) -> Tokens:
        if token not in self._extensions:
            start = self._tokenizer.convert_ids_to_tokens(token)
            longer = {other for piece, other in self._vocabulary.items() if piece.startswith(start)}
            self._extensions[token] = sorted({token, *longer})
        return self._extensions[token]
