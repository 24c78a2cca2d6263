"""The sparse MDP."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from dynallm.compiled import Flags, Floats, Ints
from dynallm.errors import UserError, suggestion
from dynallm.mdp.choices import Choices
from dynallm.mdp.distribution import SUM_TOLERANCE, Distribution
from dynallm.mdp.frequencies import Evidence
from dynallm.mdp.limits import check_size


def check_feasible(forbidden: Flags, offered: Flags, states: Sequence[str]) -> None:
    """Refuses a state whose every action is forbidden: left with no outcomes, it would pass for a free ending."""
    if (stuck := forbidden.any(axis=1) & ~offered.any(axis=1)).any():
        raise UserError(
            f"State {states[int(stuck.argmax())]!r} has no feasible action: each has a reward of minus infinity. "
            "Give one a finite reward or, if the state is an ending, let it stay there for a reward of 0."
        )


class Table(NamedTuple):
    """An MDP's outcomes as plain arrays. Pair `s * actions + a` owns the outcomes `first[pair]:first[pair + 1]`."""

    first: Ints
    next_state: Ints
    probability: Floats
    reward: Floats
    terminated: Flags
    allowed: Flags
    start_states: Ints
    start_probability: Floats


@dataclass(frozen=True, eq=False, repr=False)
class MDP:
    """A finite MDP, stored as the outcomes (s', r, terminated) of each allowed state-action pair.

    Ending is a property of an outcome, not of a state. A state without outcomes is terminal, and an action without
    outcomes in a state is not allowed there. Build one with `from_outcomes` or a `dynallm.mdp.from_...` function.
    One that was estimated from a log has `evidence`.
    """

    table: Table
    choices: Choices
    states: Sequence[str]
    actions: Sequence[str]
    gamma: float
    evidence: Evidence | None = None

    def __post_init__(self) -> None:
        if not 0 <= self.gamma <= 1:
            raise UserError(f"gamma is {self.gamma}, but a discount factor lies between 0 and 1.")

    def __repr__(self) -> str:
        return f"MDP({len(self.states)} states, {len(self.actions)} actions, gamma={self.gamma})"

    @classmethod
    def from_outcomes(
        cls,
        pair: ArrayLike,
        next_state: ArrayLike,
        probability: ArrayLike,
        reward: ArrayLike,
        terminated: ArrayLike = False,
        *,
        states: Sequence[str],
        actions: Sequence[str],
        gamma: float,
        start: int | ArrayLike = 0,
    ) -> MDP:
        """Builds an MDP from one entry per outcome, in any order. A successor may be listed more than once.

        Args:
            pair: `state * len(actions) + action`.
            next_state: The index of the successor.
            probability: Its probability. Those of a pair must sum to 1.
            reward: The reward of this outcome. Minus infinity forbids its action in that state.
            terminated: Whether this outcome ends the episode. So does one that reaches a terminal or absorbing state.
            states: The states' labels.
            actions: The actions' labels.
            gamma: The discount factor.
            start: The index of the start state, or a probability for each state.
        """
        pairs, successors = np.asarray(pair, np.int32), np.asarray(next_state, np.int32)
        chances, rewards = np.asarray(probability, float), np.asarray(reward, float)
        size = len(states) * len(actions)
        check_size(len(states), len(actions), len(pairs))
        if not len(pairs):
            raise UserError("The problem has no transitions.")
        ends = np.broadcast_to(np.asarray(terminated, bool), pairs.shape)
        if (infinite := rewards == -np.inf).any():
            forbidden = np.bincount(pairs[infinite & (chances != 0)], minlength=size) > 0
            kept = ~infinite & ~forbidden[pairs]
            offered = np.bincount(pairs[kept], minlength=size) > 0
            check_feasible(forbidden.reshape(len(states), -1), offered.reshape(len(states), -1), states)
            columns = [column[kept] for column in (pairs, successors, chances, rewards, ends)]
            pairs, successors, chances, rewards, ends = columns
        totals = np.bincount(pairs, chances, size)
        for faulty, fault in (
            (~(chances >= 0), "a probability that is negative or not a number"),
            (~np.isfinite(rewards), "a reward that is not a finite number"),
            ((successors < 0) | (successors >= len(states)), "a next state that does not exist"),
            ((np.abs(totals - 1) > SUM_TOLERANCE)[pairs], "probabilities that sum to {total:.7g}, not 1"),
        ):
            if faulty.any():
                culprit = int(pairs[faulty.argmax()])
                state, action = divmod(culprit, len(actions))
                raise UserError(
                    f"Action {actions[action]!r} in state {states[state]!r} has {fault.format(total=totals[culprit])}."
                )
        allowed = (totals > 0).reshape(len(states), len(actions))
        ends = ends | _idle(pairs // len(actions), successors, chances, rewards, len(states))[successors]
        columns = [pairs, successors, chances / totals[pairs], rewards, ends]
        if (pairs[1:] < pairs[:-1]).any() or not chances.all():
            order = np.argsort(pairs, kind="stable")
            order = order[chances[order] > 0]
            columns = [column[order] for column in columns]
        pairs, successors, chances, rewards, ends = (np.ascontiguousarray(column) for column in columns)
        first = np.concatenate([[0], np.cumsum(np.bincount(pairs, minlength=size))], dtype=np.int32)
        choices = Choices(
            first=np.arange(0, size + 1, len(actions), dtype=np.int32),
            first_successor=first,
            successor=successors,
            probability=np.where(ends, 0.0, chances),
            reward=np.where(allowed.ravel(), np.bincount(pairs, chances * rewards, size), -np.inf),
            ending=np.bincount(pairs[ends], chances[ends], size).astype(float),
        )
        table = Table(first, successors, chances, rewards, ends, allowed, *_start(start, len(states)))
        return cls(table, choices, states, actions, float(gamma))

    @property
    def allowed(self) -> Flags:
        """Whether each action (column) may be taken in each state (row)."""
        return self.table.allowed

    @cached_property
    def absorbing(self) -> Flags:
        """Which states have actions, all of which stay there for no reward. That is how arrays write an ending."""
        table = self.table
        state = np.repeat(np.arange(len(self.states)), np.diff(table.first[:: len(self.actions)]))
        idle = _idle(state, table.next_state, table.probability, table.reward, len(self.states))
        return np.asarray(idle & self.allowed.any(axis=1))

    def state_index(self, state: str | int) -> int:
        """Returns the index of a state, given its label or its index."""
        return index_of(state, self._state_indices, "state")

    def action_index(self, action: str | int) -> int:
        """Returns the index of an action, given its label or its index."""
        return index_of(action, {label: index for index, label in enumerate(self.actions)}, "action")

    def at_start(self, values: Floats) -> float:
        """Returns the mean of state values over the start distribution."""
        return float(values[self.table.start_states] @ self.table.start_probability)

    def outcomes(self, state: str | int, action: str | int) -> Distribution:
        """Returns p(s', r | s, a), over the variables `next_state` (a label), `reward` and `terminated`."""
        pair = self.state_index(state) * len(self.actions) + self.action_index(action)
        table = self.table
        if not table.allowed.flat[pair]:
            raise UserError(f"Action {action!r} is not allowed in state {state!r}.")
        return Distribution(
            ("next_state", "reward", "terminated"),
            [
                (
                    (self.states[table.next_state[k]], float(table.reward[k]), bool(table.terminated[k])),
                    table.probability[k],
                )
                for k in range(table.first[pair], table.first[pair + 1])
            ],
        )

    @cached_property
    def _state_indices(self) -> dict[str, int]:
        return {label: index for index, label in enumerate(self.states)}


def index_of(key: str | int, indices: dict[str, int], kind: str) -> int:
    """Returns the index that a label or an index stands for."""
    if isinstance(key, str):
        if key not in indices:
            raise UserError(f"There is no {kind} {key!r}. {suggestion(key, list(indices)[:10_000])}")
        return indices[key]
    if not 0 <= key < len(indices):
        raise UserError(f"There is no {kind} number {key}: they run from 0 to {len(indices) - 1}.")
    return int(key)


def _idle(state: Ints, successors: Ints, chances: Floats, rewards: Floats, states: int) -> Flags:
    """Says in which states nothing more can happen: the terminal and the absorbing ones."""
    idle = np.ones(states, bool)
    idle[state[(chances > 0) & ((successors != state) | (rewards != 0))]] = False
    return idle


def _start(start: int | ArrayLike, states: int) -> tuple[Ints, Floats]:
    if isinstance(start, int | np.integer) and 0 <= start < states:
        return np.array([start], np.int32), np.ones(1)
    chances = np.asarray(start, float)
    if chances.shape != (states,) or (chances < 0).any() or not abs(chances.sum() - 1) <= SUM_TOLERANCE:
        raise UserError(f"The start must be a state's index, or {states} probabilities that sum to 1.")
    return np.flatnonzero(chances).astype(np.int32), chances[chances > 0] / chances.sum()
