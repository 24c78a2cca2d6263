"""Bayesian model averaging, for each action."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from dynallm.compiled import Flags, Floats

MAX_KEPT, MIN_KEPT = 16, 0.01
# Data can raise even a part that a user believes not at all.
MIN_BELIEF = 0.02
# In a prior, a record on other actions or parts counts this many times as much as what was believed at first.
SHARING = 3.0


class Hypothesis(NamedTuple):
    """A hypothesis in words, its prior weight among its kind, and the program that it comes from, or -1.

    In the words of one that does, {} stands for that program's number.
    """

    words: str
    prior: float
    program: int = -1


class Family:
    """The rival hypotheses about one part of a transition.

    Args:
        hypotheses: The rivals. One that draws on all programs has a `program` past the last.
        belief: For each program, from 0 to 1, how far it is believed about this part under each action.
    """

    def __init__(self, hypotheses: Sequence[Hypothesis], belief: Sequence[Floats] = ()) -> None:
        self.hypotheses, self.programs = hypotheses, np.array([each.program for each in hypotheses])
        prior, told = np.array([[each.prior] for each in hypotheses]), self.programs[:, None] >= 0
        self._plain, self._told = prior * ~told / prior[~told].sum(), 0 * prior
        if len(belief):
            rows = np.maximum([*belief, np.mean(belief, axis=0)], MIN_BELIEF)
            self._told = prior * told * rows[self.programs]
            self._told *= rows[:-1].sum(axis=0).clip(max=1) / self._told.sum(axis=0)

    def weigh(self, evidence: Floats, trust: float, tried: Flags, record: Floats | None = None) -> Weighed:
        """Applies Bayes' rule.

        Args:
            evidence: The log-likelihood of each action's data under each hypothesis.
            trust: The weight that the programs' hypotheses share before any data.
            tried: Which actions have data.
            record: Each program's weight in other parts. One that fails there is believed less here.
        """
        told = trust * self._told
        if record is not None and len(record):
            relative = np.append(record, record.mean()) * len(record) / trust
            told *= ((1 + SHARING * relative) / (1 + SHARING))[self.programs, None]
            told /= (told.sum(axis=0) / trust).clip(1)
        return Weighed(self, *weigh(told + (1 - told.sum(axis=0)) * self._plain, evidence, tried))


class Weighed(NamedTuple):
    """The posterior weight of each hypothesis (row) for each action, and the log evidence of each action's data."""

    family: Family
    weights: Floats
    evidence: Floats

    def of_programs(self, count: int) -> Floats:
        """Returns each program's weight for each action. What draws on all of them is shared out evenly."""
        owner = self.family.programs
        return np.asarray(((owner == np.arange(count)[:, None]) + (owner >= count) / max(count, 1)) @ self.weights)


def weigh(prior: Floats, evidence: Floats, tried: Flags) -> tuple[Floats, Floats]:
    """Returns the posterior weight of each hypothesis (row) for each action, and each action's log evidence.

    A hypothesis that explains other actions is likelier for this one: an action's prior is mixed with the mean of
    the other actions' posteriors.

    Args:
        prior: Each hypothesis's prior weight, up to a factor, for each action or for all.
        evidence: The log-likelihood of each action's data under each hypothesis.
        tried: Which actions have data.
    """
    top = evidence.max(axis=0)
    likelihood, base = np.exp(evidence - top), prior / prior.sum(axis=0)
    alone = base * likelihood
    alone *= tried / alone.sum(axis=0)
    others = (alone.sum(axis=1, keepdims=True) - alone).clip(0) / np.maximum(tried.sum() - tried, 1)
    shared = base + SHARING * others
    joint = shared / shared.sum(axis=0) * likelihood
    total = joint.sum(axis=0)
    return joint / total, top + np.log(total)


def pruned(weights: Floats) -> Floats:
    """Keeps the few hypotheses that matter for each action, since predicting costs far more than weighing."""
    rank = np.argsort(np.argsort(-weights, axis=0, kind="stable"), axis=0)
    kept = weights * ((rank < MAX_KEPT) & ((weights >= MIN_KEPT) | (rank == 0)))
    return np.ascontiguousarray(kept / kept.sum(axis=0))
