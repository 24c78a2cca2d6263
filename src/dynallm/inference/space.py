"""The states as rows of variables, and the ways to group them."""

import math
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import combinations, islice
from typing import NamedTuple

import numpy as np
from scipy import sparse

from dynallm.compiled import Flags, Ints, inlined
from dynallm.worlds import Briefing

MAX_GROUPINGS = 32
# The prior weight of a grouping falls by this factor with each variable in it.
PRICE_OF_A_VARIABLE = 0.5


class Index(NamedTuple):
    """Finds a state by its codes, whose key is their product with `strides`."""

    strides: Ints
    keys: Ints
    states: Ints


@inlined
def state_with(index: Index, key: int) -> int:
    """Returns the state that has a key, or -1."""
    low, high = 0, len(index.keys) - 1
    if 0 <= key <= high and index.keys[key] == key:
        low = high = key
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if index.keys[middle] < key else (low, middle)
    return int(index.states[low]) if index.keys[low] == key else -1


class Grouping(NamedTuple):
    """The states, grouped by the values of some variables."""

    words: str
    variables: tuple[int, ...]
    group: Ints
    size: int
    prior: float


@dataclass(frozen=True, eq=False)
class Space:
    """What follows from a briefing's variables. All seeds share it."""

    briefing: Briefing
    codes: Ints
    index: Index
    groupings: list[Grouping]

    @property
    def actions(self) -> int:
        """The number of actions."""
        return len(self.briefing.actions)

    @property
    def pairs(self) -> int:
        """The number of pairs of a state and an action."""
        return len(self.codes) * self.actions

    @cached_property
    def membership(self) -> sparse.csr_array:
        """States by the groups of all groupings, with a 1 where a state is in a group."""
        groups = np.column_stack([each.group for each in self.groupings])
        return _marked(groups, [each.size for each in self.groupings])

    @cached_property
    def values(self) -> sparse.csr_array:
        """States by the values of all variables, with a 1 where a state has a value."""
        return _marked(self.codes, [len(each.values) for each in self.briefing.variables])

    def states_with(self, codes: Ints) -> Ints:
        """Returns the state that has each row of codes, or -1."""
        keys = codes @ self.index.strides
        at = np.searchsorted(self.index.keys, keys).clip(max=len(self.codes) - 1)
        return np.where((self.index.keys[at] == keys) & (codes >= 0).all(axis=1), self.index.states[at], -1)


@lru_cache(maxsize=4)
def space_of(briefing: Briefing) -> Space:
    """Indexes the states, and groups them by each small set of variables and by all of them."""
    codes, sizes = np.ascontiguousarray(briefing.codes, np.int64), [len(each.values) for each in briefing.variables]
    if math.prod(sizes) < 2**62:
        strides = np.cumprod([1, *sizes[:0:-1]], dtype=np.int64)[::-1].copy()
    else:  # Too many combinations to number, so the keys are hashes.
        strides = np.random.default_rng(0).integers(2**62, size=len(sizes))
    order = np.argsort(codes @ strides)
    subsets: list[tuple[int, ...]] = []
    for count in range(len(sizes)):
        if count > 1 and len(subsets) + math.comb(len(sizes), count) > MAX_GROUPINGS:
            break
        subsets += combinations(range(len(sizes)), count)
    groupings = []
    for subset in (*subsets, tuple(range(len(sizes)))):
        group = numbered(codes[:, subset] @ strides[list(subset)])
        prior = PRICE_OF_A_VARIABLE ** len(subset) / math.comb(len(sizes), len(subset))
        words = " and ".join(briefing.variables[each].name for each in subset)
        groupings.append(Grouping(words, subset, group, int(group.max()) + 1, prior))
    # The ends of a range are often special, as when something is empty or full.
    ranges = [each.is_range and len(each.values) > 3 for each in briefing.variables]
    if any(ranges):
        ends = numbered(np.where(ranges, np.sign(codes) + (codes == np.array(sizes) - 1), codes) @ strides)
        words = "which variables are at an end of their range" + ", and the labels" * (not all(ranges))
        groupings.insert(-1, Grouping(words, (), ends, int(ends.max()) + 1, PRICE_OF_A_VARIABLE**2))
    if (equal := _equal_labels(briefing)).any():
        group = np.unique(equal, axis=1, return_inverse=True)[1]
        groupings.insert(
            -1, Grouping("which labels are equal", (), group, int(group.max()) + 1, PRICE_OF_A_VARIABLE**2)
        )
    return Space(briefing, codes, Index(strides, (codes @ strides)[order], order), groupings)


def _equal_labels(briefing: Briefing) -> Flags:
    """For each two variables that take the same labels, such as two places, marks the states where they agree."""
    labelled = [each for each in zip(briefing.variables, briefing.codes.T, strict=True) if not each[0].is_range]
    rows = []
    for (first, one), (second, other) in islice(combinations(labelled, 2), MAX_GROUPINGS):
        places = {label: place for place, label in enumerate(second.values)}
        same = np.array([places.get(label, -1) for label in first.values])
        if (same >= 0).sum() > 1:
            rows.append(same[one] == other)
    return np.array(rows, bool)


def _marked(codes: Ints, sizes: list[int]) -> sparse.csr_array:
    """One-hot encodes each column, side by side."""
    first, rows = np.cumsum([0, *sizes]), np.arange(0, codes.size + 1, codes.shape[1])
    return sparse.csr_array((np.ones(codes.size), (codes + first[:-1]).ravel(), rows), (len(codes), first[-1]))


def numbered(values: np.ndarray) -> Ints:
    """Numbers the distinct values from 0."""
    return np.unique(values, return_inverse=True)[1].astype(np.int64, copy=False)
