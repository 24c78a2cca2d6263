"""The hypotheses about the reward and the ending, each given the next state.

They are weighed by how well they predict each pair from the others (Geisser and Eddy 1979), which needs no prior on
the size of the rewards.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from dynallm.compiled import Flags, Floats, Ints, records
from dynallm.inference import groups
from dynallm.inference.claims import CREDENCE, untested_reward
from dynallm.inference.counts import Counts, lower_median, sums
from dynallm.inference.endings import Endings
from dynallm.inference.forest import Forest
from dynallm.inference.groups import AIMED, STAYED, USUAL, Groups, Target
from dynallm.inference.linear import LinearHypotheses
from dynallm.inference.programs import Fit, Program
from dynallm.inference.space import Space, numbered
from dynallm.inference.successors import Edges
from dynallm.inference.trees import Features
from dynallm.inference.weights import Family, Hypothesis, Weighed, pruned

REWARD, ENDING = range(2)
# The widths of a hypothesis's errors, in units of an ordinary difference between rewards.
WIDTHS = np.array([0.05, 0.3, 2.0])
ENDING_ERROR = 0.005
# The likelihood of a hypothesis that ignores where a step leads, once that has been seen to matter.
CONTRADICTED = 0.005
# An ending is mostly a matter of the state reached, whatever the action. That multiplies a hypothesis's prior by this.
ON_ARRIVAL = 10.0
# A forest fits whatever was seen, so it needs clear evidence to displace a hypothesis that also speaks of the unseen.
FOREST = Hypothesis("it follows a decision tree", 0.2)


class Signal(NamedTuple):
    """What is believed about the reward or the ending.

    Attributes:
        weighed: The hypotheses and their weights.
        mean: The prediction for each edge.
        disagreement: Its variance over the hypotheses.
        doubt: One over one more than the steps that it rests on.
    """

    weighed: Weighed
    mean: Floats
    disagreement: Floats
    doubt: Floats


class SignalHypotheses:
    """Every hypothesis about the reward and the ending. All seeds share it."""

    def __init__(self, space: Space, programs: Sequence[Program]) -> None:
        self._space, self.linear = space, LinearHypotheses(space, programs)
        self._features = Features.of(space, outcome_known=True)
        state, action = np.divmod(np.arange(space.pairs), space.actions)
        before, after = [0 * action, action], [each.group for each in space.groupings]
        listed = [(Hypothesis("it is the same in every state", 1.0), 1, 0, 0)]
        listed.append((Hypothesis("it depends on whether the state changes", 0.3), 1, STAYED, 0))
        for number, grouping in enumerate(space.groupings[1:], 1):
            names, prior = grouping.words, grouping.prior
            before += [grouping.group[state] * space.actions + action, grouping.group[state]]
            listed += [
                (Hypothesis(f"it depends on {names}", prior), len(before) - 2, 0, 0),
                (Hypothesis(f"it depends on {names}, whatever the action", prior / 2), len(before) - 1, 0, 0),
                (Hypothesis(f"it depends on the next {names}", prior / 2), 1, number, 0),
                (Hypothesis(f"it depends on the next {names}, whatever the action", prior / 2), 0, number, 0),
                (Hypothesis(f"it depends on the next {names}, plus the action's own", prior / 2), 0, number, USUAL),
            ]
        if space.briefing.map_shape:
            listed.append((Hypothesis("it depends on the cell aimed at", 20.0), AIMED, 0, 0))
            listed.append((Hypothesis("it depends on the cell reached", 5.0), 0, len(after) - 1, 0))
        branches = len(before)
        before += [each.branches for each in programs]
        self._tables, self._families = [], []
        for signal in (REWARD, ENDING):
            own = list(listed)
            if signal == ENDING and not space.briefing.map_shape:
                own = [(row[0]._replace(prior=row[0].prior * ON_ARRIVAL ** (row[1] == 0)), *row[1:]) for row in own]
            for number, program in enumerate(programs):
                before.append(numbered(program.alike(program.signals[:, signal].round(9)) * space.actions + action))
                name, given = "program {}", number + 2
                own += [
                    (Hypothesis(name, 1.0, number), 0, 0, given),
                    (Hypothesis(f"{name}, corrected", 1.0, number), len(before) - 1, 0, given),
                    (Hypothesis(f"it depends on the branch of {name}", 0.5, number), branches + number, 0, 0),
                    (Hypothesis(f"{name}, corrected for each next state", 0.5, number), 0, len(after) - 1, given),
                ]
            table = records(len(own), **dict.fromkeys(("before", "after", "base", "width"), np.int64))
            table[:] = [(*row, 2 if row[1] == STAYED else space.groupings[row[1]].size) for _, *row in own]
            self._tables.append(table)
            self._families.append(
                Family(
                    [each for each, *_ in own] + self.linear.hypotheses * (signal == REWARD) + [FOREST],
                    [each.weights[signal - 2] for each in programs],
                )
            )
        self._before, self._after = np.array(before, np.int32), np.array(after, np.int32)

    def forecasts(
        self,
        counts: Counts,
        fits: Sequence[Fit],
        trust: float,
        record: Floats,
        unit: float,
        aimed: Ints,
        edges: Edges,
        first: Ints,
    ) -> tuple[Signal, Signal]:
        """Returns the reward and the ending of some edges, which are sorted by pair and start at `first`."""
        actions, endings = self._space.actions, Endings.of(counts, unit)
        seen, unseen = _Bases(fits, counts.pair, counts.next_state), _Bases(fits, edges.pair, edges.next_state)
        tried, action = np.bincount(counts.action, minlength=actions) > 0, edges.pair % actions

        def forecast(signal: int, values: Floats, scatter: Floats, size: float) -> Signal:
            nonlocal record
            family, table = self._families[signal], self._tables[signal]
            if signal == ENDING and not values.any() and not any(each.program.paths.terminated.any() for each in fits):
                nothing = family.weigh(np.zeros((len(family.hypotheses), actions)), trust, tried)
                return Signal(nothing, *np.zeros((3, len(edges.pair))))
            usual, of_others = (each * (signal == REWARD) for each in usual_values(values, counts.action, actions))
            noise = noise_of(counts, scatter, actions)
            grouped = Groups(table, self._before, self._after, aimed)
            bases = seen.of(signal, range(len(fits)), of_others)
            target = Target(values, bases, usual, noise / size**2, np.zeros((2 * self._space.pairs, 2)))
            predicted = np.empty((len(family.hypotheses), len(values)))
            groups.held_out(grouped, counts, target, predicted)
            forest = Forest(self._features, counts, actions, values, WIDTHS[0] * size)
            predicted[-1] = forest.held_out
            if signal == REWARD:
                noises = noise[counts.action] / counts.times
                lines = self.linear.fit(counts, self.terms(counts, fits), *_line_settings(values, noises, unit))
                predicted[len(table) : -1] = lines.held_out
                evidence = _reward_evidence(predicted, counts, noises, unit, actions)
            else:
                evidence = _ending_evidence(predicted, counts, actions)
            if _differs_within_a_pair(values, counts, noise):  # Held-out pairs cannot show this of a single prize.
                evidence[np.flatnonzero(table["before"] == AIMED)] += np.log(CONTRADICTED)
            weighed = family.weigh(evidence, trust, tried, record)
            record = (record + weighed.of_programs(len(fits)).mean(axis=1)) / 2
            weights, out = pruned(weighed.weights), np.zeros((3, len(edges.pair)))
            wanted = set(family.programs[: len(table)][weights[: len(table)].any(axis=1)].tolist()) - {-1}
            bases[USUAL] = usual[counts.action]
            groups.predict(
                grouped, counts, target, weights, edges, first, unseen.of(signal, wanted, usual[action]), out
            )
            if weights[-1].any():
                out += weights[-1, action] * forest.predict(edges, usual[action])
            if (linear := weights[len(table) : -1]).any():
                (total, variance), own = self.linear.predict(lines, linear, fits, edges), linear.sum(axis=0)[action]
                out[0] += total
                out[1] += (total - own * usual[action]) ** 2 / own.clip(1e-300) + variance[edges.pair]
                out[2] += own / (1 + np.bincount(counts.action, minlength=actions))[action]
            return Signal(weighed, out[0], (out[1] - (out[0] - usual[action]) ** 2).clip(0), out[2])

        def chance_of(ended: Floats) -> Signal:
            return forecast(ENDING, ended, counts.times * ended * (1 - ended), 1.0)

        reward = forecast(REWARD, counts.reward, counts.scatter, unit)
        ending = success = chance_of(counts.ending)
        if endings.failed.any():
            success = chance_of(counts.ending * ~endings.failed)
            ending = ending._replace(mean=np.minimum(ending.mean, endings.most_endings(reward.mean, success.mean)))
        claimed = untested_reward([each.program for each in fits], counts)[edges.pair]
        mean = endings.given_success(reward.mean - claimed.clip(0), success.mean) + claimed.clip(0)
        lost = 1 - reward.weighed.of_programs(len(fits)).sum(axis=0)
        return reward._replace(mean=mean + CREDENCE * lost[action] * claimed), ending

    def terms(self, counts: Counts, fits: Sequence[Fit]) -> Floats:
        """Returns what each term of each program's reward is expected to have been, in each row."""
        own = (each.parts(counts.pair, counts.next_state)[:, :-1] for each in fits)
        return np.hstack([np.empty((len(counts.pair), 0)), *own])

    def factors(self, counts: Counts, fits: Sequence[Fit], unit: float) -> list[Floats]:
        """Returns the factors on each program's terms that best explain the rewards."""
        noises = noise_of(counts, counts.scatter, self._space.actions)[counts.action] / counts.times
        terms, settings = self.terms(counts, fits), _line_settings(counts.reward, noises, unit)
        return [self.linear.factors_of(number, counts, terms, *settings) for number in range(len(fits))]


class _Bases:
    """What the programs predict for some transitions, each worked out when it is first wanted."""

    def __init__(self, fits: Sequence[Fit], pair: Ints, next_state: Ints) -> None:
        self._fits, self._pair, self._next_state = fits, pair, next_state
        self._known: dict[int, tuple[Floats, Floats]] = {}

    def of(self, signal: int, wanted: Sequence[int] | set[int], usual: Floats) -> Floats:
        bases = np.zeros((2 + len(self._fits), len(self._pair)))
        bases[USUAL] = usual
        for number in wanted:
            if number not in self._known:
                self._known[number] = self._fits[number].signals(self._pair, self._next_state)
            means, likelihood = self._known[number]
            bases[number + 2] = np.where(likelihood > 0, means[:, signal], usual)
        return bases


def _differs_within_a_pair(values: Floats, counts: Counts, noise: Floats) -> bool:
    """Whether a signal that has no noise has turned on where a step led."""
    return not noise.any() and bool(((np.diff(counts.pair) == 0) & ~np.isclose(values[1:], values[:-1])).any())


def usual_values(values: Floats, action: Ints, actions: int) -> tuple[Floats, Floats]:
    """Returns each action's median, and for each row that of the action's other rows. The fallback is that of all."""
    sizes, ranked = np.bincount(action, minlength=actions), np.append(values[np.lexsort((values, action))], 0.0)
    starts, overall = np.cumsum(sizes) - sizes, lower_median(values)
    middle = (starts + (sizes - 2) // 2)[action]
    of_others = np.where(sizes[action] > 1, ranked[middle + (values <= ranked[middle])], overall)
    return np.where(sizes > 0, ranked[starts + (sizes - 1) // 2], overall), of_others


def noise_of(counts: Counts, scatter: Floats, actions: int) -> Floats:
    """Returns each action's variance between repeats of the very same transition."""
    return np.asarray(sums(counts.action, scatter, actions) / sums(counts.action, counts.times - 1, actions).clip(1))


def _line_settings(rewards: Floats, noises: Floats, unit: float) -> tuple[Floats, float]:
    return noises + (WIDTHS[0] * unit) ** 2, max(unit, 2 * lower_median(np.abs(rewards - lower_median(rewards))))


def _reward_evidence(predicted: Floats, counts: Counts, noises: Floats, unit: float, actions: int) -> Floats:
    squares = noises[:, None] + (WIDTHS * unit) ** 2
    scores = np.zeros((len(predicted), actions, len(WIDTHS), 2))
    scores[..., 0] = 1
    groups.cauchy_scores(predicted, counts.reward, counts.action, squares, scores)
    logs = -np.log(scores[..., 0]) - scores[..., 1] - np.eye(actions)[counts.action].T @ np.log(squares) / 2
    return np.asarray(logs.max(axis=2))


def _ending_evidence(predicted: Floats, counts: Counts, actions: int) -> Floats:
    chance = predicted.clip(ENDING_ERROR, 1 - ENDING_ERROR)
    ended: Flags = counts.ending > 0
    logs = np.log1p(-chance) * (1 - counts.ending)
    logs[:, ended] += np.log(chance[:, ended]) * counts.ending[ended]
    return np.asarray(logs @ (np.eye(actions)[counts.action] * counts.lent[:, None]))
