"""What the real steps say of each action: where it works, what it then does, and whether that brings anything new.

An action is a few rules as in STRIPS (Fikes and Nilsson 1971), each an effect that has been seen and a condition on a
few variables. Every condition is weighed by all the tries, and novelty is that of Lipovetzky and Geffner (2012).
"""

from typing import NamedTuple

import numpy as np

from dynallm.compiled import Floats, Ints, Records
from dynallm.inference.space import space_of
from dynallm.roles.clauses import changed
from dynallm.roles.record import Record
from dynallm.roles.transcript import Step, effect_of

# The chance that an action fails where its condition holds, and that it works where that does not hold.
MISFIRE, EXCEPTION = 0.1, 0.02
# Prior odds: of an action that never works, of a condition on a value that held from the start, and of one on a
# variable that the action changes.
USELESS, AT_START, OWN_VARIABLE = 0.5, 0.3, 4.0
# Against a new value or a first success: a new state that the model will be asked about, any other, and an old one.
ASKED_STATE, NEW_STATE, OLD_STATE = 0.05, 0.002, 0.0005
# The odds that an action which has worked does something else elsewhere, and those if it has changed a number.
OTHER_EFFECT, OTHER_SUM = 0.02, 0.5
# In the very state of a failure, the chance falls by this factor besides.
RETRY, MAX_EFFECTS = 0.1, 8


class Prospects(NamedTuple):
    """For each state and action.

    Attributes:
        chance: That it works.
        following: Where it then leads, or -1 if nothing tells.
        promise: That chance, times the worth of what would be new. A step that has been made has none.
    """

    chance: Floats
    following: Ints
    promise: Floats


class Skills:
    """Learns the rules of each action from a run's real steps, the first of which is in the state `start`."""

    def __init__(self, record: Record, start: int) -> None:
        self._record, self._space = record, space_of(record.briefing)
        self._chance, self._following = np.zeros(record.visits.shape), np.full(record.visits.shape, -1)
        self._tries, self._members = np.full(self._space.actions, -1), self._space.membership.T.tocsr()
        groupings, unchanged = self._space.groupings, self._space.codes == self._space.codes[start]
        alike, priors = np.bincount([len(each.variables) for each in groupings]), []
        for each in groupings:  # Conditions on each number of variables have the same weight in all.
            prior = np.zeros(each.size)
            prior[each.group] = AT_START ** unchanged[:, each.variables].sum(axis=1)
            priors.append(prior / prior.sum() / alike[len(each.variables)])
        self._prior = np.concatenate(priors)

    def prospects(self, state: int) -> Prospects:
        """Returns them after all steps so far, which have led to this state."""
        seen, codes, following = self._record.outcomes, self._space.codes, self._following
        earlier, self._tries = self._tries, self._record.visits.sum(axis=0)
        for action in np.flatnonzero(self._tries != earlier).tolist():
            self._learn(action, seen[seen["action"] == action])
        met = np.zeros(len(codes), bool)
        met[seen["state"]] = met[seen["next_state"]] = met[state] = True
        unseen = np.sum([~np.isin(column, column[met]) for column in codes.T], axis=0)
        novel = (following < 0) | (unseen[following] > unseen[:, None])
        new_state = ASKED_STATE if self._record.asks_in_new_states else NEW_STATE
        worth = np.where(novel, 1.0, np.where(met[following], OLD_STATE, new_state))
        moves = seen[seen["state"] != seen["next_state"]]
        worth[moves["state"], moves["action"]] = 0
        return Prospects(self._chance, following, self._chance * worth)

    def _learn(self, action: int, seen: Records) -> None:
        record, briefing, states = self._record, self._record.briefing, np.arange(len(self._chance))
        chance, following = self._chance[:, action], self._following[:, action]
        before, worked = seen["state"], record.worked(seen) & ~seen["terminated"]
        # A state that is one label says nothing of any other.
        steps = map(Step._make, seen[worked][list(Step._fields)].tolist()) if briefing.features is not None else ()
        effects = list(dict.fromkeys(effect_of(briefing, step) for step in steps))[-MAX_EFFECTS:]
        held, counting = before[worked & (not effects)], any(each.operator == "+=" for own in effects for each in own)
        unseen = 1.0 if not effects else OTHER_SUM if counting else OTHER_EFFECT
        chance[:], following[:] = unseen * self._holding(held, seen[~worked], self._prior), -1
        for effect in effects:
            after, columns = changed(effect, briefing, states), {each.column for each in effect}
            agrees, groupings = after[before] == seen["next_state"], self._space.groupings
            odds = [OWN_VARIABLE if columns.intersection(each.variables) else 1.0 for each in groupings]
            prior = self._prior * np.repeat(odds, [each.size for each in groupings])
            own = self._holding(before[agrees & worked], seen[~agrees], prior)
            better = (own > chance) & (after != states) & (after >= 0)
            chance[better], following[better] = own[better], after[better]
        harmless = (before == seen["next_state"]) & ~seen["terminated"] & (seen["reward"] >= record.usual_reward)
        np.multiply.at(chance, before, harmless * RETRY ** seen["count"])
        moves = np.sort(seen[worked], order="count")
        chance[moves["state"]], following[moves["state"]] = 1, moves["next_state"]

    def _holding(self, held: Ints, failures: Records, prior: Floats) -> Floats:
        """Returns each state's chance of meeting a condition, given states that met it and outcomes that did not."""
        states = len(self._chance)
        failed = self._members @ np.bincount(failures["state"], failures["count"], states)
        outside = len(held) - self._members @ np.bincount(held, minlength=states)
        logs = np.append(np.log(MISFIRE) * failed + np.log(EXCEPTION) * outside, np.log(EXCEPTION) * len(held))
        weights = np.append(prior, USELESS) * np.exp(logs - logs.max())
        return np.asarray(self._space.membership @ weights[:-1] / weights.sum())
