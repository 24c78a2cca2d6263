"""Rotary positions, and attention over a tree of tokens, after FlashAttention (Dao et al. 2022).

Queries lie along a vector's lanes, so the softmax needs no sums across them. A lane is one token's query for one of the
heads that share keys.
"""

import itertools
import math
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from dynallm.lm.kernels.arithmetic import COLUMNS, LANES, ROWS, exp2, interleave, narrow, per_step, places, tile, zeros
from dynallm.lm.kernels.memory import CACHE_LINE
from dynallm.lm.kernels.tasks import ELEMENTS, specialised
from dynallm.lm.kernels.vectors import FLOAT, Matrix, Variable, Vector, constant, local, loop

# The scores and values of this many keys stay in the first-level cache.
KEYS_PER_BLOCK = 64


class Heads(NamedTuple):
    """The number of key heads, the query heads that share each, their width, and the type of keys and values."""

    number: int
    group: int
    width: int
    dtype: torch.dtype


class Attention:
    """The attention within one tree, for tokens that fill the slots that follow `past`.

    Args:
        heads: The model's heads. Their width is a multiple of `ROWS`.
        states: A tree's keys and values, by layer, kind, batch, head and slot. It has at least `ROWS` slots.
        past: The slots in use.
        first: The row of its first token, in the tensors that follow.
        hidden: For each token, which of the last slots it cannot see. It sees all the earlier ones.
    """

    def __init__(self, heads: Heads, states: torch.Tensor, past: int, first: int, hidden: NDArray[np.bool_]) -> None:
        self._heads, self._past, self._first, self._room = heads, past, first, states.shape[-2]
        self._states = states.view(-1, heads.width)
        self._tokens, masked = hidden.shape
        self._tiles, self._shared = -(-self._tokens * heads.group // COLUMNS), past + self._tokens - masked
        # The last row stands for the slots past the end.
        mask = np.zeros((masked + 1, self._tiles * COLUMNS), np.int8)
        mask[:-1, : self._tokens * heads.group], mask[-1] = hidden.T.repeat(heads.group, 1), 1
        self._mask = torch.from_numpy(mask)

    def store(self, layer: int, keys: torch.Tensor, values: torch.Tensor, turns: torch.Tensor) -> None:
        """Keeps a layer's keys and values. `turns` has each token's cosines, and then its sines."""
        _store(self._heads)(
            self._tokens, (keys, values, turns, self._states), layer, self._room, self._past, self._first
        )

    def attend(self, layer: int, queries: torch.Tensor, turns: torch.Tensor, outputs: torch.Tensor) -> None:
        """Sets the outputs to each query's mixture of a layer's stored values."""
        tensors = queries, turns, self._states, self._mask, outputs
        sizes = self._room, self._past, self._first, self._shared, self._tokens, self._tiles
        _attend(self._heads)(self._heads.number * self._tiles, tensors, layer, *sizes)


def _rotate(head: Vector, turns: Matrix, token: Vector) -> Vector:
    width, half = len(head), len(head) // 2
    partners = head.pick([*range(width + half, 2 * width), *range(half)], head * -1)
    return head * turns[token, 0, width] + partners * turns[token, width, width]


@specialised
def _store(
    heads: Heads,
    token: Vector,
    keys: Matrix,
    values: Matrix,
    turns: Matrix,
    states: Matrix,
    layer: Vector,
    room: Vector,
    past: Vector,
    first: Vector,
) -> None:
    for head in loop(token.code, 0, heads.number):
        slot = (layer * 2 * heads.number + head) * room + past + token
        own = first + token, head * heads.width, heads.width
        states[slot, 0] = narrow(_rotate(keys[own], turns, first + token), heads.dtype)
        states[slot + room * heads.number, 0] = narrow(values[own], heads.dtype)


@specialised
def _attend(
    heads: Heads,
    index: Vector,
    queries: Matrix,
    turns: Matrix,
    states: Matrix,
    mask: Matrix,
    outputs: Matrix,
    layer: Vector,
    room: Vector,
    past: Vector,
    first: Vector,
    shared: Vector,
    tokens: Vector,
    tiles: Vector,
) -> None:
    code, (_, group, width, dtype), step = index.code, heads, per_step(heads.dtype)
    head, first_lane = index // tiles, index % tiles * COLUMNS
    lanes = (tokens * group - first_lane).at_most(COLUMNS)
    seen = past + (first_lane + lanes - 1) // group + 1  # No token sees a later slot than its own.
    keys = (layer * 2 * heads.number + head) * room
    values = keys + room * heads.number

    def place_of(lane: Vector) -> tuple[Vector, Vector]:
        return first + (first_lane + lane) // group, (head * group + (first_lane + lane) % group) * width

    asking = local(code, width, COLUMNS, ELEMENTS[dtype])
    for lane in loop(code, 0, COLUMNS):
        token, start = place_of(lane.at_most(lanes - 1))
        query = narrow(_rotate(queries[token, start, width], turns, token) * (math.log2(math.e) / width**0.5), dtype)
        for part in range(0, width, step):
            asking[part, lane * step] = query.pick(range(part, part + step))

    def scores_from(slot: Vector) -> list[Vector]:
        """The last rows may be unused slots, or the first of the values. The mask hides them."""
        own, partners = (states.part(each + slot, 0, width) for each in (keys, values))
        for part, place in itertools.product((own, partners), range(0, ROWS * width, CACHE_LINE // dtype.itemsize)):
            part.prefetch(KEYS_PER_BLOCK, place)
        return tile(
            dtype,
            width,
            lambda row, place: own[row, place, step],
            lambda half, place: asking[place, half * LANES * step, LANES * step],
            zeros(code),
        )

    mixture = _Mixture(code, heads)
    scores = local(code, KEYS_PER_BLOCK, COLUMNS)
    for block in loop(code, 0, seen, KEYS_PER_BLOCK):
        count = ((seen - block + (ROWS - 1)) // ROWS * ROWS).at_most(KEYS_PER_BLOCK)
        for top in loop(code, 0, count, ROWS):
            for (row, column), score in zip(places(), scores_from(block + top), strict=True):
                scores[top + row, column] = score
        for key in loop(code, (shared - block).at_least(0), count):
            hidden = mask[(block + key).at_most(past + tokens) - shared, first_lane, COLUMNS]
            scores[key, 0] = hidden.below(1, scores[key, 0, COLUMNS], constant(code, -math.inf, FLOAT, COLUMNS))
        mixture.add(scores, count, states, values + block, seen - block)
    for lane in loop(code, 0, lanes):
        token, start = place_of(lane)
        for place in loop(code, 0, width):
            outputs[token, start + place] = mixture.sums[place, lane] / mixture.totals[0, lane]


class _Mixture:
    """Each lane's sum of values by the online softmax (Milakov and Gimelshein 2018), before it is divided.

    It adds in the order of the slots, and rescales only by powers of two. So hidden slots leave no trace, and a token's
    result is the same to the bit in any batch.
    """

    def __init__(self, code: Any, heads: Heads) -> None:
        self._code, self._heads = code, heads
        self.sums, self.totals = local(code, heads.width, COLUMNS), local(code, 1, COLUMNS)
        self._top = Variable(constant(code, -1e30, FLOAT, COLUMNS))
        self.totals[0, 0] = zero = constant(code, 0, FLOAT, COLUMNS)
        for place in loop(code, 0, heads.width):
            self.sums[place, 0] = zero

    def add(self, scores: Matrix, count: Vector, states: Matrix, first: Vector, stored: Vector) -> None:
        """Adds the values of `count` slots from the first. Any past the `stored` ones have no weight."""
        code, (_, _, width, dtype), step = self._code, self._heads, per_step(self._heads.dtype)
        old = self._top.value
        for key in loop(code, 0, count):
            self._top.value = self._top.value.at_least(scores[key, 0, COLUMNS])
        self._top.value = self._top.value.apply("rint")
        decay = exp2(old, self._top.value)
        total = Variable(self.totals[0, 0, COLUMNS] * decay)
        weights, values = (local(code, KEYS_PER_BLOCK, each, ELEMENTS[dtype]) for each in (COLUMNS, width))
        for key in loop(code, 0, count, step):
            powers = [exp2(scores[key + each, 0, COLUMNS], self._top.value, dtype) for each in range(step)]
            total.value = sum(powers, total.value)
            # The instruction for bfloat16 adds the second of a pair first.
            weights[key, 0] = interleave([narrow(each, dtype) for each in powers[::-1]])
            slots = [first + (key + each).at_most(stored - 1) for each in range(step)]
            values[key, 0] = interleave([states[slot, 0, width] for slot in slots[::-1]])
        self.totals[0, 0] = total.value

        def mixed(top: Vector) -> list[Vector]:
            own = values.part(0, top * step, width)
            return tile(
                dtype,
                count,
                lambda row, key: own[key, row * step, step],
                lambda half, key: weights[key, half * LANES * step, LANES * step],
                [self.sums[top + row, lane, LANES] * decay.pick(range(lane, lane + LANES)) for row, lane in places()],
            )

        for top in loop(code, 0, width, ROWS):
            for (row, lane), each in zip(places(), mixed(top), strict=True):
                self.sums[top + row, lane] = each
