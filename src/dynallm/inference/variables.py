"""The hypotheses about each variable's next value: which pairs are alike, and what a program predicts."""

from collections.abc import Iterator, Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np

from dynallm.compiled import Flags, Floats, Ints, records
from dynallm.inference import restaurant
from dynallm.inference.counts import Counts, sums
from dynallm.inference.programs import Fit, Program
from dynallm.inference.restaurant import CHANGE, CONCENTRATION_PRIOR, KEPT_OR_VALUE, VALUE, Marginals, Part, Tables
from dynallm.inference.space import Space, numbered
from dynallm.inference.trees import Features, Transitions, Tree
from dynallm.inference.weights import Family, Hypothesis, Weighed, pruned

MAX_VALUES_PREDICTED = 32
TREE = Hypothesis("it follows a decision tree", 0.3)
# A leaf whose outcomes deviate by less than this is not split.
TOLERANCE = 0.15


class Forecast(NamedTuple):
    """What is believed about one variable."""

    weighed: Weighed
    marginals: Marginals


class _Listed(NamedTuple):
    """A hypothesis, and its row of `Part.hypotheses`."""

    hypothesis: Hypothesis
    context: int
    parent: int
    mode: int
    origin: int = 0


class VariableHypotheses:
    """Every hypothesis about a single variable, for all of a world's variables. All seeds share it."""

    def __init__(self, space: Space, programs: Sequence[Program]) -> None:
        self._space, self._partitions = space, list[Ints]()
        self._state, self._action = state, action = np.divmod(np.arange(space.pairs), space.actions)
        self._shared = [self._kept(each.group[state]) for each in space.groupings]
        self._apart = [self._kept(each.group[state] * space.actions + action) for each in space.groupings]
        self._features = Features.of(space, outcome_known=False)
        origins = [[value] for value in space.codes.T]
        listed = [
            [*self._pooled(index), *self._flows(index, own), *self._written(index, programs)]
            for index, own in enumerate(origins)
        ]
        partitions, self._partitions = np.array(self._partitions), []
        starts = np.cumsum([0, *(len(each.pair) for each in programs)])
        first = np.array([each.first for each in programs], np.int64).reshape(-1, space.pairs + 1) + starts[:-1, None]
        self._parts, self._families = [], []
        for index, (variable, own) in enumerate(zip(space.briefing.variables, listed, strict=True)):
            table = records(len(own), **dict.fromkeys((*_Listed._fields[1:], "program"), np.int64))
            table[:] = [(*each[1:], each.hypothesis.program) for each in own]
            predicted = np.concatenate([np.empty(0, np.int64), *(each.codes[:, index] for each in programs)])
            self._parts.append(
                Part(table, partitions, np.array(origins[index]), len(variable.values), first, predicted)
            )
            hypotheses = [each.hypothesis for each in own] + [TREE]
            self._families.append(Family(hypotheses, [each.weights[index] for each in programs]))

    def _kept(self, partition: Ints) -> int:
        self._partitions.append(partition.astype(np.int32))
        return len(self._partitions) - 1

    def _pooled(self, index: int) -> Iterator[_Listed]:
        """The change, or the new value, depends on a few variables."""
        is_range = self._space.briefing.variables[index].is_range
        relative = CHANGE if is_range else KEPT_OR_VALUE
        for grouping, by_state, by_pair in zip(self._space.groupings, self._shared, self._apart, strict=True):
            absolute = KEPT_OR_VALUE if is_range and grouping.words else VALUE
            modes = [relative] if index in grouping.variables else [relative, absolute]
            cause = f"depends on {grouping.words}" if grouping.words else "is the same in every state"
            for mode in modes:
                words, prior = f"its {'change' if mode == CHANGE else 'value'} {cause}", grouping.prior / len(modes)
                yield _Listed(Hypothesis(words, prior), by_pair, self._above(by_pair), mode)
                yield _Listed(Hypothesis(f"{words}, whatever the action", prior / 2), by_state, self._shared[0], mode)

    def _flows(self, index: int, origins: list[Ints]) -> Iterator[_Listed]:
        """A stock gains or loses another variable, as a queue does its servers. Adds each such sum to `origins`."""
        space, variables = self._space, self._space.briefing.variables
        top = len(variables[index].values) - 1
        for place, other in enumerate(variables if variables[index].is_range and not space.briefing.map_shape else ()):
            values = other.values
            if place == index or not isinstance(values, range) or not 1 < max(-values[0], values[-1]) <= top:
                continue
            for verb, sign in (("gains", 1), ("loses", -1)):
                origins.append((origins[0] + sign * (space.codes[:, place] + values[0])).clip(0, top))
                for grouping, by_pair in zip(space.groupings, self._apart, strict=True):
                    if not grouping.words or [variables[each].is_range for each in grouping.variables] == [False]:
                        rest = f"depends on {grouping.words}" if grouping.words else "is the same in every state"
                        words = f"it {verb} {other.name}, and the rest of its change {rest}"
                        hypothesis = Hypothesis(words, grouping.prior / 4)
                        yield _Listed(hypothesis, by_pair, self._above(by_pair), CHANGE, len(origins) - 1)

    def _written(self, index: int, programs: Sequence[Program]) -> Iterator[_Listed]:
        """A program is right, or at least right about which pairs are alike."""
        space, variable = self._space, self._space.briefing.variables[index]
        value, mode = space.codes[:, index], CHANGE if variable.is_range else KEPT_OR_VALUE
        for number, program in enumerate(programs):
            before, after = value[program.pair // space.actions], program.codes[:, index]
            alike = program.alike(after - before if variable.is_range else np.where(after == before, -2, after))
            chain = [alike, numbered(alike * space.actions + self._action)]
            chain.append(numbered(chain[1] * len(variable.values) + value[self._state]))
            everywhere, by_action, by_value = map(self._kept, chain)
            for words, prior, context, parent in (
                ("", 0.4, by_action, everywhere),
                (", corrected", 0.3, by_action, self._apart[0]),
                (f", corrected for each {variable.name}", 0.2, by_value, by_action),
                (", with exceptions", 0.2, self._apart[-1], by_action),
            ):
                yield _Listed(Hypothesis("program {}" + words, prior, number), context, parent, mode)

    def _above(self, context: int) -> int:
        """A group's outcomes are drawn around its action's, and those around all actions'."""
        return self._shared[0] if context == self._apart[0] else self._apart[0]

    def _grown(self, index: int, counts: Counts) -> tuple[Part, Floats]:
        """The change depends on the leaf of a fitted tree. Also returns each action's share of its log prior."""
        space, part, is_range = self._space, self._parts[index], self._space.briefing.variables[index].is_range
        steps = Transitions(counts.pair // space.actions, counts.action, counts.next_state)
        old, new = part.origins[0, steps.state], part.origins[0, steps.next_state]
        changes = new - old if is_range else (new != old) * (new + 1)
        tree = Tree(self._features, steps, counts.lent, changes.astype(float), TOLERANCE)
        partitions = np.zeros((2, space.pairs), np.int32)
        partitions[0] = tree.leaves(Transitions(self._state, self._action, self._state))
        row = np.array([(0, 1, CHANGE if is_range else KEPT_OR_VALUE, 0, -1)], part.hypotheses.dtype)
        share = counts.lent * tree.log_priors()[partitions[0, counts.pair]] * tree.counts[0] / max(counts.lent.sum(), 1)
        return part._replace(hypotheses=row, partitions=partitions), sums(counts.action, share, space.actions)

    def forecasts(self, counts: Counts, fits: Sequence[Fit], trust: float, tried: Flags) -> list[Forecast]:
        """Weighs each variable's hypotheses by their marginal likelihood, and averages their predictions."""
        probability = np.concatenate([np.empty(0), *(each.probability for each in fits)])
        tables, forecasts = Tables.empty(self._space.pairs, len(counts.pair)), []
        for index, (part, family) in enumerate(zip(self._parts, self._families, strict=True)):
            grown, log_prior = self._grown(index, counts)
            parts = (part, slice(-1)), (grown, slice(-1, None))
            # A change near an end of the range may have been clipped, so it is counted last, when the others are known.
            value = part.origins[0, counts.pair // len(tried)]
            order = np.argsort(np.abs(2 * value - part.size + 1), kind="stable")
            order, shape = order[counts.lent[order] > 0], (len(family.hypotheses), len(tried))
            odds = np.zeros((*shape, CONCENTRATION_PRIOR.shape[1], 2))
            odds[..., 0] = CONCENTRATION_PRIOR[(family.programs >= 0).astype(int), None]
            odds[-1, ..., 1], every = log_prior[:, None], np.ones(shape)
            for each, own in parts:
                restaurant.infer(
                    each, probability, counts, order, tables, odds[own], every[own], np.ones((*shape, 1)), _NONE
                )
            logs = np.log(odds[..., 0]) + odds[..., 1]
            evidence = reduce(np.logaddexp, logs.T).T
            weighed, levels = family.weigh(evidence, trust, tried), np.exp(logs - evidence[..., None])
            marginals = _blank(self._space.pairs, min(part.size, MAX_VALUES_PREDICTED))
            kept = pruned(weighed.weights)
            for each, own in parts:
                restaurant.infer(each, probability, counts, order, tables, odds[own], kept[own], levels[own], marginals)
            forecasts.append(Forecast(weighed, marginals))
        return forecasts


def _blank(pairs: int, slots: int) -> Marginals:
    return Marginals(np.zeros((pairs, slots), np.int32), np.zeros((pairs, slots)), np.zeros(pairs))


_NONE = _blank(0, 0)
