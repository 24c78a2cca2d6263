"""What an action did in a log, as small decision trees that a person can read (as in Hester and Stone 2013)."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import gammaln

from dynallm.compiled import Flags, Floats, Ints
from dynallm.inference.counts import Counts, sums
from dynallm.inference.space import Space

MAX_DEPTH, MAX_TESTS, MAX_OUTCOMES = 3, 32, 12
# The prior weight of each outcome in a leaf, and the log odds that a split needs beyond the number of its rivals.
PRIOR, MIN_EVIDENCE = 0.1, 2.0


class Test(NamedTuple):
    """Whether a range's code is at most some code, or a label's equal to it. The next state's variables come second."""

    variable: int
    code: int
    holds: bool


class Leaf(NamedTuple):
    """The tests that lead to it, and the sums of its steps' statistics."""

    tests: tuple[Test, ...]
    totals: Floats


class Outcomes(NamedTuple):
    """What became of one variable in a leaf.

    Attributes:
        tests: The tests that lead there.
        relative: Whether an outcome is a change. For a label it is then the new code plus 1, or 0 if it is kept.
        outcomes: The outcomes that are commonest in the whole tree.
        totals: The steps that had each of them, and last those that had any other.
    """

    tests: tuple[Test, ...]
    relative: bool
    outcomes: Ints
    totals: Floats


def variable_leaves(space: Space, counts: Counts, action: int, variable: int) -> list[Outcomes]:
    """Each leaf describes a variable by its changes or by its new values, whichever explains the log better."""
    rows = np.flatnonzero((counts.action == action) & (counts.ending < 1))
    codes, new = space.codes[counts.pair[rows] // space.actions], space.codes[counts.next_state[rows], variable]
    old, size = codes[:, variable], len(space.briefing.variables[variable].values)
    change = new - old if space.briefing.variables[variable].is_range else (new + 1) * (new != old)
    commonest, marks = [], []
    for outcome in (new, change):
        values, kind = np.unique(outcome, return_inverse=True)
        order = np.argsort(-sums(kind, counts.times[rows], len(values)), kind="stable")
        commonest.append(values[order[:MAX_OUTCOMES]])
        marks.append(np.eye(MAX_OUTCOMES + 1)[np.argsort(order)[kind].clip(max=MAX_OUTCOMES)])

    def of_both(totals: Floats) -> Floats:
        both = totals.reshape(*totals.shape[:-1], 2, -1)
        return np.asarray(_categorical(both) - both[..., -1] * np.log(size))

    leaves, statistics = [], np.hstack(marks) * counts.times[rows, None]
    for tests, totals in _grown(space, codes, statistics, lambda each: of_both(each).max(axis=-1), ()):
        relative = int(np.diff(of_both(totals))[0] >= -1e-9)
        leaves.append(Outcomes(tests, bool(relative), commonest[relative], totals.reshape(2, -1)[relative]))
    return leaves


def reward_leaves(space: Space, counts: Counts, action: int) -> list[Leaf]:
    """A leaf's totals are its steps, their mean reward, and its deviation."""
    rows = np.flatnonzero(counts.action == action)
    times, centre, scale = counts.times[rows], counts.reward[rows].mean(), np.ptp(counts.reward) or 1.0
    reward = (counts.reward[rows] - centre) / scale
    statistics = np.column_stack([times, times * reward, times * reward**2 + counts.scatter[rows] / scale**2])
    leaves = []
    codes = space.codes[counts.pair[rows] // space.actions]
    if not counts.ending[rows].any():  # A step that ends the episode need not say where it led.
        codes = np.hstack([codes, space.codes[counts.next_state[rows]]])
    for tests, (steps, total, squares) in _grown(space, codes, statistics, _normal, ()):
        deviation = np.sqrt(max(squares / steps - (total / steps) ** 2, 0)).round(6)
        leaves.append(Leaf(tests, np.array([steps, centre + scale * total / steps, scale * deviation])))
    return leaves


def ending_leaves(space: Space, counts: Counts, action: int) -> list[Leaf]:
    """A leaf's totals are the steps that ended the episode, and those that did not."""
    rows = np.flatnonzero(counts.action == action)
    statistics = counts.times[rows, None] * np.column_stack([counts.ending[rows], 1 - counts.ending[rows]])
    return list(_grown(space, space.codes[counts.pair[rows] // space.actions], statistics, _categorical, ()))


def _categorical(totals: Floats) -> Floats:
    """The Dirichlet-multinomial log evidence."""
    mass = PRIOR * totals.shape[-1]
    own = (gammaln(totals + PRIOR) - gammaln(PRIOR)).sum(axis=-1)
    return np.asarray(own + gammaln(mass) - gammaln(mass + totals.sum(axis=-1)))


def _normal(totals: Floats) -> Floats:
    """The log evidence of a normal distribution, by Schwarz's criterion, with a prior of one step on its variance."""
    steps, total, squares = totals[..., 0].clip(1), totals[..., 1], totals[..., 2]
    variance = ((squares - total**2 / steps).clip(0) + PRIOR**2) / steps
    return np.asarray(-steps * np.log(variance) / 2 - np.log(steps))


def _grown(
    space: Space, codes: Ints, statistics: Floats, evidence: Callable[[Floats], Floats], tests: tuple[Test, ...]
) -> Iterator[Leaf]:
    totals, rivals = statistics.sum(axis=0), list[tuple[float, int, int]]()
    variables = (2 * space.briefing.variables)[: codes.shape[1]]
    # One level deeper, a range may only be narrowed, which makes no rule longer.
    narrowed = {each.variable for each in tests if len(tests) == MAX_DEPTH}
    for column in range(len(variables)) if len(tests) < MAX_DEPTH else sorted(narrowed):
        variable = variables[column]
        values, value = np.unique(codes[:, column], return_inverse=True)
        if len(values) > 1 and (variable.is_range or len(variable.values) <= MAX_TESTS):
            table = np.column_stack([sums(value, each, len(values)) for each in statistics.T])
            table = table.cumsum(axis=0)[:-1] if variable.is_range else table
            gains = evidence(table) + evidence(totals - table) - evidence(totals)
            rivals += [(gain, column, code) for gain, code in zip(gains.tolist(), values.tolist(), strict=False)]
    gain, column, code = max(rivals, key=lambda each: round(each[0], 6), default=(0.0, 0, 0))
    if gain <= MIN_EVIDENCE + np.log(1 + len(rivals)):
        yield Leaf(tests, totals)
        return
    holds: Flags = codes[:, column] <= code if variables[column].is_range else codes[:, column] == code
    for side in (True, False):
        kept = holds == side
        yield from _grown(space, codes[kept], statistics[kept], evidence, (*tests, Test(column, code, side)))
