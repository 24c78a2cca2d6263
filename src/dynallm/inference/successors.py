"""Sparse distributions over next states: from the variables' marginals, and mixed from several sources."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from dynallm.compiled import Flags, Floats, Ints, kernel
from dynallm.inference.restaurant import Marginals
from dynallm.inference.space import Index, Space, state_with

# A successor is dropped if the likeliest one is this many times likelier, or if there are too many better ones.
MIN_RATIO = 0.004
MAX_SUCCESSORS, MAX_EDGES = 96, 1_500_000


class Edges(NamedTuple):
    """Weighted links from pairs to next states, in any order."""

    pair: Ints
    next_state: Ints
    weight: Floats

    def among(self, kept: slice | Flags) -> Edges:
        """Returns some of the links."""
        return Edges(self.pair[kept], self.next_state[kept], self.weight[kept])


class Model(NamedTuple):
    """A world to plan in. Pair `s * actions + a` owns the edges `first[pair]:first[pair + 1]`.

    Attributes:
        first: Where each pair's edges start.
        next_state: For each edge, where it leads.
        probability: Its probability.
        reward: Its mean reward.
        ending: The chance that it ends the episode.
    """

    first: Ints
    next_state: Ints
    probability: Floats
    reward: Floats
    ending: Floats

    def by_pair(self, values: Floats) -> Floats:
        """Returns each pair's mean of a value on its edges."""
        return np.asarray(np.add.reduceat(self.probability * values, self.first[:-1]))


@kernel
def _extend(
    marginals: Marginals, value: Ints, stride: int, keys: Ints, chances: Floats, sizes: Ints, spare: Floats, held: Ints
) -> None:
    """Multiplies each pair's partial successors by one more variable. The likeliest has the chance 1."""
    actions, room = len(sizes) // len(value), keys.shape[1]
    for pair in range(len(sizes)):
        top, size = 0.0, sizes[pair]
        for slot in range(marginals.chances.shape[1]):
            top = max(top, marginals.chances[pair, slot])
        for old in range(size):
            spare[old], held[old] = chances[pair, old], keys[pair, old]
            keys[pair, old] += stride * value[pair // actions]
        least, count = MIN_RATIO, room + 1
        while top and count > room:
            count = 0
            for slot in range(marginals.chances.shape[1]):
                ratio = marginals.chances[pair, slot] / top
                for old in range(size if ratio >= least else 0):
                    if ratio * spare[old] >= least:
                        if count < room:
                            keys[pair, count] = held[old] + stride * marginals.values[pair, slot]
                            chances[pair, count] = ratio * spare[old]
                        count += 1
            sizes[pair], count = min(count, room), count if 2 * least < 1 else 0
            least *= 2


@kernel
def _resolve(index: Index, keys: Ints, chances: Floats, sizes: Ints, share: Floats, edges: Edges) -> int:
    end = 0
    for pair in range(len(sizes)):
        start, total = end, 0.0
        for slot in range(sizes[pair]):
            state = state_with(index, keys[pair, slot])
            if state >= 0:
                edges.pair[end], edges.next_state[end], edges.weight[end] = pair, state, chances[pair, slot]
                total += chances[pair, slot]
                end += 1
        for edge in range(start, end):
            edges.weight[edge] *= share[pair] / total
    return end


def product(space: Space, marginals: Sequence[Marginals], share: Floats) -> Edges:
    """Returns the likelier successors if the variables are independent. Each pair's weights sum to its `share`."""
    room = max(8, min(MAX_SUCCESSORS, MAX_EDGES // space.pairs))
    keys, chances = np.empty((space.pairs, room), np.int64), np.empty((space.pairs, room))
    keys[:, 0], chances[:, 0], sizes = 0, 1, (share > 0).astype(np.int64)
    for each, value, stride in zip(marginals, space.codes.T, space.index.strides.tolist(), strict=True):
        _extend(each, value.copy(), stride, keys, chances, sizes, np.empty(room), np.empty(room, np.int64))
    edges = _blank(int(sizes.sum()))
    end = _resolve(space.index, keys, chances, sizes, share, edges)
    return edges.among(slice(end))


@kernel
def _merge(edges: Edges, order: Ints, slot_of: Ints, merged: Edges) -> int:
    end = 0
    for edge in order:
        pair, state = edges.pair[edge], edges.next_state[edge]
        slot = slot_of[state]
        if slot < 0 or merged.pair[slot] != pair:
            slot = slot_of[state] = end
            merged.pair[slot], merged.next_state[slot], merged.weight[slot] = pair, state, 0.0
            end += 1
        merged.weight[slot] += edges.weight[edge]
    return end


def merged(sources: Sequence[Edges], states: int) -> Edges:
    """Adds edges up, and sorts them by pair."""
    edges = Edges(*map(np.concatenate, zip(*sources, strict=True)))
    result = _blank(len(edges.pair))
    end = _merge(edges, np.argsort(edges.pair, kind="stable"), np.full(states, -1), result)
    return result.among(slice(end))


@kernel
def look_up(first: Ints, edges: Edges, pair: Ints, next_state: Ints, found: Ints) -> None:
    """Finds some links among edges that are sorted by pair. `found` stays as it is for those that are missing."""
    for row in range(len(pair)):
        for edge in range(first[pair[row]], first[pair[row] + 1]):
            if edges.next_state[edge] == next_state[row]:
                found[row] = edge


def starts(pair: Ints, pairs: int) -> Ints:
    """Returns where each pair's edges start, and last their number."""
    return np.concatenate([[0], np.cumsum(np.bincount(pair, minlength=pairs))])


def _blank(size: int) -> Edges:
    return Edges(np.empty(size, np.int64), np.empty(size, np.int64), np.empty(size))
