"""States as points, from their features, and the short moves between them."""

from itertools import combinations_with_replacement
from typing import NamedTuple

import numpy as np

from dynallm.compiled import Flags, Ints

STAY = 0
MOST_FEATURES_FOR_DOUBLE_MOVES = 4


class Lattice(NamedTuple):
    """The moves of at most two unit steps. Move 0 stays; moves 2i + 1 and 2i + 2 lower and raise feature i.

    Attributes:
        moves: Each move's change to each feature.
        target: For each state and move, the state that it aims at, with every feature clipped to its range.
        undoes: Whether the second move can lead back from where the first one leads.
        on_map: Whether each move changes only the first two features.
        span: The steps from one corner to the opposite one.
    """

    moves: Ints
    target: Ints
    undoes: Flags
    on_map: Flags
    span: int

    @classmethod
    def of(cls, features: Ints) -> "Lattice":
        """Builds the lattice of states with these features."""
        count = features.shape[1]
        units = [sign * unit for unit in np.eye(count, dtype=np.int32) for sign in (-1, 1)]
        pairs = combinations_with_replacement(units, 2) if count <= MOST_FEATURES_FOR_DOUBLE_MOVES else ()
        moves = np.array([0 * units[0], *units, *(a + b for a, b in pairs if (a + b).any())])
        sizes = features.max(axis=0) + 1
        index = np.full(sizes, -1, np.int32)
        index[tuple(features.T)] = own = np.arange(len(features), dtype=np.int32)
        aimed = (index[tuple(np.clip(features + move, 0, sizes - 1).T)] for move in moves)
        target = np.stack([np.where(each < 0, own, each) for each in aimed], axis=1)
        forth, back = moves[:, None], -moves[None]
        undoes = ((np.minimum(forth, 0) <= back) & (back <= np.maximum(forth, 0))).all(axis=2)
        return cls(moves, target, np.asarray(undoes), np.asarray(~moves[:, 2:].any(axis=1)), int(sizes.sum()))

    @classmethod
    def none(cls, states: int) -> "Lattice":
        """Returns a lattice with no moves, on which nothing generalises."""
        return cls(
            np.zeros((0, 0), np.int32), np.zeros((states, 0), np.int32), np.zeros((0, 0), bool), np.zeros(0, bool), 0
        )
