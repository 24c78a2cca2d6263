"""The planner: optimism in proportion to the posterior's uncertainty while acting, and caution when reporting."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from dynallm.compiled import Flags, Floats
from dynallm.inference.counts import Counts
from dynallm.inference.maps import Hints
from dynallm.inference.posterior import Hypotheses, Posterior
from dynallm.inference.successors import Model
from dynallm.planning.actor import Actor, Schedule
from dynallm.planning.caution import cautious_model
from dynallm.planning.curiosity import INFORMATION, Curiosity, curiosity_about
from dynallm.planning.draws import values_among_noise
from dynallm.planning.induction import Optimism, Plan, induct
from dynallm.planning.prizes import Prizes
from dynallm.planning.search import goal_search, prize_search

# The share of the optimism that is left in an episode which tests the best route.
TESTING = 0.2


class Constants(NamedTuple):
    """All that is tuned.

    Attributes:
        optimism: The posterior standard deviations that are added to each backup when acting.
        caution: Those that are taken off each reward for the policy and the values that are reported.
        curiosity: The bonus of an untried pair, in units of reward, for each step taken per pair tried.
        doubt: The tries that halve that bonus.
        trust: The weight of the programs before any data.
        patience: The share of the steps so far for which a plan is kept after new data.
    """

    optimism: float = 0.3
    caution: float = 0.25
    curiosity: float = 0.1
    doubt: float = 0.4
    trust: float = 0.8
    patience: float = 0.05


class Planner:
    """Plans for an actor, and says which policy it would report.

    Attributes:
        hypotheses: What may be true. Another set may take its place at any time.
        hints: What is expected of a map.
        focus: Returns a factor for each pair, on all that is hoped of exploring it. The reported policy ignores it.
    """

    def __init__(self, actor: Actor, hypotheses: Hypotheses, constants: Constants, hints: Hints | None = None) -> None:
        self.actor, self.hypotheses, self.constants = actor, hypotheses, constants
        self.hints = hints or Hints.blank(*actor.q.shape)
        self.focus: Callable[[], Floats | float] = lambda: 1.0
        actor.core.trust[:] = constants.trust * bool(hypotheses.programs)

    def posterior(self, counts: Counts | None = None) -> Posterior:
        """Returns the posterior after all steps so far, or after some of them."""
        return Posterior(self.hypotheses, counts or Counts.of(self.actor.experience), self.constants.trust, self.hints)

    def replan(self) -> None:
        """Gives the actor a new plan, made in the posterior mean with optimism."""
        self._note_trust(posterior := self.posterior())
        schedule = Schedule.doubling(posterior.counts, posterior.prediction.model, self.constants.patience)
        if search := goal_search(posterior, self.hints, self.actor.core.allowed):
            self.actor.follow(search, schedule._replace(on_expiry=schedule.on_reuse))
        else:
            self.actor.follow(self._exploring(posterior), schedule)

    def _exploring(self, posterior: Posterior) -> Plan:
        """Plans with optimism, and searches from the states in which nothing is at stake."""
        predicted, prizes, focus = posterior.prediction, Prizes.of(posterior), self.focus()
        impurity = 1 - predicted.model.by_pair(predicted.model.probability)
        surprise = (impurity * predicted.variance + predicted.novelty / (1 + posterior.counts.visits)).clip(0)
        curious = curiosity_about(posterior, prizes, surprise, self.constants.curiosity, self.constants.doubt)
        search = prize_search(posterior, prizes, curious, surprise, focus, self.actor.core.allowed)
        if search and (lost := prizes.out_of_reach).all():
            return search
        # After every other win it explores little, which puts the route that now looks best to the test.
        focus = focus * (TESTING if prizes.episodes_won % 2 else 1)
        plan = self.solve(predicted.model, posterior.unit, self._optimism(posterior, curious, surprise, focus))
        if search:
            plan.q[lost], plan.endgame[:, lost] = search.q[lost], (search.q == search.q.max(axis=1)[:, None])[lost]
        return plan

    def _optimism(self, posterior: Posterior, curious: Curiosity, surprise: Floats, focus: Floats | float) -> Optimism:
        """A bonus for the posterior's variance (Sorg, Singh and Lewis 2010), and one that grows with the steps taken.

        The chance of an outcome that nothing has suggested leads to the best state, as in MBIE (Strehl and Littman
        2008). The growing bonus sees to it that no hypothesis hides an exception for good.
        """
        optimism, unit, predicted = self.constants.optimism, posterior.unit, posterior.prediction
        model, counts = predicted.model, posterior.counts
        # A reward that is in doubt because it may be a penalty is no reason for hope.
        room = max(model.reward.max(), counts.reward.max(initial=-np.inf)) - model.by_pair(model.reward)
        bonus = np.minimum(optimism * np.sqrt(predicted.reward_variance), room + optimism * unit)
        bonus += optimism * INFORMATION * unit * np.sqrt(surprise) + curious.bonus
        escape = np.minimum(optimism * predicted.novelty * focus, 1)
        visited = np.asarray(counts.visits.reshape(self.actor.q.shape).any(axis=1))
        deviations = optimism * np.sqrt(predicted.variance)
        return Optimism(bonus * focus, deviations, escape, visited=visited, stay=curious.stay)

    def policy(self, posterior: Posterior | None = None) -> Flags:
        """Puts the values of the policy to report into `core.q`, and returns its endgame. It changes no plan."""
        posterior = posterior or self.posterior()
        plan = goal_search(posterior, self.hints, self.actor.core.allowed) or self.values(posterior)
        self.actor.core.q[:] = plan.q
        self._note_trust(posterior)
        return plan.endgame

    def _note_trust(self, posterior: Posterior) -> None:
        if len(self.actor.core.trust):
            self.actor.core.trust[:] = posterior.shares().sum(axis=0).mean(axis=1)

    def values(self, posterior: Posterior) -> Plan:
        """Returns the cautious estimate of the optimal action values."""
        if (shrunk := values_among_noise(posterior, self.actor.core.allowed)) is not None:
            return Plan.stationary(shrunk)
        return self.solve(cautious_model(posterior, self.constants.caution), posterior.unit)

    def solve(self, model: Model, unit: float, optimism: Optimism | None = None) -> Plan:
        """Plans in a model, for the discount, the time limit and the allowed actions of the world."""
        briefing = self.hypotheses.space.briefing
        return induct(model, self.actor.core.allowed, briefing.gamma, briefing.max_steps, unit, optimism)
