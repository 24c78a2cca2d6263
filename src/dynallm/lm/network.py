"""Putting batches of questions to a loaded model, in as few passes as possible."""

from collections.abc import Iterator, Sequence
from itertools import batched, pairwise
from typing import Any

import torch
from transformers import PreTrainedModel

from dynallm.errors import UserError
from dynallm.lm import graphs
from dynallm.lm.drafting import Decoding, redraft
from dynallm.lm.kernels import arithmetic
from dynallm.lm.prefixes import Tokens, shared_length
from dynallm.lm.protocol import Answer, Choice, Completion, Embedding
from dynallm.lm.readers import Branch, PackedReader, reader_for
from dynallm.lm.sampling import Candidates
from dynallm.lm.tokenizing import Tokenizing

# Attention within a pass costs the square of its length. A CPU is busy with a few hundred tokens; a GPU needs many.
TOKENS_PER_PASS = {"cpu": 512, "mps": 2048, "cuda": 16384}
# Long answers need a pass for every few tokens, so at least this many are written side by side.
ANSWERS_SIDE_BY_SIDE = 8
# The tokens that an answer is expected to add to one pass, its draft included.
TOKENS_PER_STEP = 32


class Network:
    """A loaded model and its tokenizer. The methods are those of `LocalModel`."""

    def __init__(self, name: str, model: Any, tokenizer: Any) -> None:
        self._name, self._model = name, model
        self._tokens = Tokenizing(tokenizer)
        self._budget = TOKENS_PER_PASS[model.device.type]
        self.reader = reader_for(model)

    @torch.inference_mode()
    def score(self, choices: Sequence[Choice]) -> list[Answer]:
        """Returns the log-probability of each option's text after its prompt."""
        # A tokenizer may merge across the end of the prompt, so each option is encoded with it.
        texts = [self._tokens.encode([choice.prompt + option for option in choice.options]) for choice in choices]
        prompts = self._tokens.encode([choice.prompt for choice in choices])
        stems = [
            prompt[: min(shared_length(prompt, text[:-1]) for text in options)]
            for prompt, options in zip(prompts, texts, strict=True)
        ]
        extras = [sum(len(text) - len(stem) for text in options) for stem, options in zip(stems, texts, strict=True)]
        self._check_fit(max(len(text) for options in texts for text in options))
        scores: dict[int, list[float]] = {index: [] for index in range(len(choices))}
        for trunk, members in _by_trunk(stems, extras, self._budget):
            self.reader.start([stems[members[0]][:trunk]])
            asked = [(index, text, len(text) - len(stems[index])) for index in members for text in texts[index]]
            logits, rows = self.reader.read([Branch(text[trunk:-1], wanted) for _, text, wanted in asked])
            targets = [token for _, text, wanted in asked for token in text[-wanted:]]
            flat = logits.float().log_softmax(-1)[[row for own in rows for row in own], targets].cpu()
            for (index, _, _), part in zip(asked, flat.split([wanted for *_, wanted in asked]), strict=True):
                scores[index].append(float(part.sum()))
        return [
            Answer(scores=tuple(scores[index]), prompt_tokens=len(prompt), method="continuations")
            for index, prompt in enumerate(prompts)
        ]

    @torch.inference_mode()
    def generate(self, completions: Sequence[Completion]) -> list[Answer]:
        """Returns each prompt's continuation, greedy or drawn, with no penalties."""
        decodings = [self._tokens.decoding(completion) for completion in completions]
        # Rotary positions have no table to run out of, so an answer may pass the context's end, as in `generate`.
        # The thesis's full window leaves TinyLlama less than the 50 tokens that an answer may take.
        rotary = bool(getattr(self._model.config, "rope_parameters", None))
        self._check_fit(max(len(each.prompt) + (1 if rotary else each.room) for each in decodings))
        steps = [min(each.room, TOKENS_PER_STEP) for each in decodings]
        budget = max(self._budget, ANSWERS_SIDE_BY_SIDE * min(each.room for each in decodings))
        groups = [
            (trunk, [decodings[index] for index in members])
            for trunk, members in _by_trunk([each.prompt for each in decodings], steps, budget)
        ]
        largest = max(trunk + sum(len(each.prompt) - trunk + each.room for each in group) for trunk, group in groups)
        for together in batched(groups, max(1, self.reader.room // largest), strict=False):
            self._decode_together(together)
        return [each.answer() for each in decodings]

    @torch.inference_mode()
    def embed(self, texts: Sequence[Embedding]) -> list[Answer]:
        """Returns the mean of the last hidden states over each text but its first token."""
        encoded = self._tokens.encode([text.prompt for text in texts])
        # `base_model` is misnamed in some families, such as Llama 4, and then gives the whole model.
        body = next(part for part in self._model.children() if isinstance(part, PreTrainedModel))
        vectors: dict[int, list[float]] = {}
        self._check_fit(max(map(len, encoded)))
        for length in set(map(len, encoded)):
            same = [index for index, tokens in enumerate(encoded) if len(tokens) == length]
            inputs = torch.tensor([encoded[index] for index in same], device=self._model.device)
            hidden = body(inputs, use_cache=False).last_hidden_state[:, length > 1 :]
            vectors |= dict(
                zip(same, hidden.float().mean(1).cpu().numpy().astype(float).round(5).tolist(), strict=True)
            )
        return [Answer(scores=tuple(vectors[index]), prompt_tokens=len(each)) for index, each in enumerate(encoded)]

    def _decode_together(self, groups: Sequence[tuple[int, list[Decoding]]]) -> None:
        """Writes the answers of some groups, each of which shares a trunk of some length."""
        ends = self._model.generation_config.eos_token_id
        end_tokens = set(ends) if isinstance(ends, list) else {ends}
        self.reader.start([group[0].prompt[:trunk] for trunk, group in groups])
        while active := [
            (place, each) for place, (_, group) in enumerate(groups) for each in group if not each.finished
        ]:
            if isinstance(self.reader, PackedReader):  # A wrong token cannot be taken out of the other's caches.
                redraft([group for _, group in groups], *self._rows(len(active)))
            logits, rows = self.reader.read(
                [
                    Branch(each.prompt[groups[place][0] :] + each.written + each.draft, len(each.draft) + 1, place)
                    for place, each in active
                ]
            )
            candidates = Candidates(logits, max(each.sampler.temperature for _, each in active))
            for (_, each), own in zip(active, rows, strict=True):
                each.accept(candidates, own, end_tokens)

    def _rows(self, answers: int) -> tuple[int, int]:
        """Returns the tokens that cost as much as one, and the most that a pass reads."""
        if self._model.device.type == graphs.DEVICE:
            return graphs.ROWS, graphs.ROWS if 2 * answers <= graphs.ROWS else self._budget
        return arithmetic.ROWS, self._budget

    def _check_fit(self, length: int) -> None:
        context = getattr(self._model.config.get_text_config(), "max_position_embeddings", None)
        if context and length > context:
            raise UserError(
                f"A prompt and its answer need {length} tokens, but {self._name} holds {context}. "
                "Shorten the description or the history (--set history=N), or use a model with a longer context."
            )


def _by_trunk(stems: list[Tokens], extras: list[int], budget: int) -> Iterator[tuple[int, list[int]]]:
    """Yields the stems that fit one pass behind a common trunk, with the trunk's length."""
    order = sorted(range(len(stems)), key=stems.__getitem__)
    while order:
        first = stems[order[0]]
        if not first:
            raise UserError("A prompt is empty. Give the model some text to continue.")
        trunk, total, count = len(first) - 1, len(first) + extras[order[0]], 1
        for previous, index in pairwise(order):
            shared = min(shared_length(stems[previous], stems[index]), len(stems[index]) - 1)
            total += len(stems[index]) - shared + extras[index]
            # Branches of one long prompt stay together however many they are: splitting them saves nothing.
            if total - min(trunk, shared) > max(budget, min(trunk, shared)):
                break
            trunk, count = min(trunk, shared), count + 1
        yield trunk, order[:count]
        order = order[count:]
