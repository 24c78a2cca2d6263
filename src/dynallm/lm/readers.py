"""Two ways to run many token sequences that share a trunk through a transformers model."""

import copy
import math
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any, NamedTuple, Protocol

import numpy as np
import torch
from transformers import DynamicLayer
from transformers.cache_utils import DynamicSlidingWindowLayer

from dynallm.lm.passes import pass_for
from dynallm.lm.prefixes import Tokens
from dynallm.lm.trees import ROOT, Reading, Tree

# Packing needs every layer to see the past through the attention mask and `position_ids` alone. Recurrent and
# convolutional layers ignore the mask and give wrong answers in silence, so only families that the tests verify are
# packed.
PACKED_FAMILIES = frozenset({"gpt2", "gpt_neox", "llama", "mistral", "olmo2", "phi3", "qwen2", "qwen3", "smollm3"})
# Some recurrent layers, such as Mamba's, forget their cache when they are given several tokens at once. These do not.
RESUMING_HYBRIDS = frozenset({"lfm2", "qwen3_5_text"})
TREE_MEMORY_BYTES = 2**31
TREES_KEPT = 64


class Branch(NamedTuple):
    """The tokens that follow one of the trunks. Logits are wanted after each of the last `wanted` of them."""

    tokens: Tokens
    wanted: int
    trunk: int = 0


class Reader(Protocol):
    """Reads branches behind trunks.

    Attributes:
        room: The tokens that several trunks and their branches may have in all. A single trunk may have more.
    """

    room: int

    def start(self, trunks: Sequence[Tokens]) -> None:
        """Reads the trunks that the following branches continue."""

    def read(self, branches: Sequence[Branch]) -> tuple[torch.Tensor, list[list[int]]]:
        """Returns rows of logits, and for each branch the rows of its wanted positions. Branches come by trunk."""


def reader_for(model: Any) -> Reader:
    """Returns the fastest reader that is exact for this model."""
    config = model.config
    packs = (
        config.model_type in PACKED_FAMILIES
        and not getattr(config, "sliding_window", None)
        and _rope(model).get("rope_type") not in ("dynamic", "longrope")  # These scale with the pass's last position.
    )
    return PackedReader(model) if packs else SeparateReader(model)


def _short_context(model: Any) -> float:
    """Returns the length past which a longrope model encodes every position anew, the earlier ones included."""
    rope = _rope(model)
    return float(rope["original_max_position_embeddings"]) if rope.get("rope_type") == "longrope" else math.inf


def _rope(model: Any) -> dict[str, Any]:
    return getattr(model.config, "rope_parameters", None) or {}


@dataclass
class _Trunk:
    """A tree that begins with a trunk of some length, and a node of an older tree at which the same trunk ends."""

    tree: Tree
    length: int
    source: tuple[Tree, int] | None


class PackedReader:
    """Lays all branches in one pass as a tree, in which each token attends to its ancestors only.

    Recent trees are remembered, so a shared header, or an answer that a later prompt quotes in place, is read once.
    """

    def __init__(self, model: Any) -> None:
        self._pass = pass_for(model)
        self._trees: deque[Tree] = deque(maxlen=TREES_KEPT)
        self.room = TREE_MEMORY_BYTES // 2 // self._pass.like.nbytes if self._pass.joins_trees else 0

    def start(self, trunks: Sequence[Tokens]) -> None:
        self._trunks = [self._planted(each) for each in trunks]

    def _planted(self, trunk: Tokens) -> _Trunk:
        while sum(tree.states.nbytes for tree in self._trees) > TREE_MEMORY_BYTES:
            self._trees.popleft()
        tree = Tree(self._pass.like)
        matches = ((other, other.follow(ROOT, trunk)) for other in reversed(self._trees))
        source, slots = max(matches, key=lambda match: len(match[1]), default=(tree, []))
        tree.reserve(len(trunk))
        tree.graft(ROOT, trunk, source, slots)
        if unread := trunk[len(slots) :]:
            self._pass.extend(tree, unread)
            tree.link(len(slots) - 1, unread)
            self._trees.append(tree)
        return _Trunk(tree, len(trunk), None if unread else (source, slots[-1] if slots else ROOT))

    def read(self, branches: Sequence[Branch]) -> tuple[torch.Tensor, list[list[int]]]:
        grown, rows, count = [], [], 0
        for index, own in groupby(branches, lambda branch: branch.trunk):
            reading, new, places = _laid_out(self._trunks[index], list(own))
            grown.append((self._trunks[index], reading, new))
            rows += [[count + row for row in each] for each in places]
            count += len(reading.wanted)
        logits = self._pass.read([reading for _, reading, _ in grown])
        # Only now, so that an interrupted pass leaves a remembered tree true.
        for trunk, reading, new in grown:
            trunk.tree.children |= new
            trunk.tree.size += len(reading.tokens)
            if trunk.tree.size > 2 * trunk.length and trunk.tree not in self._trees:
                self._trees.append(trunk.tree)
        return logits, rows


def _laid_out(trunk: _Trunk, branches: list[Branch]) -> tuple[Reading, dict[tuple[int, int], int], list[list[int]]]:
    """Returns the tokens that the tree lacks, the children that they add, and each branch's rows of logits."""
    tree, fork = trunk.tree, trunk.length - 1
    if trunk.source:
        (source, node), trunk.source = trunk.source, None
        for branch in branches:
            context = branch.tokens[: -branch.wanted]
            tree.graft(fork, context, source, source.follow(node, context))
    tokens: Tokens = []
    paths: list[list[int]] = []
    new: dict[tuple[int, int], int] = {}
    places: dict[int, int] = {}
    wanted: dict[int, int] = {}
    rows: list[list[int]] = []
    for branch in branches:
        path = tree.follow(fork, branch.tokens[: -branch.wanted])
        rows.append([])
        for depth in range(len(path), len(branch.tokens)):
            edge, slot = (path[-1] if path else fork, branch.tokens[depth]), tree.size + len(tokens)
            node = tree.children[edge] if edge in tree.children else new.setdefault(edge, slot)
            # Logits from an earlier pass are gone, so a wanted token is read again, in a slot that nothing sees.
            if node not in places:
                places[node] = len(tokens)
                tokens.append(branch.tokens[depth])
                paths.append([*path, slot])
            if depth >= len(branch.tokens) - branch.wanted:
                rows[-1].append(wanted.setdefault(places[node], len(wanted)))
            path.append(node)
    hidden = np.ones((len(tokens), tree.size + len(tokens)), dtype=bool)
    for row, path in zip(hidden, paths, strict=True):
        row[path] = False
    positions = [trunk.length + len(path) - 1 for path in paths]
    return Reading(tree, tokens, positions, hidden[:, trunk.length :], list(wanted)), new, rows


class SeparateReader:
    """Reads each branch on its own copy of an earlier cache or, where that may be inexact, from the start."""

    room = 0

    def __init__(self, model: Any) -> None:
        self._model = model
        self._short = _short_context(model)
        cache = getattr(self._forward([0], None, 1), "cache", None)
        attends = {type(layer) for layer in getattr(cache, "layers", [None])} <= {
            DynamicLayer,
            DynamicSlidingWindowLayer,
        }
        self._resumes = attends or model.config.model_type in RESUMING_HYBRIDS

    def start(self, trunks: Sequence[Tokens]) -> None:
        [self._trunk] = trunks
        self._cache = self._forward(self._trunk, None, 1).cache if self._trunk and self._resumes else None
        self._latest: dict[tuple[int, ...], Any] = {}

    def read(self, branches: Sequence[Branch]) -> tuple[torch.Tensor, list[list[int]]]:
        logits: list[torch.Tensor] = []
        rows = []
        earlier, self._latest = self._latest, {}
        for tokens, wanted, _ in branches:
            text, context = self._trunk + tokens, tuple(tokens[:-wanted])
            known, cache = (len(context), earlier[context]) if context in earlier else (0, self._cache)
            known += len(self._trunk)
            if cache is None or known <= self._short < len(text):
                known, cache = 0, None
            output = self._forward(text[known:], copy.deepcopy(cache), wanted)
            # An answer that is being written asks for one token at a time, and goes on from here.
            if self._resumes and wanted == 1:
                self._latest[tuple(tokens)] = output.cache
            rows.append(list(range(len(logits), len(logits) + wanted)))
            logits.extend(output.logits[0, -wanted:])
        return torch.stack(logits), rows

    def _forward(self, tokens: Tokens, cache: Any, wanted: int) -> Any:
        inputs = torch.tensor([tokens], device=self._model.device)
        return self._model(inputs, cache=cache, use_cache=True, logits_to_keep=wanted)
