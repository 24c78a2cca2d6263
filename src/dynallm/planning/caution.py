"""The world in which policies are reported and values stated: the posterior's mean, less what may be hiding."""

import numpy as np

from dynallm.compiled import Floats
from dynallm.inference.counts import lower_median, sums
from dynallm.inference.posterior import Posterior
from dynallm.inference.successors import Model

# The steps from a value that halve the chance that it hides a cost.
STEPS_TO_HALVE = 3.0


def cautious_model(posterior: Posterior, caution: float) -> Model:
    """Keeps a policy clear of what is uncertain, as pessimistic value iteration does (Jin, Yang and Wang 2021).

    Args:
        posterior: What is believed.
        caution: The posterior deviations that are taken off each pair's reward.
    """
    model = _without_retries(posterior)
    cost = caution * np.sqrt(posterior.prediction.reward_variance) + _hidden_cost(posterior)
    return model._replace(reward=model.reward - np.repeat(cost, np.diff(model.first)))


def _hidden_cost(posterior: Posterior) -> Floats:
    """Returns the expected cost of each pair for lying where the data ends, as in MOReL (Kidambi et al. 2020).

    A hypothesis can be right on every step of a log, and still miss a cost that begins at a value from which few steps
    were taken. So at even odds, a pair with an unmet value falls as far short of the median as the worst step did.
    Programs that have proved themselves lessen this, except where they name a greater cost than they were tested on.
    """
    space, counts = posterior.hypotheses.space, posterior.counts
    going = counts.reward[counts.ending == 0]
    if not posterior.hypotheses.pooled or posterior.survey or not len(going):
        return np.zeros(space.pairs)
    steps = space.values.T @ sums(counts.pair // space.actions, counts.times, len(space.codes))
    fewest = steps[space.values.indices.reshape(space.codes.shape)].min(axis=1)
    unmet = np.repeat(STEPS_TO_HALVE / (STEPS_TO_HALVE + fewest), space.actions) / (1 + counts.visits)
    terms = (each.mean_terms for each in posterior.hypotheses.programs)
    beyond = [(each < each[:, counts.pair].min(axis=1, initial=0, keepdims=True)).any(axis=0) for each in terms]
    doubt = np.maximum(posterior.unforeseen, np.mean(beyond, axis=0) if beyond else 0)
    return np.asarray(unmet * doubt * (lower_median(going) - going.min()) / 2)


def _without_retries(posterior: Posterior) -> Model:
    """In a world without chance, an untried action that turns out to change nothing will never do better.

    The posterior mean would let a policy try it again and again until it works.
    """
    model, counts, briefing = posterior.prediction.model, posterior.counts, posterior.hypotheses.space.briefing
    drawing = [np.diff(each.program.first).max() > 1 for each in posterior.fits]
    if counts.varied or 2 * sum(drawing) > len(drawing):
        return model
    pair = np.repeat(np.arange(len(counts.visits)), np.diff(model.first))
    stuck = (model.next_state == pair // len(briefing.actions)) * (counts.visits == 0)[pair] * (1 - model.ending)
    later = min(briefing.max_steps, 1 / (1 - briefing.gamma + 1e-12)) - 1
    return model._replace(reward=model.reward + stuck * later * model.reward.clip(max=0), ending=model.ending + stuck)
