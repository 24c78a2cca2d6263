"""What a role can read: the real steps so far."""

from dataclasses import dataclass, field

import numpy as np

from dynallm.compiled import Flags, Ints, Records
from dynallm.inference.counts import lower_median
from dynallm.learning.guidance import Guided
from dynallm.roles.transcript import Step
from dynallm.worlds import Briefing

OUTCOMES_FOR_USUAL = 256


@dataclass
class Record:
    """The learner's real steps. An outcome has `state`, `action`, `reward`, `next_state`, `terminated` and `count`.

    Attributes:
        briefing: What may be known about the world.
        guided: Holds the record, and the arrays `lead` and `explore`.
        asks_in_new_states: Whether a role will ask the model about a new state, which is a reason to go there.
    """

    briefing: Briefing
    guided: Guided
    asks_in_new_states: bool = field(default=False, kw_only=True)

    @property
    def steps(self) -> int:
        """The real steps so far."""
        return int(self.guided.now["steps"][0])

    @property
    def episodes(self) -> int:
        """The episodes that have ended, or reached the time limit."""
        return int(self.guided.now["episodes"][0])

    @property
    def last_return(self) -> float:
        """The discounted return of the last of those."""
        return float(self.guided.now["last_return"][0])

    @property
    def allowed(self) -> Flags:
        """For each state and action, whether it is allowed as far as is known."""
        return self.guided.core.allowed

    @property
    def visits(self) -> Ints:
        """For each state and action, how often it was tried."""
        return self.guided.experience.pairs["visits"]  # type: ignore[no-any-return]

    @property
    def outcomes(self) -> Records:
        """The distinct transitions so far."""
        experience = self.guided.experience
        return experience.outcomes[1 : experience.size[0] + 1]

    @property
    def latest(self) -> Records:
        """The outcome of the last real step."""
        return self.guided.experience.outcomes[self.guided.now["outcome"][0]]

    @property
    def episode(self) -> Records:
        """The outcomes of the present episode, in order. Of a very long one, the latest."""
        trail, age = self.guided.trail, int(self.guided.core.age[0])
        return self.guided.experience.outcomes[trail[np.arange(max(age - len(trail), 0), age) % len(trail)]]

    def first_state(self, present: int) -> int:
        """Returns the state of the first step, which before that step is the present one."""
        return int(self.outcomes["state"][0]) if self.steps else present

    @property
    def steps_remaining(self) -> int:
        """The steps until the present episode's time limit."""
        return self.briefing.max_steps - int(self.guided.core.age[0]) % self.briefing.max_steps

    @property
    def route(self) -> tuple[Step, ...]:
        """The steps that led to the present state, less any that led round in a circle or nowhere."""
        left: dict[int, Step] = {}
        for step in map(Step._make, self.episode[list(Step._fields)].tolist()):
            left[step.state] = step
            while step.next_state in left:
                left.popitem()
        return tuple(left.values())

    @property
    def known_steps(self) -> dict[int, Step]:
        """For each action that has ever changed the state, the first step in which it did."""
        moved = self.outcomes[self.outcomes["state"] != self.outcomes["next_state"]][list(Step._fields)]
        return {step.action: step for step in map(Step._make, reversed(moved.tolist()))}

    def routes_from(self, start: int) -> dict[int, tuple[Step, ...]]:
        """Returns a shortest route by real steps to each state that has one, nearest first."""
        onward: dict[int, list[Step]] = {}
        for step in sorted(map(Step._make, self.outcomes[~self.outcomes["terminated"]][list(Step._fields)].tolist())):
            onward.setdefault(step.state, []).append(step)
        routes, queue = {start: tuple[Step, ...]()}, [start]
        for state in queue:  # The list grows as states are found.
            for step in onward.get(state, ()):
                if step.next_state not in routes:
                    routes[step.next_state] = (*routes[state], step)
                    queue.append(step.next_state)
        return routes

    @property
    def usual_reward(self) -> float:
        """The reward of an ordinary step, as far as is known."""
        first = self.outcomes[:OUTCOMES_FOR_USUAL]
        return lower_median(first["reward"][~first["terminated"]])

    @property
    def succeeded(self) -> bool:
        """Whether any episode has ended well."""
        return bool(self.worked(self.outcomes[self.outcomes["terminated"]]).any())

    @property
    def rewarded(self) -> bool:
        """Whether any episode has ended well, or any step has paid more than an ordinary one."""
        return self.succeeded or bool((self.outcomes["reward"] > self.usual_reward).any())

    def worked(self, outcomes: Records) -> Flags:
        """Says which outcomes paid extra, or led somewhere else at no extra cost and were no ending for nothing."""
        reward, usual = outcomes["reward"], self.usual_reward
        wasted = np.where(outcomes["terminated"], usual >= 0, outcomes["next_state"] == outcomes["state"])
        return np.asarray((reward > usual) | ((reward == usual) & ~wasted))
