"""The search for exceptions: a bonus that grows with the steps taken, so that no hypothesis hides one for good."""

from typing import NamedTuple

import numpy as np

from dynallm.compiled import Flags, Floats
from dynallm.inference.posterior import Posterior
from dynallm.planning.prizes import Prizes

# Knowing an outcome for sure is worth this many units of reward, whatever the values at stake.
INFORMATION = 2.0
# Without a limit, the faintest chance of a state that cannot be reached would in time outweigh every reward.
MAX_HOPE = 30.0
# The factors on a pair's novelty, and on its whole bonus where no prize is in reach.
NOVELTY, WITHOUT_PRIZE = 5.0, 3.0
# The factors on the bonus of a pair that programs are sure leads to something new, and on that of all others.
PROMISING, UNPROMISING = 3.0, 0.1
# A gain that was never seen may be so many times the range of those that were.
UNPRICED = 2.0


class Curiosity(NamedTuple):
    """What draws the planner to each pair.

    Attributes:
        hope: How likely it is to be an exception, in units of reward.
        bonus: A reward: that hope, as far as the programs have left a need for it, and more for what they name.
        stay: As in `Optimism`. While a prize is sought, an untried pair is as good to try wherever it is expected to
            lead. Otherwise one that is expected to change nothing would win, since its bonus seems to repeat. An
            ending only starts the search again, unless staying alive pays.
    """

    hope: Floats
    bonus: Floats
    stay: Floats


def curiosity_about(
    posterior: Posterior, prizes: Prizes, surprise: Floats, curiosity: float, doubt: float
) -> Curiosity:
    """Returns what draws the planner to each pair.

    Args:
        posterior: What is believed.
        prizes: Where one is in reach.
        surprise: For each pair, the chance that its next state is not the expected one.
        curiosity: The bonus of an untried pair, in units of reward, for each step taken per pair tried.
        doubt: The tries that halve it.
    """
    visits, model = posterior.counts.visits, posterior.prediction.model
    # The steps for each pair tried grow only while nothing new turns up.
    idle, untried = visits.sum() / max(int(np.count_nonzero(visits)), 1), visits == 0
    hope = idle * (doubt / (doubt + visits) + untried * INFORMATION * idle * surprise)
    lost: Flags = np.repeat(prizes.out_of_reach, posterior.hypotheses.space.actions)
    if posterior.hypotheses.pooled:  # On a map, the way to a prize turns on single cells and not on new rows.
        hope += NOVELTY * _novelty(posterior) * (lost | (posterior.survey is None))
    hope = (hope * curiosity * np.where(lost, WITHOUT_PRIZE, 1)).clip(max=MAX_HOPE)
    if prizes.sought and posterior.fits:
        promise = _promise(posterior)
        hope *= (PROMISING * promise + UNPROMISING) / (promise.max() + UNPROMISING)
    # Programs that show no way to a prize from where the steps are spent have not earned an end to the search.
    need = np.maximum(posterior.unforeseen, lost * (visits @ lost) / max(visits.sum(), 1))
    stay = (lost | prizes.sought) * untried * (1 - (prizes.ordinary > 0) * model.by_pair(model.ending))
    return Curiosity(hope, need * posterior.unit * hope + _unpriced(posterior), stay)


def _promise(posterior: Posterior) -> Floats:
    """Returns the programs' mean chance, for each untried pair, that some variable takes a value that it never had.

    Programs often get an effect right and its conditions wrong, so their weights have no say here.
    """
    space, counts = posterior.hypotheses.space, posterior.counts
    unseen = space.values[np.union1d(counts.pair // space.actions, counts.next_state)].sum(axis=0) == 0
    promise = np.mean([(each.program.effects @ unseen).clip(max=1) for each in posterior.fits], axis=0)
    return np.asarray(promise * (counts.visits == 0))


def _unpriced(posterior: Posterior) -> Floats:
    """A gain that a program names may be of any size until it has been seen, and one try prices it everywhere."""
    counts, bonus = posterior.counts, np.zeros(len(posterior.counts.visits))
    if not posterior.fits or not len(counts.reward):
        return bonus
    for fit, weight in zip(posterior.fits, posterior.shares()[:, -2].mean(axis=1), strict=True):
        paid = fit.program.mean_terms
        bonus += weight**2 * (paid[~paid[:, counts.pair].any(axis=1)] > 0).any(axis=0)
    return bonus * UNPRICED * float(np.ptp(counts.reward))


def _novelty(posterior: Posterior) -> Floats:
    """An exception is likelier to turn on few variables, so an action counts most where those have new values.

    This is the novelty of width-based search (Lipovetzky and Geffner 2012), with each grouping at its prior weight.
    """
    space, visits = posterior.hypotheses.space, posterior.counts.visits
    untried = space.membership.T @ visits.reshape(-1, space.actions) == 0
    sizes = [each.size for each in space.groupings]
    tried = np.add.reduceat((~untried).sum(axis=1), np.cumsum(sizes) - sizes).clip(1)
    worth = np.repeat([each.prior for each in space.groupings] * (visits.sum() / tried), sizes)
    return np.asarray(space.membership @ (untried * worth[:, None])).ravel()
