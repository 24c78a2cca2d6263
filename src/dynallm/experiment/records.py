"""What a results folder keeps about runs and worlds."""

import zlib
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from dynallm.compiled import Flags, Floats, Ints
from dynallm.mdp import Policy, evaluate, solve
from dynallm.worlds import Briefing, World


class Costs(NamedTuple):
    """What a run's learning cost. The arrays are sums up to each checkpoint, and last of all up to the end.

    Runs stored in format 1 have empty arrays, and None.

    Attributes:
        regret: The reward lost to the optimum. Empty without a table.
        rewards: The real rewards.
        environment_steps: Every call of the environment's `step`, for any purpose.
    """

    regret: Floats
    rewards: Floats
    environment_steps: int | None


def _no_numbers() -> Floats:
    return np.zeros(0)


def _no_flags() -> Flags:
    return np.zeros(0, bool)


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
        regret: As in `Costs`.
        rewards: As in `Costs`.
        environment_steps: As in `Costs`.
        visited: The states in which it acted. Empty in format 1.
        known: Those, and the states in which it has an opinion all the same, or no choice.
        packed_endgame: The `endgame`, compressed.
        policy_values: The true value of the final policy in each state, as it is scored. Kept for seed 0 only, where
            there is a table that is not huge.
    """

    seed: int
    online_return: float
    returns: Floats
    seconds: Floats
    trust: Floats
    greedy: Flags
    values: Floats
    notes: dict[str, Any]
    regret: Floats = field(default_factory=_no_numbers)
    rewards: Floats = field(default_factory=_no_numbers)
    environment_steps: int | None = None
    visited: Flags = field(default_factory=_no_flags)
    known: Flags = field(default_factory=_no_flags)
    packed_endgame: bytes = b""
    policy_values: Floats = field(default_factory=_no_numbers)

    @property
    def endgame(self) -> Flags:
        """Row k marks the best actions with k + 1 steps left. With more left than it has rows, `greedy` does."""
        flat = zlib.decompress(self.packed_endgame) if self.packed_endgame else b""
        return np.asarray(np.frombuffer(flat, bool).reshape(-1, *self.greedy.shape) ^ self.greedy)

    def policy(self, view: WorldView) -> Policy:
        """Returns the final policy, with ties split evenly."""
        return Policy.from_marks(self.greedy, self.endgame, self.known, self.states(view), view.actions)

    def states(self, view: WorldView) -> list[str]:
        """Returns the labels of its rows: the world's states or, where those are not listed, the ones that it met."""
        return view.states or list(self.notes["states"])

    def on_states(self, met: list[str]) -> Finished:
        """Returns the run with the labels of the states that it met, and without the rows that it did not need."""
        rows = {name: getattr(self, name)[: len(met)] for name in ("greedy", "values", "visited", "known")}
        endgame = pack_endgame(self.endgame[:, : len(met)], rows["greedy"])
        return replace(self, **rows, packed_endgame=endgame, notes={**self.notes, "states": met})


def pack_endgame(endgame: Flags, greedy: Flags) -> bytes:
    """Keeps where an endgame differs from the greedy actions, up to the last row that does."""
    differences = endgame ^ greedy
    rows = np.flatnonzero(differences.any(axis=(1, 2)))
    return zlib.compress(differences[: rows[-1] + 1].tobytes()) if rows.size else b""


@dataclass(frozen=True)
class WorldView:
    """A world as a report needs it.

    Attributes:
        description: Its own description.
        states: The states' labels. Empty where each run numbers those that it meets.
        actions: The actions' names.
        directions: Which way each action points on the map.
        gamma: The discount factor.
        max_steps: The episode's time limit.
        phases: The first `step`, exact `optimum` and `layout` of each table, and the `uniform` policy's return. Empty
            where the optimum is unknown.
        variables: The values of each part of a state. Format 1 lacks this, all below it, and `uniform`.
        codes: For each state and variable, the index of its value.
        simulator: The world's true code, if it is defined by some.
        evidence: What the table rests on, if it was estimated from a log.
    """

    description: str
    states: list[str]
    actions: list[str]
    directions: list[str]
    gamma: float
    max_steps: int
    phases: list[dict[str, Any]]
    variables: dict[str, list[Any]] = field(default_factory=dict)
    codes: list[list[int]] = field(default_factory=list)
    simulator: str | None = None
    evidence: str | None = None

    @classmethod
    def of(cls, world: World) -> WorldView:
        """Solves a world, and keeps what is to be shown."""
        briefing = world.briefing
        if world.room:
            return cls(briefing.description, [], list(briefing.actions), [], briefing.gamma, briefing.max_steps, [])
        phases = [
            {
                "step": step,
                "optimum": tidy(solve(mdp, horizon=briefing.max_steps).start_value),
                "uniform": tidy(evaluate(mdp, "uniform", horizon=briefing.max_steps).start_value),
                "layout": list(layout),
            }
            for step, mdp, layout in world.phases
        ]
        return cls(
            briefing.description,
            list(briefing.states),
            list(briefing.actions),
            list(world.directions),
            briefing.gamma,
            briefing.max_steps,
            phases,
            _variables(briefing),
            briefing.codes.tolist(),
            world.simulator,
            str(world.mdp.evidence) if world.mdp and world.mdp.evidence else None,
        )

    def has_variables_of(self, briefing: Briefing) -> bool:
        """Returns whether the states have the same named parts in a briefing."""
        return list(self.variables.items()) == list(_variables(briefing).items()) and np.array_equal(
            self.codes, briefing.codes
        )

    def phase_at(self, step: int) -> dict[str, Any]:
        """Returns the phase in which the given real step was taken."""
        return [phase for phase in self.phases if phase["step"] < max(step, 1)][-1]

    def optimum_at(self, steps: Ints) -> Floats | None:
        """Returns the optimum that the evaluation after each of these steps is measured against."""
        if not self.phases:
            return None
        index = np.searchsorted([phase["step"] for phase in self.phases[1:]], steps)
        return np.array([self.phases[each]["optimum"] for each in index])


def _variables(briefing: Briefing) -> dict[str, list[Any]]:
    return {variable.name: list(variable.values) for variable in briefing.variables}


def tidy(value: float) -> float:
    """Drops the digits that are only rounding error, so that -17 reads as -17."""
    return float(f"{value:.13g}")
