"""One posterior over all hypotheses."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from dynallm.compiled import Floats, Ints
from dynallm.inference import maps
from dynallm.inference.counts import Counts, lower_median, sums, unit_of
from dynallm.inference.exceptions import own_offsets, pooled_share
from dynallm.inference.lattice import map_lattice
from dynallm.inference.outliers import rare_costs
from dynallm.inference.programs import Fit, Program
from dynallm.inference.signals import Signal, SignalHypotheses
from dynallm.inference.space import Space
from dynallm.inference.successors import Edges, Model, look_up, merged, product, starts
from dynallm.inference.variables import VariableHypotheses
from dynallm.inference.weights import Family, Hypothesis, Weighed, pruned

# The chance that a program which is right about the whole next state is wrong about one step.
JOINT_ERROR = 0.005
# The weight of the guess that nothing changes, for where nothing else is known.
FAINT = 1e-6
# A successor that was never seen is dropped below this share of its pair's norm, which grows with the world.
MIN_CHANCE, LARGEST_DROPPED = 1e-4, 0.06
# Where a pair is untried, a rare cost may be so many times what it has been nearby.
WORSE = 5.0
# However well the programs have done, they may have missed this share of what other hypotheses would.
MIN_UNFORESEEN = 0.03


class Hypotheses:
    """A set of hypotheses, which always holds plain counts. All seeds share it.

    Args:
        space: The world's variables.
        pooled: Whether it holds every hypothesis that needs no model.
        programs: Simulators, each part of which is a hypothesis too. They need `pooled`.
    """

    def __init__(self, space: Space, pooled: bool = True, programs: Sequence[Program] = ()) -> None:
        self.space, self.pooled, self.programs = space, pooled, programs
        if pooled:
            self.variables, self.signals = VariableHypotheses(space, programs), SignalHypotheses(space, programs)
            self.targets = map_lattice(space.briefing).target if space.briefing.map_shape else None
            whole = [Hypothesis("program {}", 1.0, each) for each in range(len(programs))]
            on_map = [Hypothesis("moves on a map", 10.0)] * (self.targets is not None)
            self.joint = Family(
                [Hypothesis("the variables are independent", 1.0), *whole, *on_map],
                [each.weights[:-2].min(axis=0) for each in programs],
            )


class Prediction(NamedTuple):
    """The posterior mean of the world, and how uncertain it is.

    Attributes:
        model: The mean.
        variance: For each pair, the variance of a mean over its edges, as a share of that of one draw.
        novelty: For each pair, the chance of a next state that no edge lists.
        reward_variance: For each pair, the variance of its mean reward.
    """

    model: Model
    variance: Floats
    novelty: Floats
    reward_variance: Floats


class Posterior:
    """What some counts say about some hypotheses.

    Args:
        hypotheses: What may be true.
        counts: What was seen.
        trust: The weight of the programs before any data.
        hints: What is expected of a map.

    Attributes:
        prediction: The world as it is expected to be.
        parts: The weighed hypotheses for each variable, the reward and the ending. Empty with counts alone.
        joint: Those for the whole next state. The first is that the variables are independent, as in `parts`.
        survey: What is believed about the map, if there is one.
    """

    def __init__(
        self, hypotheses: Hypotheses, counts: Counts, trust: float = 0.5, hints: maps.Hints | None = None
    ) -> None:
        self.hypotheses, self.counts, self.trust = hypotheses, counts, trust
        self._hints = hints or maps.Hints.blank(len(hypotheses.space.codes), hypotheses.space.actions)
        self.fits: list[Fit] = [each.fit(counts) for each in hypotheses.programs]
        self.parts: list[Weighed] = []
        self.joint: Weighed | None = None
        self.survey: maps.Survey | None = None
        pairs = hypotheses.space.pairs
        sources, novelty, doubt = self._pool() if hypotheses.pooled else ([], np.ones(pairs), np.ones(pairs))
        edges, rows, share, variance = self._with_counts(sources, novelty)
        first = starts(edges.pair, pairs)
        reward, ending, reward_variance = self._signals(edges, first, rows)
        model = Model(first, edges.next_state, edges.weight, reward, ending)
        variance = np.minimum(variance + share**2 * doubt, 1)
        self.prediction = Prediction(model, variance, share * novelty, reward_variance)

    @property
    def part_names(self) -> list[str]:
        """The names of the variables, and then "reward" and "ending"."""
        return [*(each.name for each in self.hypotheses.space.briefing.variables), "reward", "ending"]

    def shares(self) -> Floats:
        """Returns the weight of each program, for each part and action."""
        assert self.joint is not None
        shares = np.stack([each.of_programs(len(self.fits)) for each in self.parts], axis=1)
        variables = self.hypotheses.space.codes.shape[1]
        shares[:, :variables] = (
            shares[:, :variables] * self.joint.weights[0] + self.joint.of_programs(len(self.fits))[:, None]
        )
        return shares

    def likeliest(self, numbers: Ints | None = None) -> dict[str, dict[str, dict[str, str | float]]]:
        """Returns the likeliest hypothesis in words, and its weight, for each part and action.

        Args:
            numbers: The place of each program in the order in which they are shown.
        """
        assert self.joint is not None
        stated: dict[str, dict[str, dict[str, str | float]]] = {}
        for index, (name, part) in enumerate(zip(self.part_names, self.parts, strict=True)):
            rivals, weights = [*part.family.hypotheses], part.weights
            if index < len(self.parts) - 2:
                rivals += self.joint.family.hypotheses[1:]
                weights = np.vstack([weights * self.joint.weights[0], self.joint.weights[1:]])
            for action, column in zip(self.hypotheses.space.briefing.actions, weights.T, strict=True):
                words, _, program = rivals[column.argmax()]
                if 0 <= program < len(self.fits):
                    words = words.replace("{}", str(1 + (program if numbers is None else numbers[program])), 1)
                stated.setdefault(name, {})[action] = {"hypothesis": words, "weight": round(float(column.max()), 3)}
        return stated

    @cached_property
    def unit(self) -> float:
        """What is at stake in an ordinary step, by the rewards seen or, while those are all alike, by the programs'."""
        guessed = (each.program.signals[:: 1 + len(each.probability) // 1000, 0] for each in self.fits)
        can_end = bool(self.counts.ending.any())
        seen = unit_of(self.counts.reward, can_end, self.counts.times)
        return seen or next(filter(None, (unit_of(each, can_end) for each in guessed)), 1.0)

    @cached_property
    def unforeseen(self) -> float:
        """Falls from 1 as the programs prove to know more than the other hypotheses do.

        It is the geometric mean of the Bayes factors against them, on the next state and on the reward.
        """
        if not self.fits:
            return 1.0
        left = np.log((1 - self.shares().sum(axis=0)).clip(1e-6) / (1 - self.trust)).sum(axis=1)
        odds = np.clip([left[:-2].sum(), left[-2]], np.log(MIN_UNFORESEEN), -np.log(MIN_UNFORESEEN))
        return float(min(np.exp(odds.mean()), 1))

    def _pool(self) -> tuple[list[Edges], Floats, Floats]:
        """Returns the pooled successors, and for each pair the chance of another one and the doubt."""
        hypotheses, counts, space = self.hypotheses, self.counts, self.hypotheses.space
        tried = np.bincount(counts.action, minlength=space.actions) > 0
        forecasts = hypotheses.variables.forecasts(counts, self.fits, self.trust, tried)
        self.parts += [each.weighed for each in forecasts]
        evidence = [sum(each.weighed.evidence for each in forecasts)]
        for fit in self.fits:
            likelihood = fit.given(np.empty((len(fit.probability), 0)), counts.pair, counts.next_state)[1]
            likelihood = (1 - JOINT_ERROR) * likelihood + JOINT_ERROR / len(space.codes)
            evidence.append(sums(counts.action, counts.lent * np.log(likelihood), space.actions))
        if hypotheses.targets is not None:
            self.survey = maps.survey(hypotheses.targets, counts, self._hints)
            evidence.append(self.survey.evidence)
        self.joint = hypotheses.joint.weigh(np.array(evidence), self.trust / 2, tried)
        weights = np.tile(pruned(self.joint.weights), len(space.codes))
        marginals = [each.marginals for each in forecasts]
        listed = np.prod([each.chances.sum(axis=1) for each in marginals], axis=0)
        sources = [product(space, marginals, weights[0] * listed.clip(FAINT))]
        doubt = weights[0] * np.max([each.doubt for each in marginals], axis=0)
        for fit, own in zip(self.fits, weights[1:], strict=False):
            if own.any():
                program = fit.program
                kept = (own[program.pair] > 0) & (program.next_state >= 0)
                sources.append(
                    Edges(program.pair[kept], program.next_state[kept], (own[program.pair] * fit.probability)[kept])
                )
                doubt += own / np.tile(1 + sums(counts.action, counts.lent, space.actions), len(space.codes))
        if self.survey:
            edges = self.survey.edges
            sources.append(edges._replace(weight=edges.weight * weights[-1, edges.pair]))
            doubt += weights[-1] * self.survey.doubt
        return (
            sources,
            (1 - np.sum([sums(each.pair, each.weight, space.pairs) for each in sources], axis=0)).clip(0),
            doubt,
        )

    def _with_counts(self, sources: list[Edges], novelty: Floats) -> tuple[Edges, Ints, Floats, Floats]:
        """Mixes in each pair's own counts. Returns the edges, the edge of each row, and what `pooled_share` does."""
        counts, space = self.counts, self.hypotheses.space
        pairs, states, everywhere = space.pairs, len(space.codes), np.arange(space.pairs)
        own = Edges(counts.pair, counts.next_state, np.zeros(len(counts.pair)))
        edges = merged([*sources, own, Edges(everywhere, everywhere // space.actions, np.full(pairs, FAINT))], states)
        rows = np.empty(len(own.pair), np.int64)
        look_up(starts(edges.pair, pairs), edges, own.pair, own.next_state, rows)
        weight = edges.weight
        weight *= ((1 - novelty).clip(FAINT) / sums(edges.pair, weight, pairs))[edges.pair]
        share, variance = pooled_share(counts, weight[rows] + novelty[own.pair].clip(JOINT_ERROR) / states)
        weight *= share[edges.pair]
        weight[rows] += (1 - share[own.pair]) * counts.times / counts.visits[own.pair]
        least = np.clip(pairs * 1e-5, MIN_CHANCE, LARGEST_DROPPED) * sums(edges.pair, weight**2, pairs) ** 0.5
        kept = weight >= least[edges.pair]
        kept[rows] = True
        edges = edges.among(kept)
        edges.weight[:] /= sums(edges.pair, edges.weight, pairs)[edges.pair]
        return edges, np.cumsum(kept)[rows] - 1, share, variance

    def _signals(self, edges: Edges, first: Ints, rows: Ints) -> tuple[Floats, Floats, Floats]:
        """Returns each edge's reward and ending, and the variance of each pair's reward."""
        counts, pairs, size = self.counts, self.hypotheses.space.pairs, len(edges.pair)
        if self.hypotheses.pooled:
            aimed = self.survey.aimed if self.survey else np.empty(0, np.int64)
            found: tuple[Signal, Signal] = self.hypotheses.signals.forecasts(
                counts, self.fits, self.trust, self.shares().mean(axis=(1, 2)), self.unit, aimed, edges, first
            )
            self.parts += [each.weighed for each in found]
            reward, ending = found[0].mean, found[1].mean.clip(0, 1)
            cost, square = rare_costs(self.hypotheses.space, counts, counts.reward - reward[rows], self.unit, edges)
            reward, doubt, disagreement = reward + cost, found[0].doubt, found[0].disagreement + WORSE**2 * square
        else:
            reward, (ending, disagreement) = np.full(size, lower_median(counts.reward)), np.zeros((2, size))
            doubt = np.ones(size)
        spread = max(self.unit, lower_median(np.abs(counts.reward - lower_median(counts.reward))))
        unseen = sums(edges.pair, edges.weight * (disagreement + spread**2 * doubt), pairs)
        offsets, variances = own_offsets(counts, counts.reward - reward[rows], self.unit)
        # A transition that was seen keeps its own ending. The pool has a say only if some have both ended and not.
        steps = self.hypotheses.pooled and ((counts.ending > 0) & (counts.ending < 1)).any()
        ending[rows] = (counts.times * counts.ending + steps * ending[rows]) / (counts.times + steps)
        reward = reward + offsets[edges.pair]
        return reward, ending, np.where(counts.visits > 0, variances, unseen)
