"""One pass of a model over tokens that are laid out as a tree."""

from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np
import torch

from dynallm.lm import attention, graphs, llama
from dynallm.lm.prefixes import Tokens
from dynallm.lm.trees import Reading, Tree


class Pass(Protocol):
    """Writes tokens' keys and values into a tree's next slots. The caller then links them.

    Attributes:
        like: The keys and values of one token.
        joins_trees: Whether one pass takes readings of several trees.
    """

    like: torch.Tensor
    joins_trees: bool

    def extend(self, tree: Tree, tokens: Tokens) -> None:
        """Reads tokens that follow all of the tree's."""

    def read(self, readings: Sequence[Reading]) -> torch.Tensor:
        """Returns the wanted logits."""


def pass_for(model: Any) -> Pass:
    """Returns the fastest way to run this model."""
    if model.device.type == "cpu":
        model.set_attn_implementation(attention.NAME)
    if model.device.type == graphs.DEVICE:
        graphs.fuse_norms(model)
    return llama.Llama(model) if llama.suits(model) else TransformersPass(model)


class TransformersPass:
    """A `Pass` through the model's own code."""

    joins_trees = False

    def __init__(self, model: Any) -> None:
        self._model = model
        one = self._tensor([[1]])
        layers = model(one, attention_mask=one, use_cache=True, logits_to_keep=1).cache.layers
        self.like = torch.stack([torch.stack([layer.keys, layer.values]) for layer in layers])
        self._recorded: graphs.RecordedPass | None = None
        self._reads = 0

    def extend(self, tree: Tree, tokens: Tokens) -> None:
        self._model(self._tensor([tokens]), cache=tree.cache(len(tokens)), logits_to_keep=1)
        self._reads = 0

    def read(self, readings: Sequence[Reading]) -> torch.Tensor:
        [(tree, tokens, positions, hidden, wanted)] = readings
        hidden = np.pad(hidden, ((0, 0), (tree.size + len(tokens) - hidden.shape[1], 0)))
        self._reads += 1
        # Recording costs a few passes, so it waits until a trunk has had more than one.
        if self._model.device.type == graphs.DEVICE and len(tokens) <= graphs.ROWS and self._reads > 1:
            if self._recorded is None or self._recorded.slots < tree.size + graphs.ROWS:
                self._recorded = graphs.RecordedPass(self._model, tree)
            return self._recorded.replay(tree, tokens, positions, hidden)[wanted]
        logits: torch.Tensor = self._model(
            self._tensor([tokens]),
            attention_mask=attention.additive_mask(self._tensor(hidden), self._model.dtype),
            position_ids=self._tensor([positions]),
            cache=tree.cache(len(tokens)),
            logits_to_keep=self._tensor(wanted),
        ).logits[0]
        return logits

    def _tensor(self, values: Any) -> torch.Tensor:
        return torch.as_tensor(values, device=self._model.device)
