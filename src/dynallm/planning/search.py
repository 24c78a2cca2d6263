"""Looking for a first prize. Until one is in reach the task gives no direction, so these plans try what is near."""

import numpy as np

from dynallm.compiled import Flags, Floats
from dynallm.inference.counts import Counts
from dynallm.inference.maps import Hints, goal_chances
from dynallm.inference.posterior import Posterior
from dynallm.planning.curiosity import Curiosity
from dynallm.planning.induction import Optimism, Plan, induct
from dynallm.planning.prizes import Prizes

# A cell one step further off must be likelier by this factor. The likeliest ends the search with this chance.
DISCOUNT, FINDING = 0.8, 0.25
MAX_STEPS, MIN_VALUE = 100, 0.01
# A search that takes more steps than this for each pair that it tries is stuck behind a wrong belief.
MAX_IDLE = 2.5
# The weight of an action that always changes something, beside 1 for one that never does; that of an unsure outcome.
ALWAYS_WORKS, SURPRISE = 0.1, 0.5
# A step on the way that is known to cost so many units halves the worth of what lies beyond.
COST_TO_HALVE = 10.0


def goal_search(posterior: Posterior, hints: Hints, allowed: Flags) -> Plan | None:
    """While a map's goal is yet to be found, heads for the nearest likely cell. Returns None if none is in reach.

    Programs say themselves what there is to find, so beside them it searches only where hints point.
    """
    counts, space, model = posterior.counts, posterior.hypotheses.space, posterior.prediction.model
    if not posterior.survey or _is_stuck(counts) or (posterior.fits and not np.ptp(hints.goal)):
        return None
    place = space.codes[:, 0] * len(space.briefing.variables[1].values) + space.codes[:, 1]
    if not (chance := goal_chances(posterior.survey, counts, hints, place)).any():
        return None
    prize = (chance / chance.max())[model.next_state]
    model = model._replace(reward=prize, ending=np.maximum(model.ending, FINDING * prize))
    q, known = induct(model, allowed, DISCOUNT, MAX_STEPS, 1e-6).q, counts.pair // space.actions
    return Plan.stationary(q) if not len(known) or q[known].max() > MIN_VALUE else None


def prize_search(
    posterior: Posterior, prizes: Prizes, curious: Curiosity, surprise: Floats, focus: Floats | float, allowed: Flags
) -> Plan | None:
    """Heads for the nearest pair that is likely to be an exception, whatever trying it may cost.

    An action that seldom changes anything has a precondition, and so is where exceptions are looked for most. Returns
    None where staying alive pays, or chance brings costs, since then much is at stake without a prize.
    """
    counts, actions, model = posterior.counts, allowed.shape[1], posterior.prediction.model
    at_stake = prizes.ordinary > 0 or (counts.varied and np.ptp(counts.reward))
    if at_stake or _is_stuck(counts) or not (posterior.hypotheses.pooled and prizes.out_of_reach.any()):
        return None
    same = (counts.next_state == counts.pair // actions) * (1 - counts.ending)
    idle = (1 + np.bincount(counts.action, same, actions)) / (1 + np.bincount(counts.action, minlength=actions))
    weight = np.tile(ALWAYS_WORKS + idle**2, len(allowed))
    bonus = (curious.hope * weight / weight.mean() + SURPRISE * surprise) * focus
    tried = np.repeat(counts.visits > 0, np.diff(model.first))
    cost = tried * (prizes.ordinary - model.reward).clip(0) / posterior.unit
    model = model._replace(reward=0 * cost, ending=1 - (1 - model.ending) / (1 + cost / COST_TO_HALVE))
    return Plan.stationary(induct(model, allowed, DISCOUNT, MAX_STEPS, MIN_VALUE, Optimism(bonus, stay=curious.stay)).q)


def _is_stuck(counts: Counts) -> bool:
    return bool(counts.visits.sum() > MAX_IDLE * np.count_nonzero(counts.visits))
