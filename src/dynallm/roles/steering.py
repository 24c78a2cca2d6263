"""The means by which a role steers any learner. Roles use nothing else of it."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from dynallm.compiled import Floats
from dynallm.inference.counts import Counts
from dynallm.inference.posterior import Hypotheses, Posterior
from dynallm.inference.programs import Program
from dynallm.inference.space import Grouping, space_of
from dynallm.inference.successors import Model
from dynallm.learning.shaping import potential_of, shape
from dynallm.lm.client import Usage
from dynallm.mdp.paths import Paths
from dynallm.planning.induction import induct
from dynallm.planning.planner import Planner
from dynallm.roles.focus import focus_of
from dynallm.roles.record import Record
from dynallm.roles.skills import Prospects, Skills

# A potential that rises a little faster than steps cost makes the learner keep to a move that gained ground.
STEEPNESS = 1.2
# In a practice world, a prize that is one step further off is worth this much of it, and no plan is longer.
PRACTICE_DISCOUNT, PRACTICE_STEPS = 0.6, 20
# Advice is sought for so many steps, and for a planner's first prize for so many for each action.
MAX_STEPS, STEPS_PER_ACTION = 300, 10


@dataclass
class Steering(Record):
    """All that a role sees and can change. The roles of one agent share it, and each names itself as `source`.

    Attributes:
        random: The roles' random numbers.
        usage: The model's bill.
        notes: JSON data to keep with the run.
    """

    random: np.random.Generator
    usage: Usage
    _planner: Planner | None = None
    notes: dict[str, Any] = field(default_factory=dict)
    _steps_left: dict[str, Floats] = field(default_factory=dict)
    _preferences: dict[str, Floats] = field(default_factory=dict)
    _programs: dict[str, Sequence[Paths]] = field(default_factory=dict)
    _groupings: dict[str, Sequence[Grouping]] = field(default_factory=dict)
    _skills: Skills | None = None

    def prospects(self, state: int) -> Prospects:
        """Returns what the real steps, which have led to this state, suggest that each action does anywhere."""
        self._skills = self._skills or Skills(self, self.first_state(state))
        return self._skills.prospects(state)

    def model(self) -> Model:
        """Returns the world as the learner expects it to be: its posterior mean, or else its counts."""
        if self._planner:
            return self._planner.posterior().prediction.model
        return Posterior(Hypotheses(space_of(self.briefing), False), Counts.of(self.guided.experience)).prediction.model

    @property
    def advice(self) -> tuple[Floats | None, Floats | None]:
        """The steps left from each state and the weight of each pair, by all sources. None where there is no source."""
        steps_left = np.mean(list(self._steps_left.values()), axis=0) if self._steps_left else None
        return steps_left, np.prod(list(self._preferences.values()), axis=0) if self._preferences else None

    @property
    def is_advised(self) -> bool:
        """Whether any role has called `shape`, `prefer` or `practise`."""
        return bool(self._steps_left or self._preferences)

    @property
    def is_heeded(self) -> bool:
        """Whether advice is still of use. Advice that finds no prize soon gives way to a planner's own search."""
        searching = self._planner and not self.rewarded
        limit = min(STEPS_PER_ACTION * len(self.briefing.actions), MAX_STEPS) if searching else MAX_STEPS
        return self.steps < limit and not self.succeeded

    @property
    def is_led(self) -> bool:
        """Whether an action has been suggested for the next step."""
        return bool(self.guided.now["suggested"][0] >= 0)

    def suggest(self, action: int) -> None:
        """Has the learner take this action next, if it is allowed. Of several roles, the first named has its way."""
        if not self.is_led:
            self.guided.now["suggested"] = action

    def prefer(self, source: str, weights: Floats) -> None:
        """Weighs each pair's part in exploring, where 1 is neutral. Several sources are multiplied."""
        self._preferences[source] = weights
        if not self._planner:  # A planner has its own reasons for the untried action that it picks.
            self.guided.explore[:] = np.prod(list(self._preferences.values()), axis=0)
        self.reshape()

    def shape(self, source: str, steps_left: Floats) -> None:
        """Shapes the learner by an estimate of each state's steps to the goal. Several sources are averaged."""
        self._steps_left[source] = steps_left - steps_left.min()
        self.reshape()

    def practise(self, source: str, world: Model) -> None:
        """Trains in a practice world whose prizes are at most 1, and explores by what was learned there."""
        q = induct(world, self.allowed, PRACTICE_DISCOUNT, PRACTICE_STEPS, 1e-3).q
        q = q.clip(PRACTICE_DISCOUNT**PRACTICE_STEPS)
        self._steps_left[source] = np.log(q.max() / q.max(axis=1))
        self.prefer(source, q / q.mean())

    def believe(self, source: str, programs: Sequence[Paths] = (), groupings: Sequence[Grouping] = ()) -> None:
        """Gives the learner hypotheses to weigh: simulators, and ways to group the states. All sources' are kept."""
        assert self._planner is not None, 'A role that calls this needs "beliefs".'
        self._programs[source], self._groupings[source] = programs, groupings
        *some, whole = (space := space_of(self.briefing)).groupings
        space = replace(space, groupings=[*some, *(each for own in self._groupings.values() for each in own), whole])
        held = [Program(each, space) for own in self._programs.values() for each in own]
        self._planner.hypotheses = Hypotheses(space, True, held)
        self._planner.actor.expire()

    def reshape(self) -> None:
        """Applies the estimates again, in the units of the rewards seen so far."""
        steps_left, preference = self.advice
        if self.is_advised and (planner := self._planner):
            # Before any reward `pursuit` follows the advice, and once the goal has been reached it is of no more use.
            planner.focus = lambda: (
                focus_of(self.visits, steps_left, preference).ravel() if self.rewarded and not self.succeeded else 1.0
            )
        elif steps_left is not None:
            usual = min(self.usual_reward, 0.0)
            prize = 0.0 if usual else self.outcomes["reward"].max(initial=0.0) or 1.0
            potential = potential_of(STEEPNESS * steps_left, usual, prize, self.briefing.gamma)
            shape(self.guided.core.q, self.visits == 0, potential)

    def reject(self, answer: str, cause: str) -> None:
        """Counts an answer that cannot be used, and keeps it for `invalid_answers.csv` and the report."""
        self.usage.invalid += 1
        entry = {"step": self.steps, "state": "", "action": "", "answer": answer, "cause": cause}
        self.notes.setdefault("invalid", []).append(entry)

    def show(self, title: str, text: str) -> None:
        """Keeps something that the model wrote, for the report."""
        self.notes.setdefault("written", []).append({"step": self.steps, "title": title, "text": text})
