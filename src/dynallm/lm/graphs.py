"""Short passes on a GPU, replayed as CUDA graphs. Launching their kernels one by one takes longer than running them."""

import weakref
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from dynallm.lm import attention
from dynallm.lm.prefixes import Tokens
from dynallm.lm.trees import Tree, cache_over

DEVICE = "cuda"
# Attention costs as much for a row of padding as for a token, so a pass of few tokens has a recording of its own.
ROWS, FEW_ROWS = attention.QUERIES_PER_BLOCK, 16
MIN_SLOTS = 2048


def record(work: Callable[[], torch.Tensor], device: torch.device) -> Callable[[], torch.Tensor]:
    """Returns a function that runs the work's kernels again, on the same tensors."""
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.device(device):
        work()  # Libraries set themselves up on first use, which cannot be recorded.
        try:
            with torch.cuda.graph(graph, stream=torch.cuda.Stream(), capture_error_mode="thread_local"):
                result = work()
        except RuntimeError:  # A layer waits for the GPU, as those of some quantized checkpoints may.
            return work

    def replay() -> torch.Tensor:
        graph.replay()
        return result

    return replay


def fuse_norms(model: Any) -> None:
    """Swaps each Llama-style RMS norm, which takes eight kernels, for PyTorch's own, which takes one."""
    for name, module in list(model.named_modules()):
        if type(module).__name__.endswith("RMSNorm") and hasattr(module, "variance_epsilon"):
            fused = torch.nn.RMSNorm(module.weight.shape, module.variance_epsilon)
            fused.weight = module.weight
            model.set_submodule(name, fused)


class RecordedPass:
    """A pass of up to `ROWS` tokens over a fixed number of slots, on tensors whose addresses never change."""

    def __init__(self, model: Any, tree: Tree) -> None:
        self.slots = max(MIN_SLOTS, 1 << (tree.size + ROWS).bit_length())
        *shape, _, width = tree.states.shape
        self._model, self._states = model, tree.states.new_zeros(*shape, self.slots, width)
        self._inputs = torch.zeros(ROWS, 3, dtype=torch.long, device=model.device)  # Tokens, positions and slots.
        self._hidden = torch.zeros(ROWS, self.slots, dtype=torch.bool, device=model.device)
        self._copied = weakref.ref(tree), 0
        self._runs: dict[int, Callable[[], torch.Tensor]] = {}

    def replay(self, tree: Tree, tokens: Tokens, positions: list[int], hidden: NDArray[np.bool_]) -> torch.Tensor:
        """Reads the tokens into the tree's next slots. Their logits are good until the next replay."""
        start, count = tree.size, len(tokens)
        copied = self._copied[1] if self._copied[0]() is tree else 0
        self._states[..., copied:start, :] = tree.states[..., copied:start, :]
        rows = FEW_ROWS if count <= FEW_ROWS else ROWS
        inputs, padded = np.zeros((rows, 3), np.int64), np.ones((rows, self.slots), dtype=bool)
        inputs[:count, 0], inputs[:count, 1], inputs[:, 2] = tokens, positions, start + np.arange(rows)
        padded[:count, : start + count] = hidden
        padded[count:, 0] = False  # A row that sees nothing would fill its slot with NaN, which no mask hides.
        self._inputs[:rows].copy_(torch.from_numpy(inputs))
        self._hidden[:rows].copy_(torch.from_numpy(padded))
        if rows not in self._runs:
            self._runs[rows] = record(partial(self._forward, rows), self._model.device)
        logits = self._runs[rows]()
        tree.reserve(count)
        tree.states[..., start : start + count, :] = self._states[..., start : start + count, :]
        self._copied = weakref.ref(tree), start + count
        return logits

    def _forward(self, rows: int) -> torch.Tensor:
        model, (tokens, positions, slots) = self._model, self._inputs[:rows].T.contiguous()
        usual = model.config._attn_implementation
        # The fused kernels give each head's few queries to one multiprocessor, and leave the rest idle.
        model.set_attn_implementation(attention.NAME)
        try:
            logits: torch.Tensor = model(
                tokens[None],
                attention_mask=attention.additive_mask(self._hidden[:rows], model.dtype),
                position_ids=positions[None],
                cache=cache_over(self._states, self.slots - rows, slots),
            ).logits[0]
        finally:
            model.set_attn_implementation(usual)
        return logits
