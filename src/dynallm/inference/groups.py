"""The kernels of hypotheses that give a number, such as the reward, the same mean throughout a group of transitions."""

import math
from typing import NamedTuple

from dynallm.compiled import Floats, Ints, Records, inlined, inner, kernel
from dynallm.inference.counts import Counts
from dynallm.inference.successors import Edges

# In place of a row of `before`, the cell that a move aims at; in place of a row of `after`, whether the state stayed.
AIMED = STAYED = -1
# The base that gives each action its usual value.
USUAL = 1


class Groups(NamedTuple):
    """Hypotheses, each the product of a grouping of the pairs and a grouping of the next states.

    Attributes:
        hypotheses: Each one's rows of `before` and `after`, the `width` of the latter, and its row of the bases. Base
            0 is none. With any other, a group's mean is a correction to it.
        before: Groupings of the pairs.
        after: Groupings of the states.
        aimed: For each pair, the cell that it aims at. Empty off a map.
    """

    hypotheses: Records
    before: Ints
    after: Ints
    aimed: Ints


class Target(NamedTuple):
    """What is to be predicted.

    Attributes:
        values: Its mean in each row of the counts.
        bases: What each base predicts there.
        usual: For each action, the prediction in a group that has no data and no base.
        shrinkage: For each action, the steps that this fallback is worth.
        sums: Scratch space for each group's total and weight.
    """

    values: Floats
    bases: Floats
    usual: Floats
    shrinkage: Floats
    sums: Floats


@inlined
def _group(groups: Groups, index: int, pair: int, next_state: int, actions: int) -> int:
    each = groups.hypotheses[index]
    before = groups.aimed[pair] if each.before == AIMED else groups.before[each.before, pair]
    after = int(next_state == pair // actions) if each.after == STAYED else groups.after[each.after, next_state]
    return int(before * each.width + after)


@inner
def _count(groups: Groups, index: int, counts: Counts, target: Target, start: int, end: int, sign: int) -> None:
    """Adds rows to their groups, takes them out or, with the sign 0, empties those groups."""
    base = groups.hypotheses[index].base
    for row in range(start, end):
        group = _group(groups, index, counts.pair[row], counts.next_state[row], len(target.usual))
        weight = sign * max(counts.lent[row], 1)
        target.sums[group, 0] = abs(sign) * target.sums[group, 0] + weight * (
            target.values[row] - target.bases[base, row]
        )
        target.sums[group, 1] = abs(sign) * target.sums[group, 1] + weight


@inlined
def _mean(target: Target, group: int, action: int, fallback: float) -> float:
    weight = target.sums[group, 1]
    if not weight:
        return fallback
    return float(fallback + (target.sums[group, 0] - weight * fallback) / (weight + target.shrinkage[action]))


@kernel
def held_out(groups: Groups, counts: Counts, target: Target, predicted: Floats) -> None:
    """Predicts each row under each hypothesis, from all the other pairs."""
    rows = len(counts.pair)
    for index in range(len(groups.hypotheses)):
        base, start = groups.hypotheses[index].base, 0
        _count(groups, index, counts, target, start, rows, 1)
        for end in range(1, rows + 1):
            if end < rows and counts.pair[end] == counts.pair[start]:
                continue
            _count(groups, index, counts, target, start, end, -1)
            for row in range(start, end):
                group = _group(groups, index, counts.pair[row], counts.next_state[row], len(target.usual))
                fallback = 0.0 if base else target.bases[USUAL, row]
                predicted[index, row] = target.bases[base, row] + _mean(target, group, counts.action[row], fallback)
            _count(groups, index, counts, target, start, end, 1)
            start = end
        _count(groups, index, counts, target, rows * 0, rows, 0)


@kernel
def predict(
    groups: Groups,
    counts: Counts,
    target: Target,
    weights: Floats,
    edges: Edges,
    first: Ints,
    bases: Floats,
    out: Floats,
) -> None:
    """Adds up, for each edge, the weighted predictions, their squares, and one over one more than their data."""
    actions, rows = len(target.usual), len(counts.pair)
    for index in range(len(groups.hypotheses)):
        base, wanted = groups.hypotheses[index].base, False
        for action in range(actions):
            wanted |= weights[index, action] > 0
        if not wanted:
            continue
        _count(groups, index, counts, target, rows * 0, rows, 1)
        for state in range((len(first) - 1) // actions):
            for action in range(actions):
                weight, pair = weights[index, action], state * actions + action
                for edge in range(first[pair], first[pair + 1] if weight else 0):
                    group = _group(groups, index, pair, edges.next_state[edge], actions)
                    mean = bases[base, edge] + _mean(target, group, action, 0.0 if base else target.usual[action])
                    out[0, edge] += weight * mean
                    out[1, edge] += weight * (mean - target.usual[action]) ** 2
                    out[2, edge] += weight / (1 + target.sums[group, 1])
        _count(groups, index, counts, target, rows * 0, rows, 0)


@kernel
def cauchy_scores(predicted: Floats, values: Floats, action: Ints, squares: Floats, scores: Floats) -> None:
    """Adds each hypothesis's log-likelihood for each action, under Cauchy errors of several squared widths a row.

    The widths' own factors are left out. `scores` has a last axis of two: a running product, and a sum of logs.
    """
    for index in range(len(predicted)):
        for row in range(len(values)):
            error = (predicted[index, row] - values[row]) ** 2
            for level in range(squares.shape[1]):
                product = scores[index, action[row], level, 0] * (1 + error / squares[row, level])
                if product > 1e100:
                    scores[index, action[row], level, 1] += math.log(product)
                    product = 1.0
                scores[index, action[row], level, 0] = product
