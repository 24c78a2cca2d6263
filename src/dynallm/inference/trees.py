"""Regression trees over transitions. They find thresholds, and conditions on more variables than a grouping has.

A tree is grown greedily, and pruned to the splits that pay for their description (Quinlan and Rivest 1989).
"""

import math
from typing import NamedTuple

import numpy as np

from dynallm.compiled import Floats, Ints, Records, inlined, inner, kernel, records
from dynallm.inference.space import Space

MAX_NODES = 127
# A longer log is thinned, since a tree of that size gains little from more.
MAX_ROWS = 1000
# Before any data, a split is so many times likelier to test the action than any one variable.
ACTION_PRIOR = 4.0

_NODE = np.dtype(
    [(name, np.int64) for name in ("start", "end", "left", "feature", "cut")]
    + [(name, float) for name in ("count", "mean", "evidence", "prior")]
)


class Features(NamedTuple):
    """What a split may test.

    Attributes:
        table: Each feature is `offset`, plus the action and the code of one `variable` before and after the step,
            times `action`, `before` and `after`. One that is `ordered` is held against a threshold, and any other is
            tested for one value.
        prior: Each one's log prior probability.
        codes: The states' codes.
        size: All features are less than this.
    """

    table: Records
    prior: Floats
    codes: Ints
    size: int

    @classmethod
    def of(cls, space: Space, outcome_known: bool) -> Features:
        """Lists the action and the variables and, if the next state is known, their new values and changes."""
        rows, size = [(0, 0, 1, 0, 0, False)], space.actions
        for index, variable in enumerate(space.briefing.variables):
            top, size = len(variable.values) - 1, max(size, 2 * len(variable.values))
            rows += [(index, 0, 0, 1, 0, variable.is_range)]
            rows += [(index, 0, 0, 0, 1, variable.is_range)] * outcome_known
            rows += [(index, top, 0, -1, 1, True)] * (outcome_known and variable.is_range)
        names = "variable", "offset", "action", "before", "after"
        table = records(len(rows), **dict.fromkeys(names, np.int64), ordered=bool)
        table[:] = rows
        weights = np.where(table["action"], ACTION_PRIOR, 1.0)
        return cls(table, np.log(weights / weights.sum()), space.codes, size)


class Transitions(NamedTuple):
    """Steps that were seen, or that are to be predicted."""

    state: Ints
    action: Ints
    next_state: Ints


@inlined
def _code(features: Features, feature: int, steps: Transitions, row: int) -> int:
    each = features.table[feature]
    before, after = (
        features.codes[steps.state[row], each.variable],
        features.codes[steps.next_state[row], each.variable],
    )
    return int(each.offset + each.action * steps.action[row] + each.before * before + each.after * after)


@inlined
def _goes_right(features: Features, node: Records, steps: Transitions, row: int) -> bool:
    code = _code(features, node.feature, steps, row)
    return bool(code > node.cut if features.table[node.feature].ordered else code != node.cut)


@inner
def _evidence(count: float, total: float, squares: float, floor: float) -> float:
    """Schwarz's criterion for a normal leaf with its own mean and variance, on values whose deviation is about 1."""
    if count <= 1:
        return 0.0
    variance = max(squares - total * total / count, 0.0) / (count - 1) + floor
    return -(count - 1) * (math.log(variance) + 1) / 2 - math.log(count)


@kernel
def _grow(
    features: Features,
    steps: Transitions,
    moments: Floats,
    floor: float,
    gap: float,
    rows: Ints,
    bins: Floats,
    nodes: Records,
) -> None:
    nodes[0].end, index, used = len(rows), 0, 1
    while index < used:
        node, index = nodes[index], index + 1
        count = total = squares = 0.0
        for place in range(node.start, node.end):
            row = rows[place]
            count, total, squares = count + moments[row, 0], total + moments[row, 1], squares + moments[row, 2]
        node.count, node.mean, node.evidence = count, total / max(count, 1.0), _evidence(count, total, squares, floor)
        mixed, best = squares - total * node.mean > floor * count and used + 2 <= len(nodes), -np.inf
        for feature in range(len(features.table) if mixed else 0):
            low, high, distinct, ordered = features.size, 0, 0, features.table[feature].ordered
            for place in range(node.start, node.end):
                code = _code(features, feature, steps, rows[place])
                low, high, distinct = min(low, code), max(high, code), distinct + (bins[code, 0] == 0)
                for power in range(3):
                    bins[code, power] += moments[rows[place], power]
            prior, last = features.prior[feature] - math.log(max(distinct - 1, 1)), low
            some = some_total = some_squares = 0.0
            for code in range(low, high + 1):
                if not bins[code, 0]:
                    continue
                if not ordered:
                    some, some_total, some_squares = bins[code, 0], bins[code, 1], bins[code, 2]
                if 0 < some < count:
                    score = prior + _evidence(some, some_total, some_squares, floor)
                    score += _evidence(count - some, total - some_total, squares - some_squares, floor)
                    if score > best:
                        best, node.feature, node.prior = score, feature, prior
                        node.cut = last + int(gap * (code - last)) if ordered else code
                some, some_total = some + bins[code, 0], some_total + bins[code, 1]
                some_squares, last = some_squares + bins[code, 2], code
                bins[code, 0] = bins[code, 1] = bins[code, 2] = 0.0
        if best - node.prior > node.evidence:  # A split that does not yet pay its prior may lead to some that do.
            middle = node.start
            for place in range(node.start, node.end):
                if not _goes_right(features, node, steps, rows[place]):
                    rows[place], rows[middle], middle = rows[middle], rows[place], middle + 1
            nodes[used].start, nodes[used].end = node.start, middle
            nodes[used + 1].start, nodes[used + 1].end = middle, node.end
            node.left, used = used, used + 2
    for index in range(used - 1, -1, -1):
        node = nodes[index]
        split = node.prior + nodes[node.left].evidence + nodes[node.left + 1].evidence
        if node.left and split > node.evidence:
            node.evidence = split
        else:
            node.left = 0


@kernel
def _descend(features: Features, nodes: Records, steps: Transitions, leaves: Ints) -> None:
    fork = 0  # The outcomes of one pair go the same way up to the first test of the next state.
    for row in range(len(leaves)):
        if row and (steps.state[row] != steps.state[row - 1] or steps.action[row] != steps.action[row - 1]):
            fork = 0
        index = fork
        while nodes[index].left:
            shared = index == fork and not features.table[nodes[index].feature].after
            index = nodes[index].left + _goes_right(features, nodes[index], steps, row)
            fork = index if shared else fork
        leaves[row] = index


class Tree:
    """A tree that is fitted to some steps.

    Args:
        features: What it may test.
        steps: The data.
        weights: How often each step counts, in whole numbers.
        values: What it is to predict.
        tolerance: Differences below this are not worth a split.
        gap: Where a threshold lies between the two values that it was seen to part, from 0 to 1.

    Attributes:
        means: Each node's mean value.
        counts: The weight of the steps behind it.
    """

    def __init__(
        self,
        features: Features,
        steps: Transitions,
        weights: Floats,
        values: Floats,
        tolerance: float,
        gap: float = 0.5,
    ) -> None:
        rows = np.flatnonzero(weights)
        if len(rows) > MAX_ROWS:
            rows = np.random.default_rng(0).choice(rows, MAX_ROWS, replace=False)
        centre = values.sum() / max(len(values), 1)
        values = values - centre
        scale = max(math.sqrt(values @ values / max(len(values), 1)), tolerance)
        moments = np.vander(values / scale, 3, increasing=True) * weights[:, None]
        self._features, self._nodes = features, np.zeros(MAX_NODES, _NODE)
        bins = np.zeros((features.size, 3))
        _grow(features, steps, moments, (tolerance / scale) ** 2, gap, rows, bins, self._nodes)
        self.means, self.counts = centre + scale * self._nodes["mean"], self._nodes["count"]

    def leaves(self, steps: Transitions) -> Ints:
        """Returns the node in which each step ends up."""
        leaves = np.empty(len(steps.state), np.int64)
        _descend(self._features, self._nodes, steps, leaves)
        return leaves

    def log_priors(self) -> Floats:
        """Returns, for each node, one step's share in the log prior probability of the splits above it."""
        shares, left = np.zeros(MAX_NODES), self._nodes["left"]
        for index in np.flatnonzero(left).tolist():
            shares[left[index] : left[index] + 2] = shares[index] + self._nodes["prior"][index] / self.counts[index]
        return shares
