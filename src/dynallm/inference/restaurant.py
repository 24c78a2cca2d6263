"""The kernels of one variable's hypotheses: a hierarchical Dirichlet process (Teh et al. 2006) with two levels.

A context's outcomes are drawn around its parent's, and the parent's around a base distribution. Each distinct outcome
of a context counts once in the parent, as in Kneser-Ney smoothing.
"""

import math
from typing import NamedTuple

import numpy as np

from dynallm.compiled import Floats, Ints, Records, inlined, inner, kernel, records
from dynallm.inference.counts import Counts

# What is counted: the change, clipped to the range; the new value; or the new value unless it stays as it was.
CHANGE, VALUE, KEPT_OR_VALUE = range(3)
KEPT = -1
PROGRAM_ERROR = 0.02
# So that a variable with thousands of values stays cheap, further outcomes count only as being new ones.
MAX_DISHES, MIN_CHANCE = 64, 2e-4
# The concentrations of a context and of its parent. Each hypothesis has three: without, then with a program.
CONCENTRATIONS = np.array([[(1.0, 1.0), (0.05, 0.5), (10.0, 1.0)], [(4.0, 4.0), (0.1, 1.0), (100.0, 100.0)]])
CONCENTRATION_PRIOR = np.array([[0.4, 0.3, 0.3], [0.25, 0.25, 0.5]])


class Part(NamedTuple):
    """One variable's hypotheses.

    Attributes:
        hypotheses: Each one's `context` and `parent` (rows of `partitions`), `mode`, `origin` (a row of `origins`), and
            `program` or -1.
        partitions: Groupings of the pairs.
        origins: For each state, codes from which a change may be counted. The first row is the variable's own.
        size: The number of its values.
        first: For each program, where each pair's paths start.
        predicted: The variable's code at the end of each path.
    """

    hypotheses: Records
    partitions: Ints
    origins: Ints
    size: int
    first: Ints
    predicted: Ints


class Tables(NamedTuple):
    """Scratch space: for contexts and parents a total and a chain of dishes, each a symbol and its count."""

    places: Records
    dishes: Records

    @classmethod
    def empty(cls, pairs: int, rows: int) -> Tables:
        """Returns room for one hypothesis at a time."""
        return cls(
            records(2 * pairs, total=float, last=np.int64, dishes=np.int64),
            records(2 * rows + 1, count=float, symbol=np.int64, earlier=np.int64),
        )


class Marginals(NamedTuple):
    """A variable's predicted values for each pair.

    Attributes:
        values: Up to a fixed number of codes.
        chances: Their probabilities. What is missing from 1 is the chance of a value that nothing has suggested.
        doubt: One over one more than the steps that the prediction rests on.
    """

    values: Ints
    chances: Floats
    doubt: Floats


@inlined
def _outcome(mode: int, symbol: int, value: int, size: int) -> int:
    return min(max(value + symbol, 0), size - 1) if mode == CHANGE else value if symbol == KEPT else symbol


@inlined
def base_probability(mode: int, value: int, outcome: int, size: int) -> float:
    """The chance of an outcome before any data: no change is likeliest, and in a range a small one is next."""
    if mode != CHANGE:
        return 1 / size if mode == VALUE else 0.5 / size + 0.5 * (outcome == value)
    edges = int(outcome == 0) + int(outcome == size - 1)
    near = 0.4 + 0.2 * edges if outcome == value else 0.2 * (1 + edges) / (1 << min(abs(outcome - value), 60))
    return 0.2 / size + near


@inner
def _matching(tables: Tables, place: int, mode: int, value: int, outcome: int, size: int) -> tuple[float, int]:
    """Returns the count of a place's dishes that give this outcome, and the commonest of them, or 0."""
    count, most, best, index = 0.0, 0.0, 0, tables.places[place].last
    while index:
        dish = tables.dishes[index]
        if _outcome(mode, dish.symbol, value, size) == outcome:
            count += dish.count
            if dish.count > most:
                most, best = dish.count, index
        index = dish.earlier
    return count, best


@inlined
def _serve(tables: Tables, place: int, dish: int, symbol: int, count: float) -> None:
    """Adds to a dish, or starts one. The symbol of dish 0 is the number of the others."""
    if not dish and tables.places[place].dishes < MAX_DISHES:
        tables.places[place].dishes += 1
        tables.dishes[0].symbol += 1
        dish = tables.dishes[0].symbol
        new = tables.dishes[dish]
        new.count, new.symbol, new.earlier = 0.0, symbol, tables.places[place].last
        tables.places[place].last = dish
    tables.dishes[dish].count += count
    tables.places[place].total += count


@inner
def _seat(
    part: Part, index: int, probability: Floats, counts: Counts, order: Ints, tables: Tables, odds: Floats
) -> None:
    """Counts rows under one hypothesis. `odds[action, concentration]` gets their likelihood: a factor and a log."""
    hypothesis, pairs, actions = part.hypotheses[index], part.partitions.shape[1], len(odds)
    mode, program = hypothesis.mode, hypothesis.program
    for row in order:
        pair, outcome, lent = counts.pair[row], part.origins[0, counts.next_state[row]], counts.lent[row]
        value = part.origins[hypothesis.origin, pair // actions]
        place, above = int(part.partitions[hypothesis.context, pair]), pairs + part.partitions[hypothesis.parent, pair]
        own, dish = _matching(tables, place, mode, value, outcome, part.size)
        shared, parents_dish = _matching(tables, above, mode, value, outcome, part.size)
        base = base_probability(mode, value, outcome, part.size)
        if program >= 0 and part.first[program, pair] < part.first[program, pair + 1]:
            base *= PROGRAM_ERROR
            for path in range(part.first[program, pair], part.first[program, pair + 1]):
                base += (1 - PROGRAM_ERROR) * probability[path] * (part.predicted[path] == outcome)
        for level in range(odds.shape[1]):
            near, outer = CONCENTRATIONS[int(program >= 0), level, 0], CONCENTRATIONS[int(program >= 0), level, 1]
            part_of = own + near * (shared + outer * base) / (tables.places[above].total + outer)
            whole, over, under = tables.places[place].total + near, 1.0, 1.0
            for repeat in range(int(lent)):
                over, under = over * (part_of + repeat), under * (whole + repeat)
            factor = odds[counts.action[row], level, 0] * over / under
            if factor < 1e-100:
                odds[counts.action[row], level, 1] += math.log(factor)
                factor = 1.0
            odds[counts.action[row], level, 0] = factor
        symbol = outcome - value if mode == CHANGE else KEPT if mode != VALUE and outcome == value else outcome
        symbol = tables.dishes[parents_dish].symbol if parents_dish else symbol
        if not dish:
            _serve(tables, above, parents_dish, symbol, 1.0)
        _serve(tables, place, dish, symbol, lent)


@inner
def _clear(part: Part, index: int, counts: Counts, tables: Tables) -> None:
    hypothesis, tables.dishes[0].symbol = part.hypotheses[index], 0
    for pair in counts.pair:
        own = tables.places[part.partitions[hypothesis.context, pair]]
        above = tables.places[part.partitions.shape[1] + part.partitions[hypothesis.parent, pair]]
        own.total = above.total = 0.0
        own.last = own.dishes = above.last = above.dishes = 0


@inlined
def _add(marginals: Marginals, pair: int, outcome: int, chance: float, size: int) -> None:
    slots, slot = marginals.values.shape[1], outcome
    if size > slots and chance < MIN_CHANCE:
        return
    if size > slots:
        slot = 0
        while slot < slots and marginals.chances[pair, slot] > 0 and marginals.values[pair, slot] != outcome:
            slot += 1
    if 0 <= slot < slots and outcome >= 0:
        marginals.values[pair, slot] = outcome
        marginals.chances[pair, slot] += chance


@kernel
def infer(
    part: Part,
    probability: Floats,
    counts: Counts,
    order: Ints,
    tables: Tables,
    odds: Floats,
    weights: Floats,
    levels: Floats,
    marginals: Marginals,
) -> None:
    """Finds the likelihood of each hypothesis that has a weight, and adds its predictions to any `marginals`."""
    pairs, actions = part.partitions.shape[1], weights.shape[1]
    for index in range(len(weights)):
        wanted = False
        for action in range(actions):
            wanted |= weights[index, action] > 0
        if not wanted:
            continue
        _seat(part, index, probability, counts, order, tables, odds[index])
        hypothesis = part.hypotheses[index]
        told = int(hypothesis.program >= 0)
        for action in range(actions):
            weight = weights[index, action]
            for state in range(len(marginals.doubt) // actions if weight else 0):
                pair, value = state * actions + action, part.origins[hypothesis.origin, state]
                own = tables.places[part.partitions[hypothesis.context, pair]]
                above = tables.places[pairs + part.partitions[hypothesis.parent, pair]]
                to_own = to_above = to_base = 0.0
                for level in range(levels.shape[2]):
                    each = weight * levels[index, action, level] / (own.total + CONCENTRATIONS[told, level, 0])
                    to_own += each
                    each *= CONCENTRATIONS[told, level, 0] / (above.total + CONCENTRATIONS[told, level, 1])
                    to_above += each
                    to_base += each * CONCENTRATIONS[told, level, 1]
                marginals.doubt[pair] += weight / (1 + own.total)
                for dish, each in ((own.last, to_own), (above.last, to_above)):
                    while dish:
                        outcome = _outcome(hypothesis.mode, tables.dishes[dish].symbol, value, part.size)
                        _add(marginals, pair, outcome, each * tables.dishes[dish].count, part.size)
                        dish = tables.dishes[dish].earlier
                if told:
                    for path in range(part.first[hypothesis.program, pair], part.first[hypothesis.program, pair + 1]):
                        _add(marginals, pair, part.predicted[path], to_base * probability[path], part.size)
        _clear(part, index, counts, tables)
