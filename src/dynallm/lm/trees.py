"""The tokens that a model has read, as a tree, with their keys and values."""

from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from transformers import Cache, DynamicLayer

from dynallm.lm.kernels.memory import allocate
from dynallm.lm.prefixes import Tokens

ROOT = -1
MIN_SLOTS = 64


class Tree:
    """Each token has a slot, and is found by its parent's slot.

    Attributes:
        children: The slot of each token, by its parent's slot and itself.
        size: The slots in use.
        states: Keys and values, by layer, kind, batch, head and slot. It has room to spare, so that a short pass does
            not copy a long past.
    """

    def __init__(self, like: torch.Tensor) -> None:
        self.children: dict[tuple[int, int], int] = {}
        self.size = 0
        self.states = like.new_empty(*like.shape[:-2], 0, like.shape[-1])

    def follow(self, node: int, tokens: Tokens) -> list[int]:
        """Returns the slots of the tokens below a node, as far as they are known."""
        slots = []
        for token in tokens:
            if (node := self.children.get((node, token), ROOT)) == ROOT:
                break
            slots.append(node)
        return slots

    def reserve(self, count: int) -> None:
        """Makes room for more slots."""
        *shape, room, width = self.states.shape
        if self.size + count > room:
            empty = allocate if self.states.is_cpu else self.states.new_empty
            larger = empty(*shape, max(MIN_SLOTS, (self.size + count) * 3 // 2), width, dtype=self.states.dtype)
            larger[..., : self.size, :] = self.states[..., : self.size, :]
            self.states = larger

    def link(self, node: int, tokens: Tokens) -> None:
        """Gives the next slots to a chain of tokens below a node."""
        for token in tokens:
            self.children[node, token] = self.size
            node = self.size
            self.size += 1

    def graft(self, node: int, tokens: Tokens, source: Tree, slots: list[int]) -> None:
        """Copies from another tree the states of the tokens below a node that it has in `slots` and this one lacks."""
        own = self.follow(node, tokens)
        missing = slots[len(own) :]
        if missing:
            self.reserve(len(missing))
            chain = missing[-1] - missing[0] == len(missing) - 1  # A slice is copied several times faster.
            taken = slice(missing[0], missing[-1] + 1) if chain else missing
            self.states[..., self.size : self.size + len(missing), :] = source.states[..., taken, :]
            self.link(own[-1] if own else node, tokens[len(own) : len(slots)])

    def cache(self, count: int) -> Cache:
        """Returns the cache for a pass that fills the next slots."""
        self.reserve(count)
        end = self.size + count
        return cache_over(self.states[..., :end, :], self.size, slice(self.size, end))


class Reading(NamedTuple):
    """Tokens for a tree's next slots.

    Attributes:
        tree: The tree.
        tokens: The tokens.
        positions: Each one's place in its text.
        hidden: For each token, which of the last slots it cannot see. It sees all the earlier ones.
        wanted: The indices of the tokens after which logits are wanted.
    """

    tree: Tree
    tokens: Tokens
    positions: list[int]
    hidden: NDArray[np.bool_]
    wanted: list[int]


def cache_over(states: torch.Tensor, past: int, slots: slice | torch.Tensor) -> Cache:
    """Returns a transformers cache that writes a pass's keys and values into some slots, and shows it all of them."""
    return Cache(layers=[_Layer(layer, past, slots) for layer in states])


class _Layer(DynamicLayer):
    def __init__(self, states: torch.Tensor, past: int, slots: slice | torch.Tensor) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._keys, self._values = self.keys, self.values = states.unbind()
        self.is_initialized = True
        self._past, self._slots = past, slots

    def get_seq_length(self) -> int:
        return self._past

    def update(self, keys: Any, values: Any, *_: Any, **__: Any) -> tuple[Any, Any]:  # type: ignore[override]
        self._keys[:, :, self._slots], self._values[:, :, self._slots] = keys, values
        return self._keys, self._values
