"""What a results folder keeps about runs and worlds."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from dynallm.compiled import Flags, Floats, Ints
from dynallm.mdp import solve
from dynallm.worlds import World


@dataclass(frozen=True)
class Finished:
    """What is kept of a run.

    Attributes:
        seed: Its number.
        online_return: The sum of the real rewards.
        returns: The evaluation at each checkpoint.
        seconds: The time spent learning up to each checkpoint, and last of all up to the end.
        trust: The weight of each kind of belief at each checkpoint.
        greedy: The final policy: which actions are best in each state.
        values: The agent's final estimate of each state's value.
        notes: What the agent chose to keep.
    """

    seed: int
    online_return: float
    returns: Floats
    seconds: Floats
    trust: Floats
    greedy: Flags
    values: Floats
    notes: dict[str, Any]


@dataclass(frozen=True)
class WorldView:
    """A world as a report needs it.

    Attributes:
        description: Its own description.
        states: The states' labels.
        actions: The actions' names.
        directions: Which way each action points on the map.
        gamma: The discount factor.
        max_steps: The episode's time limit.
        phases: The first `step`, exact `optimum` and `layout` of each table. Empty where the optimum is unknown.
    """

    description: str
    states: list[str]
    actions: list[str]
    directions: list[str]
    gamma: float
    max_steps: int
    phases: list[dict[str, Any]]

    @classmethod
    def of(cls, world: World) -> "WorldView":
        """Solves a world, and keeps what is to be shown."""
        briefing = world.briefing
        phases = [
            {"step": step, "optimum": tidy(solve(mdp, horizon=briefing.max_steps).start_value), "layout": list(layout)}
            for step, mdp, layout in world.phases
        ]
        names = list(briefing.states), list(briefing.actions), list(world.directions)
        return cls(briefing.description, *names, briefing.gamma, briefing.max_steps, phases)

    def phase_at(self, step: int) -> dict[str, Any]:
        """Returns the phase in which the given real step was taken."""
        return [phase for phase in self.phases if phase["step"] < max(step, 1)][-1]

    def optimum_at(self, steps: Ints) -> Floats | None:
        """Returns the optimum that the evaluation after each of these steps is measured against."""
        if not self.phases:
            return None
        index = np.searchsorted([phase["step"] for phase in self.phases[1:]], steps)
        return np.array([self.phases[each]["optimum"] for each in index])


def tidy(value: float) -> float:
    """Drops the digits that are only rounding error, so that -17 reads as -17."""
    return float(f"{value:.13g}")
