"""The hypothesis that a number follows from a few tests on the step, as in TEXPLORE (Hester and Stone 2013)."""

import numpy as np

from dynallm.compiled import Floats
from dynallm.inference.counts import Counts
from dynallm.inference.successors import Edges
from dynallm.inference.trees import Features, Transitions, Tree

TREES = 5


class Forest:
    """Trees that each leave out a share of the pairs.

    Where the data cannot tell, they test different features, at different thresholds (Geurts, Ernst and Wehenkel 2006).

    Attributes:
        held_out: The prediction for each row of the counts, by the tree that has not seen its pair.
    """

    def __init__(self, features: Features, counts: Counts, actions: int, values: Floats, tolerance: float) -> None:
        steps = Transitions(counts.pair // actions, counts.action, counts.next_state)
        fold, weights = np.cumsum(np.diff(counts.pair, prepend=-1) > 0) % TREES, counts.lent.clip(1)
        tastes = np.random.default_rng(0).gumbel(-np.euler_gamma, size=(TREES, len(features.prior)))
        self._actions, self._trees, self.held_out = actions, [], np.empty(len(values))
        for number, taste in enumerate(tastes):
            own, gap = features._replace(prior=features.prior + taste), (number + 0.5) / TREES
            self._trees.append(tree := Tree(own, steps, weights * (fold != number), values, tolerance, gap))
            np.copyto(self.held_out, tree.means[tree.leaves(steps)], where=fold == number)

    def predict(self, edges: Edges, usual: Floats) -> Floats:
        """Returns each edge's mean prediction, its mean square around `usual`, and one over one more than its data."""
        steps, out = Transitions(*np.divmod(edges.pair, self._actions), edges.next_state), np.zeros((3, len(usual)))
        for tree in self._trees:
            leaves = tree.leaves(steps)
            out[0] += (mean := tree.means[leaves])
            out[1] += (mean - usual) ** 2
            out[2] += (1 / (1 + tree.counts))[leaves]
        return out / TREES
