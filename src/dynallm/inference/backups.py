"""Bellman backups in an expected world, for many value functions at once."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import sparse

from dynallm.compiled import Floats, Ints
from dynallm.inference.counts import Counts, sums
from dynallm.inference.posterior import Posterior
from dynallm.inference.space import Space
from dynallm.inference.successors import Model

# The least chance that is left for an outcome that nothing has suggested, when a prediction is scored.
MIN_NOVELTY = 1e-4


class Backups(NamedTuple):
    """An expected world in which each pair's outcome is a mixture of some sources, which pairs may share.

    Attributes:
        space: The world's variables.
        counts: The data.
        unit: An ordinary difference between rewards.
        sources: A model with a row for each source, in place of each pair.
        mixture: The weight of each source (column) for each pair.
        variance: For each pair, the variance of a mean over its outcomes, as a share of that of one draw.
        novelty: For each pair, the chance of an outcome that its sources do not list.
        reward_variance: For each pair, the variance of the mean reward of those outcomes.
    """

    space: Space
    counts: Counts
    unit: float
    sources: Model
    mixture: sparse.csr_array
    variance: Floats
    novelty: Floats
    reward_variance: Floats

    @classmethod
    def of(cls, posterior: Posterior) -> Backups:
        """Returns a posterior's own mean, in which each pair is its own source."""
        space, predicted = posterior.hypotheses.space, posterior.prediction
        own = sparse.eye_array(space.pairs, format="csr")
        doubts = predicted.variance, predicted.novelty, predicted.reward_variance
        return cls(space, posterior.counts, posterior.unit, predicted.model, own, *doubts)

    @property
    def borrowed(self) -> Floats:
        """For each pair, the share of what is known of it that comes from other pairs."""
        return np.asarray((1 - self.counts.visits * self.variance).clip(0))

    def mean(self, of_edges: Floats) -> Floats:
        """Returns each pair's mean of a value on the sources' edges."""
        return np.asarray(self.mixture @ self.sources.by_pair(of_edges))

    def onward(self, choice: sparse.csr_array | None = None) -> Callable[[Floats], Floats]:
        """Returns what maps columns of states' values to their discounted means after each pair.

        Args:
            choice: Mixtures of pairs, a row for each, to take the place of the pairs.
        """
        mixture, model = self.mixture if choice is None else choice @ self.mixture, self.sources
        weights = self.space.briefing.gamma * model.probability * (1 - model.ending)
        steps = sparse.csr_array((weights, model.next_state, model.first), (mixture.shape[1], len(self.space.codes)))
        if mixture.nnz == mixture.shape[0]:
            direct = mixture @ steps
            return lambda values: np.asarray(direct @ values)
        used = np.unique(mixture.indices)
        mixture, steps = mixture[:, used], steps[used]
        return lambda values: np.asarray(mixture @ (steps @ values))

    def chances(self, pair: Ints, next_state: Ints) -> Floats:
        """Returns the probability of some outcomes. What is novel is spread evenly over the states."""
        model, states, mixed = self.sources, len(self.space.codes), self.mixture[pair].tocoo()
        keys = np.repeat(np.arange(len(model.first) - 1) * states, np.diff(model.first)) + model.next_state
        order, wanted = np.argsort(keys), mixed.col.astype(np.int64) * states + next_state[mixed.row]
        edge = order[np.searchsorted(keys, wanted, sorter=order).clip(max=len(keys) - 1)]
        listed = sums(mixed.row, mixed.data * model.probability[edge] * (keys[edge] == wanted), len(pair))
        novelty = self.novelty[pair].clip(MIN_NOVELTY)
        return np.asarray((1 - novelty) * listed + novelty / states)
