"""A pass of a Llama-shaped model on a CPU, through compiled kernels.

Through transformers, a short pass of a small model spends most of its time between the matrix products.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch

from dynallm.lm import hardware
from dynallm.lm.kernels.arithmetic import ROWS
from dynallm.lm.kernels.attention import Attention, Heads
from dynallm.lm.kernels.memory import allocate
from dynallm.lm.kernels.products import Activations, Norm, Weights, blank, padded
from dynallm.lm.prefixes import Tokens
from dynallm.lm.quantization import Int8Linear
from dynallm.lm.trees import Reading, Tree

FAMILIES = frozenset({"llama", "mistral", "qwen2", "smollm3"})
# Weights that are not already packed are copied, which a large model has no memory for.
LARGEST_COPY_BYTES = 2**31
# The activations of this many tokens stay in the cache.
TOKENS_AT_ONCE = 256


class Layer(NamedTuple):
    """One decoder layer. `rotary` is whether it encodes positions."""

    attention_norm: Norm
    queries: Weights
    keys: Weights
    values: Weights
    output: Weights
    mlp_norm: Norm
    gate: Weights
    up: Weights
    down: Weights
    rotary: bool


def suits(model: Any) -> bool:
    """Returns whether `Llama` computes what this transformers model does."""
    if model.config.model_type not in FAMILIES or model.device.type != "cpu":
        return False
    linears = {type(part) for name, part in model.named_modules() if name.endswith(("_proj", "lm_head"))}
    small = sum(each.nbytes for each in model.parameters()) <= LARGEST_COPY_BYTES
    return (
        (linears == {Int8Linear} or (linears == {torch.nn.Linear} and small))
        and model.dtype in (torch.float32, getattr(torch, hardware.float_dtype("cpu")))
        and model.config.hidden_act == "silu"
        and model.model.layers[0].self_attn.head_dim % ROWS == 0
    )


class Llama:
    """A `Pass` for a transformers model that `suits`."""

    joins_trees = True

    def __init__(self, model: Any) -> None:
        self._body, config = model.model, model.config
        self._head, self._norm = _weights(model.lm_head), _norm(model.model.norm)
        self._layers = [_layer(each) for each in self._body.layers]
        group, width = config.num_attention_heads // config.num_key_value_heads, self._body.layers[0].self_attn.head_dim
        dtype = getattr(torch, hardware.float_dtype("cpu")) if self._head.panels.dtype == torch.int8 else model.dtype
        self._heads = Heads(config.num_key_value_heads, group, width, dtype)
        self.like = allocate(len(self._layers), 2, 1, self._heads.number, 1, width, dtype=dtype)

    def extend(self, tree: Tree, tokens: Tokens) -> None:
        """Reads tokens that follow all of the tree's."""
        tree.reserve(len(tokens))
        for first in range(0, len(tokens), TOKENS_AT_ONCE):
            part, past = tokens[first : first + TOKENS_AT_ONCE], tree.size + first
            attention = Attention(self._heads, tree.states, past, 0, ~np.tri(len(part), dtype=bool))
            self._through_layers(part, list(range(past, past + len(part))), [attention], finish=False)

    def read(self, readings: Sequence[Reading]) -> torch.Tensor:
        """Returns the wanted logits of all the readings, which share one fetch of the weights."""
        tokens: Tokens = []
        positions, wanted, attentions = [], [], []
        for each in readings:
            each.tree.reserve(len(each.tokens))
            attentions.append(Attention(self._heads, each.tree.states, each.tree.size, len(tokens), each.hidden))
            wanted += [len(tokens) + index for index in each.wanted]
            tokens += each.tokens
            positions += each.positions
        stream = self._through_layers(tokens, positions, attentions, finish=True)
        rows = stream[wanted + wanted[-1:] * (-len(wanted) % ROWS)]
        logits = self._head.multiply(self._room(rows).fill(rows, self._norm), allocate(len(rows), len(self._head.bias)))
        return logits[: len(wanted), : self._head.shape[0]]

    def _through_layers(
        self, tokens: Tokens, positions: list[int], attentions: list[Attention], finish: bool
    ) -> torch.Tensor:
        """Returns the residual stream. Unless it is to `finish`, it stops at the last keys and values."""
        first = self._layers[0]
        stream, queries, mixed, keys, values, gated = (
            blank(len(tokens), each.shape[0])
            for each in (first.output, first.queries, first.queries, first.keys, first.values, first.gate)
        )
        stream[: len(tokens), : self._norm.width] = self._body.embed_tokens(torch.tensor(tokens))
        cosines, sines = self._body.rotary_emb(stream, torch.tensor([positions]))
        turning = torch.cat([cosines[0], sines[0]], 1)
        still = torch.cat([torch.ones_like(cosines[0]), torch.zeros_like(sines[0])], 1)
        normed, attended, activated = map(self._room, (stream, mixed, gated))
        for depth, layer in enumerate(self._layers):
            turns = turning if layer.rotary else still
            layer.keys.multiply(normed.fill(stream, layer.attention_norm), keys)
            layer.values.multiply(normed, values)
            for attention in attentions:
                attention.store(depth, keys, values, turns)
            if not finish and layer is self._layers[-1]:
                break
            layer.queries.multiply(normed, queries)
            for attention in attentions:
                attention.attend(depth, queries, turns, mixed)
            layer.output.multiply(attended.fill(mixed), stream, "add")
            layer.gate.multiply(normed.fill(stream, layer.mlp_norm), gated)
            layer.up.multiply(normed, gated, "gate")
            layer.down.multiply(activated.fill(gated), stream, "add")
        return stream

    def _room(self, rows: torch.Tensor) -> Activations:
        return Activations.like(rows, self._head.panels.dtype)


def _layer(layer: Any) -> Layer:
    attention, mlp = layer.self_attn, layer.mlp
    queries, keys, values, output = (_weights(getattr(attention, f"{each}_proj")) for each in "qkvo")
    gate, up, down = map(_weights, (mlp.gate_proj, mlp.up_proj, mlp.down_proj))
    first, second = _norm(layer.input_layernorm), _norm(layer.post_attention_layernorm)
    return Layer(first, queries, keys, values, output, second, gate, up, down, getattr(attention, "use_rope", True))


def _weights(linear: Any) -> Weights:
    return linear.packed if isinstance(linear, Int8Linear) else Weights(linear, linear.weight.dtype)


def _norm(module: Any) -> Norm:
    width = len(module.weight)
    weight = torch.nn.functional.pad(module.weight.detach().float(), (0, padded(width) - width))
    return Norm(weight, width, module.variance_epsilon)
